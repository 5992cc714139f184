// Under the JIT, a running process's own fields say little of where it is. Its instruction pointer
// is stale, and its stack pointer is saved only for calls that need it. Both are in the frame where
// the C stack leaves the JIT's code.
#include "witness.h"

#include "unwind.h"

#include <string.h>
#include <sys/prctl.h>

#define MOST_STEPS 128
#define SCANNED_STACK 4096
#define SCANNED_CODE 256
#define SEARCHED_SLOTS 32
#define PAIR_HEADER (2 << 6)

static bool is_pid(uint64_t term)
{
	return (term & 15) == 3;
}

static bool is_port(uint64_t term)
{
	return (term & 15) == 7;
}

// True if it ends in code that belongs to no library.
static bool walk_native(struct peeker *peeker, struct registers *frame, uint64_t *addresses)
{
	enum step step = STEPPED;
	for (size_t i = 0, count = 0; i < MOST_STEPS && (step = unwind(peeker, frame)) == STEPPED;
	     i++) {
		if (count < BH_NATIVE_FRAMES && !holds(probe.own_code, frame->pc))
			addresses[count++] = frame->pc;
	}
	return step == IN_NO_LIBRARY;
}

enum sequel {
	UNCLEAR,
	RESUMES_FROM_HEADER,
	RESUMES_FROM_RBP,
	RESUMES_FROM_R12,
	SWITCHES_PROCESS, // the call was to the scheduler
};

// The code after a call shows where it left the stack pointer, by where it takes it from.
static enum sequel read_sequel(struct peeker *peeker, uint64_t pc, uint32_t stack_top)
{
	for (uint64_t at = pc; at < pc + SCANNED_CODE; at++) {
		uint32_t bytes = (uint32_t)peek(peeker, at);
		// mov ANY, [r13 + stack_top]
		if ((bytes & 0xffc7fffb) == (0x458b49 | stack_top << 24))
			return RESUMES_FROM_HEADER;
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
	bool is_top = true;
	for (size_t count = 0; at < stack.size && at < SCANNED_STACK && count < BH_ERLANG_FRAMES;
	     at += WORD) {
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

// `jit` is NULL if the C stack did not lead to the JIT.
static void witness_process(struct peeker *peeker, const struct bh_probe_layout *layout,
			    struct registers *jit, bool is_in_nif, struct bh_sighting *sighting)
{
	uint64_t process = sighting->process;
	uint64_t registration = peek(peeker, process + layout->registration);
	sighting->trace_flags = (uint32_t)peek(peeker, process + layout->trace_flags);
	uint64_t top = peek(peeker, process + layout->stack_top);
	uint64_t end = peek(peeker, process + layout->heap_end);
	uint64_t counter = peek(peeker, process + layout->counter);
	uint64_t current = peek(peeker, process + layout->current_call);
	peek_bytes(peeker, process + layout->initial_call, sizeof(sighting->initial_call),
		   sighting->initial_call);
	sighting->name = registration ? peek(peeker, registration + layout->registered_name) : 0;
	if (is_in_nif)
		peek_bytes(peeker, current, sizeof(sighting->nif), sighting->nif);

	// A stub that many modules share keeps a frame of its own, and is called by the one we
	// want.
	if (jit && jit->rbp == jit->sp) {
		jit->pc = peek(peeker, jit->sp + WORD);
		jit->rbp = peek(peeker, jit->sp);
	}
	enum sequel sequel = sighting->scheduler != BH_NORMAL ? SWITCHES_PROCESS
			     : !jit                           ? UNCLEAR
			     : jit->r13 != process
				     ? SWITCHES_PROCESS
				     : read_sequel(peeker, jit->pc, layout->stack_top);
	if (sequel == RESUMES_FROM_RBP || sequel == RESUMES_FROM_R12)
		top = sequel == RESUMES_FROM_RBP ? jit->rbp : jit->r12;
	else if (sequel != UNCLEAR)
		sighting->flags |= BH_IS_SAVED;
	sighting->flags |= sequel == SWITCHES_PROCESS ? BH_IS_PAUSED : 0;
	sighting->counter = sequel == SWITCHES_PROCESS ? counter : jit ? jit->pc : 0;
	if (!top || top > end || top % WORD)
		return;
	walk_erlang(peeker, (struct extent){top, end - top}, sighting);
	if (!sighting->interval_bytes)
		find_clients(peeker, (struct extent){top, end - top}, sighting);
}

static void witness_scheduler(struct peeker *peeker, uint64_t type_field, struct registers *jit,
			      struct bh_sighting *sighting)
{
	struct bh_probe_layout layout = probe.channel->layout;
	uint64_t process = peek(peeker, type_field + (uint64_t)layout.scheduler_process);
	uint32_t type = (uint32_t)peek(peeker, type_field);
	bool is_in_nif = peek(peeker, type_field + (uint64_t)layout.scheduler_nif);
	uint64_t port = peek(peeker, type_field + (uint64_t)layout.scheduler_port);
	if (type > BH_DIRTY_IO - BH_NORMAL)
		return;
	sighting->scheduler = (uint8_t)(BH_NORMAL + type);
	uint64_t id = peek(peeker, port);
	if (is_port(id)) {
		sighting->port = id;
		sighting->port_owner = peek(peeker, port + layout.port_owner);
		sighting->driver =
			peek(peeker, peek(peeker, port + layout.port_driver) + layout.driver_name);
	}
	id = peek(peeker, process);
	if (is_pid(id)) {
		sighting->process = process;
		sighting->pid = id;
		witness_process(peeker, &layout, jit, is_in_nif, sighting);
	}
}

// Not inlined, so that the registers are those of a frame that stays.
__attribute__((noinline)) void witness(struct bh_sighting *sighting)
{
	struct peeker peeker;
	kernel_call(SYS_prctl, PR_GET_NAME, (uintptr_t)sighting->thread, 0, 0);
	if (!peeker_init(&peeker))
		return;
	struct registers frame;
	__asm__ volatile("mov %%rsp, %1; mov %%rbp, %2; mov %%r12, %3; mov %%r13, %4;"
			 "lea 0(%%rip), %%rax; mov %%rax, %0"
			 : "=m"(frame.pc), "=m"(frame.sp), "=m"(frame.rbp), "=m"(frame.r12),
			   "=m"(frame.r13)
			 :
			 : "rax");
	bool is_in_jit = walk_native(&peeker, &frame, sighting->native);
	void *scheduler = probe.scheduler_data ? probe.scheduler_data() : NULL;
	if (scheduler)
		witness_scheduler(&peeker, (uintptr_t)scheduler + probe.scheduler_type,
				  is_in_jit ? &frame : NULL, sighting);
	peeker_deinit(&peeker);
}
