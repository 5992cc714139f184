#include "base/pages.h"

#include "base/alloc.h"
#include "base/parallel.h"

#define TOUCHED_AT_A_TIME (8 * BH_MIB)
#define LEAST_TOUCHED (4 * TOUCHED_AT_A_TIME)
#define SMALLEST_PAGE (4 * BH_KIB)

static struct bh_error *touch_part(void *block, size_t index, unsigned worker)
{
	(void)worker;
	volatile char *part = (char *)block + index * TOUCHED_AT_A_TIME;
	for (size_t at = 0; at < TOUCHED_AT_A_TIME; at += SMALLEST_PAGE)
		part[at] = 0;
	return NULL;
}

void bh_touch_pages(char *block, size_t size)
{
	unsigned jobs = size >= LEAST_TOUCHED ? bh_free_jobs() : 1;
	if (jobs > 1)
		bh_error_destroy(bh_parallel(jobs, size / TOUCHED_AT_A_TIME, touch_part, block));
}
