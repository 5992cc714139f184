#include "erts/halted.h"

#include "erts/code.h"
#include "erts/jit.h"
#include "erts/scheduler.h"

#define MOST_LINKS 8
#define MOST_GROWTH 2 // of a heap in one collection

static const struct bh_jit *const jits[BH_OTHER_PROCESSOR] = {
	[BH_X86_64] = &bh_jit_x86_64,
	[BH_ARM64] = &bh_jit_arm64,
};

static void patch(char *header, uint32_t offset, uint64_t value)
{
	memcpy(header + offset, &value, sizeof(value));
}

static bool is_in_heap(const struct bh_header *header, bh_addr address)
{
	return address % BH_WORD == 0 && address >= BH_FIELD(header, heap) &&
	       address <= BH_FIELD(header, heap_end);
}

// The one that runs the process's generated code.
static const struct bh_registers *find_thread(struct bh_vm *vm, const struct bh_header *header,
					      const struct bh_core *core, struct bh_stance *stance)
{
	const struct bh_jit *jit = jits[core->processor];
	BH_EACH(thread, core->threads) {
		if (thread->words[jit->process] == header->address &&
		    is_in_heap(header, thread->words[jit->stack_top]) &&
		    jit->stand_in_code(vm, core, thread, stance))
			return thread;
	}
	return NULL;
}

// Whether a word on the stack is a frame pointer or a return address. A call that cannot lead to a
// collection is not aligned, so its return address may look like a term.
static bool is_link(const struct bh_header *header, const struct bh_core *core, uint64_t word)
{
	return is_in_heap(header, word) || bh_core_is_generated(core, word);
}

// In a routine that modules share, the place in a module is the first return address that leads to
// one. The VM likewise takes it off the stack when a process yields there.
static void place(struct bh_reader *reader, char *header, const struct bh_core *core,
		  struct bh_stance stance, bh_addr stack)
{
	bh_addr counter = stance.counter;
	const struct bh_profile *profile = &reader->vm->profile;
	bh_addr end = bh_min(BH_FIELD(&reader->header, heap_end), stack + MOST_LINKS * BH_WORD);
	for (; !bh_code_site(reader->vm, counter) && stack < end; stack += BH_WORD) {
		uint64_t word = bh_peek(reader->memory, stack);
		if (!is_link(&reader->header, core, word))
			break;
		counter = word - 1;
	}
	patch(header, profile->stack_top, stack);
	patch(header, profile->counter, counter);
	patch(header, profile->current_call, 0);
	reader->link = stance.link;
}

static void take_registers(struct bh_reader *reader, char *header, const struct bh_core *core,
			   const struct bh_registers *thread, struct bh_stance stance)
{
	bh_addr stack = thread->words[jits[core->processor]->stack_top];
	bh_addr top = thread->words[jits[core->processor]->heap_top];
	// On return from C, the header's is the newer for one instruction.
	if (is_in_heap(&reader->header, top) && top <= stack &&
	    top > BH_FIELD(&reader->header, heap_top))
		patch(header, reader->vm->profile.heap_top, top);
	place(reader, header, core, stance, stack);
}

// A signal handler may have a stack of its own, and may have interrupted generated code.
static const struct bh_registers *find_caller(const struct bh_core *core, bh_addr base)
{
	const struct bh_mapping *stack = bh_mappings_find(&core->mappings, base);
	const struct bh_registers *nearest = NULL;
	bh_addr lowest = stack ? stack->span.start : base;
	BH_EACH(thread, core->threads) {
		bh_addr top = thread->words[bh_architecture_of(core->processor)->stack];
		if (top >= lowest && top <= base && stack) {
			nearest = thread;
			lowest = top;
		}
	}
	return nearest;
}

// A scheduler's C stack grows down from its registers.
static bool is_saved_for_call(struct bh_vm *vm, const struct bh_header *header,
			      const struct bh_core *core, struct bh_stance *stance)
{
	struct bh_memory *memory = vm->node.memory;
	for (uint32_t at = 0; at < vm->profile.process_size; at += BH_WORD) {
		bh_addr scheduler = bh_load(header->bytes, at, BH_WORD);
		if (scheduler % 64 || !scheduler || is_in_heap(header, scheduler) ||
		    bh_peek(memory, scheduler + BH_SCHEDULER_PROCESS * BH_WORD) != header->address)
			continue;
		bh_addr base = bh_peek(memory, scheduler + BH_SCHEDULER_REGISTERS * BH_WORD);
		const struct bh_registers *thread = find_caller(core, base);
		if (thread)
			return jits[core->processor]->stand_in_call(vm, core, thread, base, stance);
	}
	return false;
}

// False for what a collection has moved, or has left a forwarding marker in.
static bool is_in_place(struct bh_process *process, bh_term term)
{
	if (!bh_is_pointer(term) || bh_is_literal(process->node, term))
		return true;
	bh_addr address = bh_address_of(term);
	const struct bh_area *area = bh_process_area(process, address);
	if (!area)
		return false;
	uint64_t first = area->words[(address - area->start) / BH_WORD];
	return bh_is_cons(term) ? first & 3 : !(first & 3);
}

// Nothing records how many x registers are live. Those that held the function's arguments are
// taken for as long as they point to terms of this process.
static void take_arguments(struct bh_reader *reader, const struct bh_jit *jit,
			   const struct bh_registers *thread)
{
	struct bh_process *process = reader->process;
	const struct bh_site *site = process->vitals.current;
	uint64_t count = bh_max(site ? site->arity : 0, 1);
	for (uint64_t i = 0; i < (jit->held_count ? bh_min(count, jit->held_count) : count); i++) {
		bh_term term = jit->held_count ? thread->words[jit->held[i]]
					       : bh_peek(reader->vm->node.memory,
							 thread->words[jit->x_array] + i * BH_WORD);
		if (!(term & 3) || !is_in_place(process, term))
			break;
		BH_PUSH(process->arguments, term);
	}
}

