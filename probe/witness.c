// Under the JIT, a running process's own fields say little of where it is. Its instruction pointer
// is stale, and its stack pointer is saved only for calls that need it. Both are in the frame where
// the C stack leaves the JIT's code, or in that of the interpreter's loop.
#include "witness.h"

#include "unwind.h"

#include <string.h>
#include <sys/prctl.h>

#define MOST_STEPS 128
#define SCANNED_STACK 4096
#define SCANNED_CODE 256
#define SEARCHED_SLOTS 32
#define PAIR_HEADER (2 << 6)
#define NIL 0x3b

static bool is_pid(uint64_t term)
{
	return (term & 15) == 3;
}

static bool is_port(uint64_t term)
{
	return (term & 15) == 7;
}

// What a scheduler was doing when it called into C.
struct call {
	struct bh_probe_layout layout;
	uint64_t scheduler, process, counter;
	struct extent heap; // the process's, with its stack
	bool is_in_nif;
	bool has_frame;
	struct registers frame; // of the code that runs Erlang
};

static bool is_at_counter(const struct call *call, const struct registers *frame)
{
	return call->counter && (frame->rbx == call->counter || frame->rbp == call->counter);
}

// The JIT's code belongs to no library. The interpreter's loop is the outermost function to have
// an address in the process's heap in r13, or its saved place at hand.
static void walk_native(struct peeker *peeker, struct registers frame, struct call *call,
			uint64_t *addresses)
{
	bool is_interpreted = call->layout.stack_keeping == BH_IN_INTERPRETER;
	enum step step = STEPPED;
	for (size_t i = 0, count = 0; i < MOST_STEPS && (step = unwind(peeker, &frame)) == STEPPED;
	     i++) {
		if (count < BH_NATIVE_FRAMES && !holds(probe.own_code, frame.pc))
			addresses[count++] = frame.pc;
		if (is_interpreted && holds(probe.vm_code, frame.pc) &&
		    (holds(call->heap, frame.r13) || is_at_counter(call, &frame))) {
			call->has_frame = true;
			call->frame = frame;
		}
	}
	if (is_interpreted) {
		call->has_frame &= step != STEPPED;
	} else {
		call->has_frame = step == IN_NO_LIBRARY;
		call->frame = frame;
	}
}

enum sequel {
	UNCLEAR,
	RESUMES_FROM_HEADER,
	RESUMES_FROM_RBP,
	RESUMES_FROM_R12,
	KEEPS_REGISTER,
	SWITCHES_PROCESS, // the call was to the scheduler
};

// The code after a call shows where it left the stack pointer, by where it takes it from.
static enum sequel read_sequel(struct peeker *peeker, const struct call *call)
{
	uint64_t pc = call->frame.pc;
	uint32_t stack_top = call->layout.stack_top;
	for (uint64_t at = pc; at < pc + SCANNED_CODE; at++) {
		uint32_t bytes = (uint32_t)peek(peeker, at);
		// mov ANY, [r13 + stack_top]
		if ((bytes & 0xffc7fffb) == (0x458b49 | stack_top << 24))
			return RESUMES_FROM_HEADER;
		if (call->layout.stack_keeping == BH_IN_OTHER &&
		    ((bytes & 0xffffff) == 0x638b48 || (bytes & 0xffffff) == 0xa38b48))
			return KEEPS_REGISTER;      // mov rsp, [rbx + offset]
		if ((bytes & 0xffffff) == 0xec8948) // mov rsp, rbp
			return RESUMES_FROM_RBP;
		if ((bytes & 0xffffff) == 0xe4894c) // mov rsp, r12
			return RESUMES_FROM_R12;
		if ((bytes & 0xffffff) == 0xc58949) // mov r13, rax
			return SWITCHES_PROCESS;
	}
	return UNCLEAR;
}

// A word that is not a term is a return address, or under +JPperf a frame pointer. The top one may
// be that of a call to a shared stub, which is not aligned and so looks like a term.
static void walk_erlang(struct peeker *peeker, struct extent stack, struct bh_sighting *sighting)
{
	uint64_t at = 0;
	size_t count = sighting->erlang[0] != 0;
	bool is_top = !count;
	for (; at < stack.size && at < SCANNED_STACK && count < BH_ERLANG_FRAMES; at += WORD) {
		uint64_t word = peek(peeker, stack.start + at);
		if (!word || word - stack.start <= stack.size)
			continue;
		if ((is_top || word % 4 == 0) && (!count || word != sighting->erlang[count - 1]))
			sighting->erlang[count++] = word;
		is_top = false;
	}
	sighting->flags |= at < stack.size ? BH_IS_CUT : 0;
}

