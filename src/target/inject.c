#include "target/inject.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/units.h"
#include "target/native.h"
#include "target/procfs.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#ifdef __x86_64__

#define RED_ZONE 128
#define LARGEST_C_LIBRARY (16 * BH_MIB)
#define IDLE_WAIT (5 * BH_SECOND)
#define WOULD_RESTART (-514) // ERESTARTNOHAND, with which an interrupted select ends

// The kernel's rt_sigframe, and then the call's text.
struct frame {
	bh_addr return_address;
	ucontext_t context;
	char text[64];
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

// A VM there does not survive the injection.
static bool is_user_mode_linux(void)
{
	BH_AUTO_TEXT bh_text processors = {0};
	bh_file_load("/proc/cpuinfo", BH_KIB, &processors); // its start is enough
	return strstr(bh_text_string(&processors), "vendor_id\t: User Mode Linux");
}

struct bh_error *bh_injector_init(struct bh_injector *injector, pid_t pid)
{
	*injector = (struct bh_injector){0};
	BH_TRY(bh_live_init(&injector->live, pid));
	if (is_user_mode_linux())
		return bh_error_create(BH_FAILED,
				       "under User-mode Linux, injection would end pid %d", pid);
	BH_AUTO_TEXT bh_text status = {0};
	bh_procfs_load(pid, "status", &status);
	if (strstr(bh_text_string(&status), "x86_Thread_features:\tshstk"))
		return bh_error_create(
			BH_FAILED, "pid %d runs with a shadow stack, which forbids injection", pid);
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

// The select begins again afterwards. No floating-point state is saved, since none is live across
// a call; and the signal stack is given as invalid, which leaves it as it is.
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

static bool divert(const struct bh_injector *injector, struct user_regs_struct *registers,
		   bh_addr function, uint64_t first, const char *text, uint64_t last)
{
	pid_t pid = injector->live.pid;
	struct frame frame = {injector->sigreturn};
	save(registers, &frame.context);
	snprintf(frame.text, sizeof(frame.text), "%s", text);
	// As after a call: the stack is aligned to 16 bytes above the return address.
	bh_addr place = (registers->rsp - RED_ZONE - sizeof(frame)) / 16 * 16 - BH_WORD;
	bh_addr text_place = place + offsetof(struct frame, text);
	registers->rdi = first ? first : text_place;
	registers->rsi = first ? text_place : last;
	registers->rdx = last;
	registers->rax = 0;
	registers->orig_rax = UINT64_MAX;
	registers->rsp = place;
	registers->rip = function;
	return !ptrace(PTRACE_GETSIGMASK, pid, remote(BH_WORD), &frame.context.uc_sigmask) &&
	       process_vm_writev(pid, &(struct iovec){&frame, sizeof(frame)}, 1,
				 &(struct iovec){remote(place), sizeof(frame)}, 1,
				 0) == sizeof(frame) &&
	       !ptrace(PTRACE_SETREGS, pid, NULL, registers);
}

static bool is_idle(uint64_t call)
{
	return call == SYS_select || call == SYS_pselect6;
}

// A thread that is busy may be in no state to stop, so it is not asked to.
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
	for (uint64_t end = bh_now_ns() + IDLE_WAIT; bh_now_ns() < end; bh_sleep(BH_MS)) {
		BH_TRY(bh_live_check(&injector->live));
		if (!seems_idle(pid))
			continue;
		if (ptrace(PTRACE_SEIZE, pid, NULL, NULL))
			return errno == ESRCH ? bh_error_system("cannot stop pid %d", pid)
					      : bh_live_denied(pid, "stop");
		int status = 0;
		if (ptrace(PTRACE_INTERRUPT, pid, NULL, NULL) ||
		    TEMP_FAILURE_RETRY(waitpid(pid, &status, __WALL)) < 0 || !WIFSTOPPED(status))
			return bh_error_create(BH_FAILED, "pid %d exited", pid);
		bool is_interrupted = status >> 16 == PTRACE_EVENT_STOP;
		bool is_suspended = is_interrupted && WSTOPSIG(status) != SIGTRAP;
		struct user_regs_struct registers;
		bool is_ready = is_interrupted && !is_suspended &&
				!ptrace(PTRACE_GETREGS, pid, NULL, &registers) &&
				is_idle(registers.orig_rax) &&
				(int64_t)registers.rax == WOULD_RESTART;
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
