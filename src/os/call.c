#include "os/call.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <unistd.h>

struct bh_call bh_call_waited_in(pid_t target, pid_t thread)
{
	struct bh_call call = {.number = -1};
	char path[64];
	char text[256] = "";
	snprintf(path, sizeof(path), "/proc/%d/task/%d/syscall", target, thread);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return call;
	// The file has "running", or -1 for a thread that waits for a page, or a number and
	// arguments.
	if (read(fd, text, sizeof(text) - 1) > 0 && *text >= '0' && *text <= '9') {
		char *at = text;
		call.number = strtol(at, &at, 10);
		for (size_t i = 0; i < 6; i++)
			call.arguments[i] = strtoull(at, &at, 16);
	}
	close(fd);
	return call;
}

bool bh_call_survives_stop(const struct bh_call *call)
{
	switch (call->number) {
	// The kernel resumes these with the time that they had left.
	case SYS_futex:
	case SYS_restart_syscall:
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
	case SYS_ppoll:
	case SYS_pselect6:
#ifdef SYS_poll
	case SYS_poll:
	case SYS_select:
#endif
	// These finish first, and are short.
	case SYS_brk:
	case SYS_mmap:
	case SYS_munmap:
	case SYS_mremap:
	case SYS_mprotect:
	case SYS_madvise:
		return true;
	// These fail, and can be begun again exactly if they have no timeout.
	case SYS_epoll_pwait:
#ifdef SYS_epoll_wait
	case SYS_epoll_wait:
#endif
		return (int)call->arguments[3] < 0;
	default:
		return call->number < 0;
	}
}

bool bh_call_is_futex_wait(const struct bh_call *call)
{
	int command = (int)call->arguments[1] & FUTEX_CMD_MASK;
	// A timed wait that was interrupted before goes on as restart_syscall.
	return call->number == SYS_restart_syscall ||
	       (call->number == SYS_futex &&
		(command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET));
}

static bool exchange(enum __ptrace_request how, pid_t thread, struct user_regs_struct *registers)
{
	return !ptrace(how, thread, (long)NT_PRSTATUS,
		       &(struct iovec){registers, sizeof(*registers)});
}

#ifdef __aarch64__
static bool is_call_instruction(pid_t thread, uint64_t address)
{
	// An aligned word never crosses into another page.
	uint64_t pair = (uint64_t)ptrace(PTRACE_PEEKTEXT, thread, address & -8, NULL);
	return (uint32_t)(pair >> address % 8 * 8) == 0xd4000001; // svc #0
}

// The kernel forgets the call before it stops the thread. It leaves the thread at the instruction
// if the call is to begin again, and otherwise just behind it; the number is still in x8.
static struct bh_call call_of(pid_t thread, const struct user_regs_struct *registers)
{
	struct bh_call call = {.number = -1};
	if (is_call_instruction(thread, registers->pc) ||
	    is_call_instruction(thread, registers->pc - 4))
		call.number = (long)registers->regs[8];
	memcpy(call.arguments, registers->regs, sizeof(call.arguments));
	return call;
}

// The result has replaced the first argument, so only a call that was seen before can be repeated.
static bool rewind_call(pid_t thread, struct user_regs_struct *registers,
			const struct bh_call *before)
{
	if ((long)registers->regs[0] != -EINTR || (long)registers->regs[8] != before->number ||
	    !is_call_instruction(thread, registers->pc - 4) ||
	    memcmp(registers->regs + 1, before->arguments + 1, 5 * sizeof(uint64_t)) != 0)
		return false;
	registers->regs[0] = before->arguments[0];
	registers->pc -= 4;
	return true;
}
#else
// The kernel's own result for "begin again, unless a signal handler runs first; then EINTR".
#define ERESTARTNOHAND 514

static struct bh_call call_of(pid_t thread, const struct user_regs_struct *registers)
{
	(void)thread;
	return (struct bh_call){.number = (long)registers->orig_rax,
				.arguments = {registers->rdi, registers->rsi, registers->rdx,
					      registers->r10, registers->r8, registers->r9}};
}

// EINTR means that nothing was done, except from close, whose descriptor is gone all the same.
static bool rewind_call(pid_t thread, struct user_regs_struct *registers,
			const struct bh_call *before)
{
	(void)thread, (void)before;
	long number = (long)registers->orig_rax;
	if (number < 0 || number == SYS_close || (long)registers->rax != -EINTR)
		return false;
	registers->rax = (unsigned long long)-ERESTARTNOHAND;
	return true;
}
#endif

bool bh_call_of_stopped(pid_t thread, struct bh_call *call)
{
	struct user_regs_struct registers;
	if (!exchange(PTRACE_GETREGSET, thread, &registers))
		return false;
	*call = call_of(thread, &registers);
	return true;
}

void bh_call_restart(pid_t thread, const struct bh_call *before)
{
	struct user_regs_struct registers;
	if (exchange(PTRACE_GETREGSET, thread, &registers) &&
	    rewind_call(thread, &registers, before))
		exchange(PTRACE_SETREGSET, thread, &registers);
}