static void find_clients(struct peeker *peeker, struct extent stack, struct bh_sighting *sighting)
{
	for (uint64_t at = 0; at < stack.size && at < SEARCHED_SLOTS * WORD; at += WORD) {
		uint64_t word = peek(peeker, stack.start + at);
		uint64_t pair[2];
		if (!sighting->bare_pid && is_pid(word))
			sighting->bare_pid = word;
		if (!sighting->from_pid && word % 4 == 2 &&
		    peek_bytes(peeker, word & ~(WORD - 1), sizeof(pair), pair) &&
		    pair[0] == PAIR_HEADER && is_pid(pair[1]))
			sighting->from_pid = pair[1];
	}
}

// Each of these three returns the top of the stack, or 0. `top` is what the header says.
static uint64_t stand_on_own_stack(struct peeker *peeker, struct call *call, uint64_t top,
				   struct bh_sighting *sighting)
{
	struct registers *frame = &call->frame;
	if (!call->has_frame)
		return call->is_in_nif ? top : 0;
	// A stub that many modules share keeps a frame of its own, and is called by the one we
	// want.
	if (frame->rbp == frame->sp) {
		frame->pc = peek(peeker, frame->sp + WORD);
		frame->rbp = peek(peeker, frame->sp);
	}
	enum sequel sequel =
		frame->r13 == sighting->process ? read_sequel(peeker, call) : SWITCHES_PROCESS;
	sighting->counter = frame->pc;
	sighting->flags |= sequel == SWITCHES_PROCESS      ? BH_IS_SAVED | BH_IS_PAUSED
			   : sequel == RESUMES_FROM_HEADER ? BH_IS_SAVED
							   : 0;
	return sequel == RESUMES_FROM_RBP   ? frame->rbp
	       : sequel == RESUMES_FROM_R12 ? frame->r12
					    : top;
}

// Modules run with the C stack at the scheduler's registers. Those begin with what it was before
// the call into C, and it is lower if a module has called a shared stub.
static uint64_t stand_on_thread_stack(struct peeker *peeker, const struct call *call, uint64_t top,
				      struct bh_sighting *sighting)
{
	const struct registers *frame = &call->frame;
	if (!call->has_frame)
		return call->is_in_nif ? top : 0;
	enum sequel sequel =
		frame->r13 == sighting->process ? read_sequel(peeker, call) : SWITCHES_PROCESS;
	if (sequel == SWITCHES_PROCESS) {
		sighting->flags |= BH_IS_SAVED | BH_IS_PAUSED;
		return top;
	}
	uint64_t registers = peek(peeker, call->scheduler);
	if (!call->is_in_nif)
		sighting->erlang[0] = peek(peeker, registers) < registers
					      ? peek(peeker, registers - WORD)
					      : frame->pc;
	if (sequel == RESUMES_FROM_HEADER) {
		sighting->flags |= BH_IS_SAVED;
		return top;
	}
	return holds(call->heap, frame->rbp)   ? frame->rbp
	       : holds(call->heap, frame->r12) ? frame->r12
					       : 0;
}

// An instruction begins with the address of its code, in 32 bits if the VM lies that low.
static bool is_instruction(struct peeker *peeker, uint64_t address)
{
	uint64_t word = address % WORD ? 0 : peek(peeker, address);
	return holds(probe.vm_code, word) || holds(probe.vm_code, (uint32_t)word);
}

// The compiler is free to lend the interpreter's registers to other values, so each is checked, and
// no stack is better than a wrong one. The top of the heap is saved before anything that enlarges
// the heap; otherwise it may be chance that the stack pointers are equal.
static uint64_t stand_in_interpreter(struct peeker *peeker, const struct call *call, uint64_t top,
				     struct bh_sighting *sighting)
{
	const struct registers *frame = &call->frame;
	if (call->is_in_nif || !call->has_frame)
		return call->is_in_nif ? top : 0;
	// A frame begins with the slot for a return address.
	uint64_t first = holds(call->heap, frame->r13) ? peek(peeker, frame->r13) : 0;
	bool has_stack = first == NIL || is_instruction(peeker, first);
	if (is_at_counter(call, frame) && (!has_stack || frame->r13 == top)) {
		sighting->erlang[0] = call->counter + 1;
		return top;
	}
	uint64_t place = is_instruction(peeker, frame->rbx) ? frame->rbx : frame->rbp;
	if (!has_stack || !is_instruction(peeker, place))
		return 0;
	sighting->erlang[0] = place + 1;
	if (frame->r13 == top && sighting->allocator == BH_EHEAP_ALLOC)
		sighting->flags |= BH_IS_SAVED;
	return frame->r13;
}