static void expect_new_heap(struct bh_reader *reader, uint64_t most_bytes)
{
	bh_claim_unplaced(reader->vm->claims, reader->header.address, most_bytes);
}

struct moves {
	struct bh_reader *reader;
	bool has_any;
	bool has_witness; // a root that any collection would have moved, and that is in place
	bh_addr new_heap;
};

static void note_moves(struct moves *moves, const bh_term *roots, size_t count)
{
	struct bh_process *process = moves->reader->process;
	for (size_t i = 0; roots && i < count; i++) {
		bh_addr address = bh_address_of(roots[i]);
		if (is_in_place(process, roots[i])) {
			moves->has_witness |= bh_is_pointer(roots[i]) &&
					      bh_span_holds(moves->reader->heaps.young, address, 1);
			continue;
		}
		moves->has_any = true;
		if (!bh_process_area(process, address) &&
		    !bh_span_holds(moves->reader->heaps.old_block, address, 1))
			moves->new_heap = bh_min(moves->new_heap, address);
	}
}

// A collection begins by moving what the roots point to. If none has moved, it has not begun, as
// when the VM aborts for want of a new heap. Otherwise the first to move begins the new heap, which
// would seem to have no owner if it were not claimed. Outside a collection, a stray root is a slot
// of a new frame that has not been set yet.
static bool has_stray_roots(struct bh_reader *reader, bool is_collecting)
{
	struct bh_process *process = reader->process;
	struct moves moves = {.reader = reader, .new_heap = UINT64_MAX};
	bh_process_seal(process);
	note_moves(&moves, reader->stack, reader->heaps.stack.size / BH_WORD);
	note_moves(&moves, reader->buckets, reader->bucket_count);
	note_moves(&moves, process->arguments.at, process->arguments.count);
	note_moves(&moves, process->vm_roots.at, process->vm_roots.count);
	if (is_collecting && moves.new_heap != UINT64_MAX) {
		bh_reader_claim(reader, moves.new_heap, BH_USE_UNREAD_HEAP);
		expect_new_heap(reader, 0);
	}
	// Within a slice, all that it moves may be held by x registers, which we cannot see.
	return moves.has_any ||
	       (is_collecting && !moves.has_witness && bh_header_is_in_slice(&reader->header));
}

static bool succeeds(struct bh_error *error)
{
	bh_error_destroy(error);
	return !error;
}

static bool has_moved_messages(struct bh_process *process)
{
	bh_process_seal(process);
	BH_EACH(message, process->messages) {
		if (!is_in_place(process, message->term))
			return true;
	}
	return false;
}

bool bh_read_halted(struct bh_reader *reader, char *header, const struct bh_core *core)
{
	struct bh_process *process = reader->process;
	bool is_collecting = bh_header_status(&reader->header) == BH_COLLECTING;
	// A dirty collection, or the handling of signals, begins with the whole state saved.
	bool is_saved = !bh_header_is_in_slice(&reader->header);
	struct bh_stance stance = {0};
	const struct bh_registers *thread =
		is_saved ? NULL : find_thread(reader->vm, &reader->header, core, &stance);
	if (is_collecting)
		expect_new_heap(reader,
				MOST_GROWTH * bh_known(bh_header_heap_bytes(&reader->header)));
	// The other flavours do not show where the tops of the heap and the stack are.
	if (!is_saved && reader->vm->profile.flavor != BH_JIT)
		return false;
	if (thread) {
		take_registers(reader, header, core, thread, stance);
	} else if (!is_saved) {
		if (!is_saved_for_call(reader->vm, &reader->header, core, &stance))
			return false;
		place(reader, header, core, stance, BH_FIELD(&reader->header, stack_top));
	}
	if (!succeeds(bh_read_body(reader)))
		return false;
	if (!is_saved)
		process->arguments.count = 0; // those of an earlier slice
	if ((reader->depth == BH_READ_ALL && has_stray_roots(reader, is_collecting)) ||
	    !succeeds(bh_read_lists(reader)) || (is_collecting && has_moved_messages(process)))
		return false;
	bh_read_finish(reader);
	process->vitals.has_hidden_roots |= !is_saved;
	if (thread && reader->depth == BH_READ_ALL)
		take_arguments(reader, jits[core->processor], thread);
	return true;
}

void bh_read_halted_sizes(struct bh_reader *reader)
{
	struct bh_vitals *vitals = &reader->process->vitals;
	bool is_collecting = bh_header_status(&reader->header) == BH_COLLECTING;
	enum bh_gap gap = is_collecting ? BH_GAP_COLLECTING : BH_GAP_IN_RUNTIME;
	if (!succeeds(bh_read_body(reader)) || !succeeds(bh_read_ties(reader)) ||
	    !succeeds(bh_read_queues(reader))) {
		bh_read_vitals(reader, gap);
		return;
	}
	// A collection leaves the list of binaries in two heaps.
	bool has_binaries = !is_collecting && succeeds(bh_read_binaries(reader));
	bh_read_finish(reader);
	vitals->gap = gap;
	reader->process->arguments.count = reader->process->vm_roots.count = 0;
	if (!has_binaries)
		vitals->binary_bytes = BH_UNKNOWN;
	if (bh_header_is_in_slice(&reader->header))
		vitals->current = NULL;
	if (bh_header_is_in_slice(&reader->header) && !is_collecting)
		vitals->stack_bytes = BH_UNKNOWN;
}
