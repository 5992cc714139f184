#include "os/guard.h"

static bool guarded_read(struct bh_memory *self, bh_addr address, size_t size, void *out)
{
	const struct bh_guard *guard = BH_CONTAINER(self, struct bh_guard, memory);
	size_t count = BH_COUNT_UP_TO(*guard->forbidden, address + size - 1);
	return !(count && bh_span_end(guard->forbidden->at[count - 1]) > address) &&
	       bh_read(guard->source, address, size, out);
}

struct bh_memory *bh_guard_init(struct bh_guard *guard, struct bh_memory *source,
				const bh_spans *forbidden)
{
	*guard = (struct bh_guard){
		.memory = {.read = guarded_read}, .source = source, .forbidden = forbidden};
	return forbidden->count ? &guard->memory : source;
}
