// Each scheduler has a ring of tables, a tree of timers, and the process that it is running.
#include "erts/code.h"
#include "erts/header.h"
#include "erts/stores/reader.h"

#define SEARCHED_STACK_WORDS 4096

bool bh_list_schedulers(struct bh_store_reader *reader)
{
	bh_cache_forget(&reader->workers->cache);
	bh_find_schedulers(&reader->globals, &reader->workers->cache.memory, &reader->schedulers,
			   &reader->scheduler_bytes);
	bool has_normal = false;
	BH_EACH(scheduler, reader->schedulers)
		has_normal |= scheduler->kind == BH_TYPE_NORMAL;
	// Those that are not on a thread's stack are in a block of the heaps' allocator.
	BH_EACH(scheduler, reader->schedulers)
		bh_claim_around(&reader->claims,
				bh_peek(reader->memory,
					scheduler->address + BH_SCHEDULER_REGISTERS * BH_WORD),
				BH_USE_VM);
	return has_normal;
}

static bool read_current(struct bh_store_reader *reader, const struct bh_scheduler *scheduler,
			 struct bh_header *header, char *bytes)
{
	*header = (struct bh_header){
		.vm = reader->vm,
		.address = bh_scheduler_current(reader->memory, scheduler->address),
		.bytes = bytes};
	return header->address &&
	       bh_read(reader->memory, header->address, reader->vm->profile.process_size, bytes);
}

bh_term bh_scheduler_process(struct bh_store_reader *reader, uint64_t number)
{
	BH_EACH(scheduler, reader->schedulers) {
		char bytes[BH_LARGEST_PROCESS];
		struct bh_header header;
		if (scheduler->kind == BH_TYPE_NORMAL && scheduler->number == number &&
		    read_current(reader, scheduler, &header, bytes))
			return bh_header_pid(&header);
	}
	return BH_NONE;
}

static const struct bh_site *outermost_frame(struct bh_store_reader *reader, struct bh_span stack)
{
	const struct bh_site *site = NULL;
	for (uint64_t i = 1; i <= bh_min(stack.size / BH_WORD, SEARCHED_STACK_WORDS) && !site;
	     i++) {
		uint64_t word = bh_peek(reader->memory, bh_span_end(stack) - i * BH_WORD);
		site = word && !(word & 3) ? bh_code_site(reader->vm, word - 1) : NULL;
	}
	return site;
}

static const struct bh_site *native_call(struct bh_store_reader *reader,
					 const struct bh_header *header)
{
	uint64_t mfa[3];
	return bh_read(reader->memory, BH_FIELD(header, current_call), sizeof(mfa), mfa)
		       ? bh_code_call(reader->vm, mfa)
		       : NULL;
}

void bh_list_zombies(struct bh_store_reader *reader, struct bh_usage *usage)
{
	BH_EACH(scheduler, reader->schedulers) {
		char bytes[BH_LARGEST_PROCESS];
		struct bh_header header;
		struct bh_heaps heaps;
		if (scheduler->kind == BH_TYPE_NORMAL ||
		    !read_current(reader, scheduler, &header, bytes) || bh_header_pid(&header) ||
		    !bh_is_local_pid(bh_load(bytes, 0, BH_WORD)) ||
		    !bh_header_is_on_dirty_scheduler(&header) ||
		    !bh_header_heaps(&header, reader->memory, &heaps))
			continue;
		BH_PUSH(usage->zombies,
			(struct bh_zombie){.pid = bh_load(bytes, 0, BH_WORD),
					   .current = native_call(reader, &header),
					   .origin = outermost_frame(reader, heaps.stack),
					   .heap_bytes = bh_known(bh_header_heap_bytes(&header)),
					   .is_on_io_scheduler =
						   scheduler->kind == BH_TYPE_DIRTY_IO});
	}
}