static void witness_process(struct peeker *peeker, struct call *call, struct bh_sighting *sighting)
{
	const struct bh_probe_layout *layout = &call->layout;
	uint64_t process = sighting->process;
	uint64_t registration = peek(peeker, process + layout->registration);
	sighting->trace_flags = (uint32_t)peek(peeker, process + layout->trace_flags);
	uint64_t top = peek(peeker, process + layout->stack_top);
	uint64_t end = call->heap.start + call->heap.size;
	uint64_t current = peek(peeker, process + layout->current_call);
	peek_bytes(peeker, process + layout->initial_call, sizeof(sighting->initial_call),
		   sighting->initial_call);
	sighting->name = registration ? peek(peeker, registration + layout->registered_name) : 0;
	if (call->is_in_nif)
		peek_bytes(peeker, current, sizeof(sighting->nif), sighting->nif);

	if (sighting->scheduler != BH_NORMAL)
		sighting->flags |= BH_IS_SAVED | BH_IS_PAUSED;
	else if (layout->stack_keeping == BH_IN_RSP)
		top = stand_on_own_stack(peeker, call, top, sighting);
	else if (layout->stack_keeping == BH_IN_OTHER)
		top = stand_on_thread_stack(peeker, call, top, sighting);
	else
		top = stand_in_interpreter(peeker, call, top, sighting);
	if (sighting->flags & BH_IS_PAUSED)
		sighting->counter = call->counter;
	if (!top || top > end || top % WORD)
		return;
	walk_erlang(peeker, (struct extent){top, end - top}, sighting);
	if (!sighting->interval_bytes)
		find_clients(peeker, (struct extent){top, end - top}, sighting);
}

static void witness_scheduler(struct peeker *peeker, struct call *call,
			      struct bh_sighting *sighting)
{
	const struct bh_probe_layout *layout = &call->layout;
	uint64_t type_field = call->scheduler + probe.scheduler_type;
	uint32_t type = (uint32_t)peek(peeker, type_field);
	call->is_in_nif = peek(peeker, type_field + (uint64_t)layout->scheduler_nif);
	uint64_t port = peek(peeker, type_field + (uint64_t)layout->scheduler_port);
	if (type > BH_DIRTY_IO - BH_NORMAL)
		return;
	sighting->scheduler = (uint8_t)(BH_NORMAL + type);
	uint64_t id = peek(peeker, port);
	if (is_port(id)) {
		sighting->port = id;
		sighting->port_owner = peek(peeker, port + layout->port_owner);
		sighting->driver = peek(peeker, peek(peeker, port + layout->port_driver) +
							layout->driver_name);
	}
	id = peek(peeker, call->process);
	if (is_pid(id)) {
		sighting->process = call->process;
		sighting->pid = id;
		witness_process(peeker, call, sighting);
	}
}

static void find_process(struct peeker *peeker, struct call *call)
{
	call->process = peek(peeker, call->scheduler + probe.scheduler_type +
					     (uint64_t)call->layout.scheduler_process);
	call->counter = peek(peeker, call->process + call->layout.counter);
	call->heap.start = peek(peeker, call->process + call->layout.heap);
	call->heap.size = peek(peeker, call->process + call->layout.heap_end) - call->heap.start;
}

// Not inlined, so that the registers are those of a frame that stays.
__attribute__((noinline)) void witness(struct bh_sighting *sighting)
{
	struct peeker peeker;
	kernel_call(SYS_prctl, PR_GET_NAME, (uintptr_t)sighting->thread, 0, 0);
	if (!peeker_init(&peeker))
		return;
	struct call call = {probe.session->layout};
	call.scheduler = probe.scheduler_data ? (uintptr_t)probe.scheduler_data() : 0;
	if (call.scheduler)
		find_process(&peeker, &call);
	struct registers frame;
	__asm__ volatile(
		"mov %%rsp, %1; mov %%rbx, %2; mov %%rbp, %3; mov %%r12, %4; mov %%r13, %5;"
		"lea 0(%%rip), %%rax; mov %%rax, %0"
		: "=m"(frame.pc), "=m"(frame.sp), "=m"(frame.rbx), "=m"(frame.rbp), "=m"(frame.r12),
		  "=m"(frame.r13)
		:
		: "rax");
	walk_native(&peeker, frame, &call, sighting->native);
	if (call.scheduler)
		witness_scheduler(&peeker, &call, sighting);
	peeker_deinit(&peeker);
}
