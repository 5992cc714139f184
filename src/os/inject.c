#include "os/inject.h"

#include "base/clock.h"
#include "base/units.h"
#include "os/native.h"
#include "os/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __x86_64__

#include <cpuid.h>
#include <elf.h>

#define RED_ZONE 128
#define LARGEST_C_LIBRARY (16 * BH_MIB)
#define FREEZE_WAIT (60 * BH_SECOND)
#define IDLE_WAIT (5 * BH_SECOND)
#define WOULD_RESTART (-514) // ERESTARTNOHAND, with which an interrupted select ends

// The floating-point and vector state, as XSAVE lays it out.
#define STATE_ALIGNMENT 64
#define STATE_NOTE 464   // the part that is left to software
#define STATE_HEADER 512 // begins with a bit for each component that is in use
#define LEAST_STATE 832  // up to AVX, which is what User-mode Linux reads
#define LARGEST_STATE 16384
#define X87_AND_SSE 3
#define AMX_TILES 18

// The kernel's rt_sigframe, the call's text, and the state that the context points to.
struct frame {
	char padding[STATE_ALIGNMENT - BH_WORD]; // a call leaves the stack a word past alignment
	bh_addr return_address;
	ucontext_t context;
	char text[64];
	_Alignas(STATE_ALIGNMENT) char state[LARGEST_STATE + FP_XSTATE_MAGIC2_SIZE];
};

static bh_addr find_sigreturn(struct bh_live *live, const struct bh_mapping *mapping)
{
	static const char stub[] = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05"; // mov rax, 15; syscall
	size_t size = bh_min(mapping->span.size, LARGEST_C_LIBRARY);
	BH_AUTO_FREE char *code = bh_alloc(size, 1);
	const char *found = bh_read(&live->memory, mapping->span.start, size, code)
				    ? memmem(code, size, stub, sizeof(stub) - 1)
				    : NULL;
	return found ? mapping->span.start + (bh_addr)(found - code) : 0;
}

static bool has_shadow_stack(pid_t pid)
{
	BH_AUTO_TEXT bh_text status = {0};
	bh_procfs_load(pid, "status", &status);
	return strstr(bh_text_string(&status), "x86_Thread_features:\tshstk");
}

__asm__(".pushsection .text\n"
	"own_sigreturn:\n"
	"mov $15, %eax; syscall; ud2\n"
	".popsection");
extern const char own_sigreturn[];

static void note_call(volatile bool *is_called)
{
	*is_called = true;
}

// It idles in select as a VM does, until there is something to read.
static _Noreturn void stand_by(int line, const volatile bool *is_called)
{
	sigset_t all;
	fd_set wanted;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, NULL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){0});
	dup2(line, STDIN_FILENO);
	FD_ZERO(&wanted);
	FD_SET(STDIN_FILENO, &wanted);
	_exit(select(1, &wanted, NULL, NULL, NULL) != 1 || !*is_called);
}

// Not all that passes for Linux takes our frame, and what does not ends the program. So a child of
// ours goes first. False only if it came to harm: if it cannot be stopped, neither can the target.
static bool survives_injection(void)
{
	int line[2];
	volatile bool is_called = false;
	if (has_shadow_stack(getpid()) || pipe2(line, O_CLOEXEC))
		return true;
	pid_t child = fork();
	if (!child) {
		close(line[1]);
		stand_by(line[0], &is_called);
	}
	struct bh_injector trial = {.live.pid = child, .sigreturn = (uintptr_t)own_sigreturn};
	struct bh_error *error = child < 0 ? NULL
					   : bh_inject_call(&trial, (uintptr_t)note_call,
							    (uintptr_t)&is_called, "", 0);
	close(line[0]);
	close(line[1]);
	int status = 0;
	if (child > 0)
		TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
	bh_error_destroy(error);
	return error || !status;
}

struct bh_error *bh_injector_init(struct bh_injector *injector, pid_t pid)
{
	*injector = (struct bh_injector){0};
	BH_TRY(bh_live_init(&injector->live, pid));
	if (has_shadow_stack(pid))
		return bh_error_create(
			BH_FAILED, "pid %d runs with a shadow stack, which forbids injection", pid);
	if (!survives_injection())
		return bh_error_hint(
			bh_error_create(BH_FAILED,
					"pid %d was left as it was: on this system, a trial of the "
					"injection ended the program that it was tried on",
					pid),
			"With --via-nif DIR the node loads the probe from a file, as it does any "
			"NIF.");
	BH_EACH(mapping, injector->live.mappings) {
		if (!injector->sigreturn && mapping->permissions[2] == 'x' &&
		    bh_is_c_library(basename(mapping->name)))
			injector->sigreturn = find_sigreturn(&injector->live, mapping);
	}
	return injector->sigreturn
		       ? NULL
		       : bh_error_create(
				 BH_FAILED,
				 "pid %d has no C library that is known to work with injection",
				 pid);
}

