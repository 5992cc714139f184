// Has a data race, to show that the build with ThreadSanitizer finds one in the library's code.
#include "base/parallel.h"
#include "base/text.h"

#include <stdatomic.h>

struct shared {
	atomic_uint arrived;
	bh_text text;
};

// Relaxed order makes the threads take turns, and tells the sanitizer nothing of it.
static struct bh_error *append(void *context, size_t index, unsigned worker)
{
	struct shared *shared = context;
	(void)worker;
	while (atomic_load_explicit(&shared->arrived, memory_order_relaxed) < index)
		;
	bh_text_add(&shared->text, "x");
	atomic_fetch_add_explicit(&shared->arrived, 1, memory_order_relaxed);
	while (atomic_load_explicit(&shared->arrived, memory_order_relaxed) < 2)
		;
	return NULL;
}

int main(void)
{
	struct shared shared = {0};
	bh_error_destroy(bh_parallel(2, 2, append, &shared));
	bh_text_deinit(&shared.text);
	return 0;
}
