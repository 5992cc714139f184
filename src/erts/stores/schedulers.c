// Each scheduler has a ring of tables, a tree of timers, and the process that it is running.
#include "erts/code.h"
#include "erts/header.h"
#include "erts/stores/depot.h"

#define CACHE_LINE 64
#define SMALLEST_DATA (16 * BH_KIB)
#define LARGEST_DATA (64 * BH_KIB)
#define MOST_SCHEDULERS 1024
#define SEARCHED_STACK_WORDS 4096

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

static bool has_scheduler(struct bh_depot *depot, struct bh_scheduler scheduler)
{
	uint64_t words[BH_SCHEDULER_HEAD_WORDS];
	return bh_read(&depot->benches->cache.memory, scheduler.address, sizeof(words), words) &&
	       is_scheduler(words, scheduler.kind, scheduler.number);
}

// Those of each kind lie in an array, so the distance to the second is the size of all.
bool bh_list_schedulers(struct bh_depot *depot)
{
	depot->schedulers.count = 0;
	bh_cache_forget(&depot->benches->cache);
	BH_EACH(glimpse, depot->globals.glimpses) {
		enum bh_scheduler_type kind = (uint32_t)glimpse->words[BH_SCHEDULER_TYPE];
		if (kind > BH_TYPE_DIRTY_IO || !is_scheduler(glimpse->words, kind, 1))
			continue;
		BH_PUSH(depot->schedulers, (struct bh_scheduler){glimpse->address, kind, 1});
		for (uint64_t size = SMALLEST_DATA; size <= LARGEST_DATA && !depot->scheduler_bytes;
		     size += CACHE_LINE) {
			if (has_scheduler(depot,
					  (struct bh_scheduler){glimpse->address + size, kind, 2}))
				depot->scheduler_bytes = size;
		}
	}
	bool has_normal = false;
	for (size_t i = 0, count = depot->schedulers.count; i < count; i++) {
		struct bh_scheduler next = depot->schedulers.at[i];
		has_normal |= next.kind == BH_TYPE_NORMAL;
		while (next.address += depot->scheduler_bytes,
		       ++next.number <= MOST_SCHEDULERS && has_scheduler(depot, next))
			BH_PUSH(depot->schedulers, next);
	}
	// Those that are not on a thread's stack are in a block of the heaps' allocator.
	BH_EACH(scheduler, depot->schedulers)
		bh_claim_around(&depot->claims,
				bh_peek(depot->memory,
					scheduler->address + BH_SCHEDULER_REGISTERS * BH_WORD),
				BH_USE_VM);
	return has_normal;
}

static bool read_current(struct bh_depot *depot, const struct bh_scheduler *scheduler,
			 struct bh_header *header, char *bytes)
{
	*header = (struct bh_header){
		depot->vm,
		bh_peek(depot->memory, scheduler->address + BH_SCHEDULER_PROCESS * BH_WORD), bytes};
	return header->address &&
	       bh_read(depot->memory, header->address, depot->vm->profile.process_size, bytes);
}

bh_term bh_scheduler_process(struct bh_depot *depot, uint64_t number)
{
	BH_EACH(scheduler, depot->schedulers) {
		char bytes[BH_LARGEST_PROCESS];
		struct bh_header header;
		if (scheduler->kind == BH_TYPE_NORMAL && scheduler->number == number &&
		    read_current(depot, scheduler, &header, bytes))
			return bh_header_pid(&header);
	}
	return BH_NONE;
}

static const struct bh_site *outermost_frame(struct bh_depot *depot, struct bh_span stack)
{
	const struct bh_site *site = NULL;
	for (uint64_t i = 1; i <= bh_min(stack.size / BH_WORD, SEARCHED_STACK_WORDS) && !site;
	     i++) {
		uint64_t word = bh_peek(depot->memory, bh_span_end(stack) - i * BH_WORD);
		site = word && !(word & 3) ? bh_code_site(depot->vm, word - 1) : NULL;
	}
	return site;
}

static const struct bh_site *native_call(struct bh_depot *depot, const struct bh_header *header)
{
	uint64_t mfa[3];
	return bh_read(depot->memory, BH_FIELD(header, current_call), sizeof(mfa), mfa)
		       ? bh_code_call(depot->vm, mfa)
		       : NULL;
}

void bh_list_zombies(struct bh_depot *depot, struct bh_account *account)
{
	BH_EACH(scheduler, depot->schedulers) {
		char bytes[BH_LARGEST_PROCESS];
		struct bh_header header;
		struct bh_heaps heaps;
		if (scheduler->kind == BH_TYPE_NORMAL ||
		    !read_current(depot, scheduler, &header, bytes) || bh_header_pid(&header) ||
		    !bh_is_local_pid(bh_load(bytes, 0, BH_WORD)) ||
		    !bh_header_is_on_dirty_scheduler(&header) ||
		    !bh_header_heaps(&header, depot->memory, &heaps))
			continue;
		BH_PUSH(account->zombies,
			(struct bh_zombie){bh_load(bytes, 0, BH_WORD), native_call(depot, &header),
					   outermost_frame(depot, heaps.stack),
					   bh_known(bh_header_heap_bytes(&header)),
					   scheduler->kind == BH_TYPE_DIRTY_IO});
	}
}