void bh_injector_deinit(struct bh_injector *injector)
{
	bh_live_deinit(&injector->live);
}

// The select begins again afterwards. The signal stack is given as invalid, which leaves it as it
// is.
static void save(const struct user_regs_struct *now, ucontext_t *context)
{
	const uint64_t values[] = {
		[REG_R8] = now->r8,
		[REG_R9] = now->r9,
		[REG_R10] = now->r10,
		[REG_R11] = now->r11,
		[REG_R12] = now->r12,
		[REG_R13] = now->r13,
		[REG_R14] = now->r14,
		[REG_R15] = now->r15,
		[REG_RDI] = now->rdi,
		[REG_RSI] = now->rsi,
		[REG_RBP] = now->rbp,
		[REG_RBX] = now->rbx,
		[REG_RDX] = now->rdx,
		[REG_RCX] = now->rcx,
		[REG_RSP] = now->rsp,
		[REG_EFL] = now->eflags,
		[REG_RAX] = now->orig_rax,
		[REG_RIP] = now->rip - 2,
		[REG_CSGSFS] = now->cs | now->ss << 48,
	};
	memcpy(context->uc_mcontext.gregs, values, sizeof(values));
	context->uc_stack.ss_flags = SS_ONSTACK | SS_DISABLE;
}

static void *remote(uint64_t number)
{
	return (void *)number; // NOLINT(performance-no-int-to-ptr)
}

// A frame differs from what ptrace gives by two marks and its sizes. The kernel takes none that is
// larger than the thread's own, which has room for AMX's tiles only if it has used them.
static size_t mark_state(char *state, size_t size)
{
	uint64_t components = bh_load(state, STATE_NOTE, BH_WORD); // ptrace puts XCR0 there
	unsigned leaf[4];
	if (components >> AMX_TILES & 1 &&
	    !(bh_load(state, STATE_HEADER, BH_WORD) >> AMX_TILES & 1) &&
	    __get_cpuid_count(0xd, AMX_TILES, &leaf[0], &leaf[1], &leaf[2], &leaf[3])) {
		components &= ~((uint64_t)1 << AMX_TILES);
		size = bh_min(size, leaf[1]);
	}
	struct _fpx_sw_bytes note = {
		.magic1 = FP_XSTATE_MAGIC1,
		.extended_size = (uint32_t)(size + FP_XSTATE_MAGIC2_SIZE),
		.xstate_bv = components,
		.xstate_size = (uint32_t)size,
	};
	memcpy(state + STATE_NOTE, &note, sizeof(note));
	memcpy(state + size, &(uint32_t){FP_XSTATE_MAGIC2}, FP_XSTATE_MAGIC2_SIZE);
	return note.extended_size;
}

// Without this state in the frame, Linux resets the thread's rounding modes and protection keys,
// and User-mode Linux ends the program. Returns its size, or 0.
static size_t save_state(pid_t pid, char *state)
{
	struct iovec whole = {.iov_base = state, .iov_len = LARGEST_STATE};
	if (!ptrace(PTRACE_GETREGSET, pid, remote(NT_X86_XSTATE), &whole))
		return bh_max(whole.iov_len, mark_state(state, whole.iov_len));
	// A processor without XSAVE, or a kernel without sets of registers, has the older part
	// only.
	if (ptrace(PTRACE_GETFPREGS, pid, NULL, state))
		return 0;
	memset(state + STATE_NOTE, 0, STATE_HEADER - STATE_NOTE);
	state[STATE_HEADER] = X87_AND_SSE;
	return LEAST_STATE;
}

static bool divert(const struct bh_injector *injector, struct user_regs_struct *registers,
		   bh_addr function, uint64_t first, const char *text, uint64_t last)
{
	pid_t pid = injector->live.pid;
	struct frame frame = {.return_address = injector->sigreturn};
	size_t state_size = save_state(pid, frame.state);
	size_t size = offsetof(struct frame, state) + state_size;
	bh_addr place = (registers->rsp - RED_ZONE - size) / STATE_ALIGNMENT * STATE_ALIGNMENT;
	bh_addr text_place = place + offsetof(struct frame, text);
	save(registers, &frame.context);
	frame.context.uc_mcontext.fpregs = remote(place + offsetof(struct frame, state));
	snprintf(frame.text, sizeof(frame.text), "%s", text);
	registers->rdi = first ? first : text_place;
	registers->rsi = first ? text_place : last;
	registers->rdx = last;
	registers->rax = 0;
	registers->orig_rax = UINT64_MAX;
	registers->rsp = place + offsetof(struct frame, return_address);
	registers->rip = function;
	return state_size &&
	       !ptrace(PTRACE_GETSIGMASK, pid, remote(BH_WORD), &frame.context.uc_sigmask) &&
	       process_vm_writev(pid, &(struct iovec){&frame, size}, 1,
				 &(struct iovec){remote(place), size}, 1, 0) == (ssize_t)size &&
	       !ptrace(PTRACE_SETREGS, pid, NULL, registers);
}

