#include "erts/scheduler.h"

#define CACHE_LINE 64
#define SMALLEST_DATA (16 * BH_KIB)
#define LARGEST_DATA (64 * BH_KIB)
#define MOST_SCHEDULERS 1024

static bool is_scheduler(const uint64_t *words, enum bh_scheduler_type kind, uint64_t number)
{
	bool is_dirty = kind != BH_TYPE_NORMAL;
	return (uint32_t)words[BH_SCHEDULER_TYPE] == kind &&
	       words[is_dirty ? BH_SCHEDULER_DIRTY_NUMBER : BH_SCHEDULER_NUMBER] == number &&
	       !words[is_dirty ? BH_SCHEDULER_NUMBER : BH_SCHEDULER_DIRTY_NUMBER] &&
	       bh_may_be_address(words[BH_SCHEDULER_REGISTERS]) &&
	       (is_dirty ? bh_may_be_address(words[BH_SCHEDULER_SHADOW_PROCESS])
			 : !words[BH_SCHEDULER_SHADOW_PROCESS]);
}

static bool has_scheduler(struct bh_memory *memory, struct bh_scheduler scheduler)
{
	uint64_t words[BH_SCHEDULER_HEAD_WORDS];
	return bh_read(memory, scheduler.address, sizeof(words), words) &&
	       is_scheduler(words, scheduler.kind, scheduler.number);
}

// Those of each kind lie in an array, so the distance to the second is the size of all.
void bh_find_schedulers(const struct bh_globals *globals, struct bh_memory *memory,
			bh_schedulers *schedulers, uint64_t *size_bytes)
{
	schedulers->count = 0;
	BH_EACH(glimpse, globals->glimpses) {
		enum bh_scheduler_type kind = (uint32_t)glimpse->words[BH_SCHEDULER_TYPE];
		if (kind > BH_TYPE_DIRTY_IO || !is_scheduler(glimpse->words, kind, 1))
			continue;
		BH_PUSH(*schedulers, (struct bh_scheduler){.address = glimpse->address,
							   .kind = kind,
							   .number = 1});
		for (uint64_t size = SMALLEST_DATA; size <= LARGEST_DATA && !*size_bytes;
		     size += CACHE_LINE) {
			if (has_scheduler(memory,
					  (struct bh_scheduler){.address = glimpse->address + size,
								.kind = kind,
								.number = 2}))
				*size_bytes = size;
		}
	}
	for (size_t i = 0, count = schedulers->count; i < count; i++) {
		struct bh_scheduler next = schedulers->at[i];
		while (next.address += *size_bytes,
		       ++next.number <= MOST_SCHEDULERS && has_scheduler(memory, next))
			BH_PUSH(*schedulers, next);
	}
}

void bh_scheduler_threads(pid_t pid, enum bh_thread_role role, bh_threads *threads)
{
	bh_threads all = {0};
	bh_procfs_threads(pid, &all);
	BH_EACH(thread, all) {
		if (bh_thread_role(thread->name) == role)
			BH_PUSH(*threads, *thread);
	}
	free(all.at);
}

uint64_t bh_scheduler_number(const char *thread_name)
{
	return strtoull(thread_name + strcspn(thread_name, "0123456789"), NULL, 10);
}