static bool is_idle(uint64_t call)
{
	return call == SYS_select || call == SYS_pselect6;
}

// A stop makes a few calls fail, such as epoll_wait, and so does an ignored signal while we are
// attached. This has the kernel begin them again, unless a signal's handler runs. A close that
// fails so has still closed its file.
static void restart_broken_call(pid_t pid, struct user_regs_struct registers)
{
	if ((int64_t)registers.orig_rax < 0 || registers.orig_rax == SYS_close ||
	    (int64_t)registers.rax != -EINTR)
		return;
	registers.rax = (uint64_t)WOULD_RESTART;
	ptrace(PTRACE_SETREGS, pid, NULL, &registers);
}

// A thread that is busy may be in no state to stop, so it is not asked to. It may still move on
// before the stop, and some kernels do not say where it is.
static bool seems_idle(pid_t pid)
{
	BH_AUTO_TEXT bh_text call = {0};
	return !bh_procfs_load(pid, "syscall", &call) ||
	       is_idle(strtoull(bh_text_string(&call), NULL, 10));
}

struct bh_error *bh_inject_call(struct bh_injector *injector, bh_addr function, uint64_t first,
				const char *text, uint64_t last)
{
	pid_t pid = injector->live.pid;
	uint64_t latest = bh_now_ns() + FREEZE_WAIT;
	for (uint64_t end = bh_now_ns() + IDLE_WAIT; bh_now_ns() < end; bh_sleep(BH_MS)) {
		BH_TRY(bh_live_check(&injector->live));
		if (!seems_idle(pid))
			continue;
		if (ptrace(PTRACE_SEIZE, pid, NULL, NULL)) {
			if (errno == ESRCH)
				return bh_error_system("cannot stop pid %d", pid);
			// Another beamheap has frozen the node, which does not last.
			if (bh_find_tracer(pid) != BH_HOLDER_TRACER ||
			    bh_now_ns() + IDLE_WAIT > latest)
				return bh_live_denied(pid, "stop");
			end = bh_now_ns() + IDLE_WAIT;
			continue;
		}
		int status = 0;
		if (ptrace(PTRACE_INTERRUPT, pid, NULL, NULL) ||
		    TEMP_FAILURE_RETRY(waitpid(pid, &status, __WALL)) < 0 || !WIFSTOPPED(status))
			return bh_error_create(BH_FAILED, "pid %d exited", pid);
		bool is_interrupted = status >> 16 == PTRACE_EVENT_STOP;
		bool is_suspended = is_interrupted && WSTOPSIG(status) != SIGTRAP;
		struct user_regs_struct registers;
		bool is_held = !is_suspended && !ptrace(PTRACE_GETREGS, pid, NULL, &registers);
		bool is_ready = is_held && is_interrupted && is_idle(registers.orig_rax) &&
				(int64_t)registers.rax == WOULD_RESTART;
		if (is_held && !is_ready)
			restart_broken_call(pid, registers);
		struct bh_error *error = NULL;
		if (is_suspended)
			error = bh_error_hint(bh_error_create(BH_FAILED, "pid %d is stopped", pid),
					      "`kill -CONT %d` lets it run.", pid);
		else if (is_ready && !divert(injector, &registers, function, first, text, last))
			error = bh_error_system("cannot write to pid %d", pid);
		// A signal that arrived first is passed on.
		ptrace(PTRACE_DETACH, pid, NULL,
		       remote(is_interrupted ? 0 : (uint64_t)WSTOPSIG(status)));
		if (error || is_ready)
			return error;
	}
	return bh_error_create(
		BH_FAILED,
		"the main thread of pid %d never came to rest; the VM may be starting or ending",
		pid);
}

#else

static struct bh_error *refuse(pid_t pid)
{
	return bh_error_create(BH_FAILED, "cannot inject into pid %d: that needs x86-64", pid);
}

struct bh_error *bh_injector_init(struct bh_injector *injector, pid_t pid)
{
	*injector = (struct bh_injector){0};
	return refuse(pid);
}

void bh_injector_deinit(struct bh_injector *injector)
{
	(void)injector;
}

struct bh_error *bh_inject_call(struct bh_injector *injector, bh_addr function, uint64_t first,
				const char *text, uint64_t last)
{
	(void)function, (void)first, (void)text, (void)last;
	return refuse(injector->live.pid);
}

#endif
