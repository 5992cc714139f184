#include "target/processor.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

static const struct bh_architecture architectures[BH_OTHER_PROCESSOR] = {
	[BH_X86_64] = {"x86-64", EM_X86_64, .register_count = 27, .counter = 16, .stack = 19},
	[BH_ARM64] = {"arm64", EM_AARCH64, .register_count = 34, .counter = 32, .stack = 31},
};

const struct bh_architecture *bh_architecture_of(enum bh_processor processor)
{
	return &architectures[processor];
}

enum bh_processor bh_processor_of_elf(const unsigned char *ident, uint16_t machine)
{
	enum bh_processor processor = 0;
	while (processor < BH_OTHER_PROCESSOR && architectures[processor].machine != machine)
		processor++;
	return ident[EI_CLASS] == ELFCLASS64 && ident[EI_DATA] == ELFDATA2LSB ? processor
									      : BH_OTHER_PROCESSOR;
}

#ifdef __aarch64__
static bool is_system_call(pid_t thread, bh_addr address)
{
	// An aligned word never crosses into another page.
	uint64_t pair = (uint64_t)ptrace(PTRACE_PEEKTEXT, thread, address & -BH_WORD, NULL);
	return (uint32_t)(pair >> address % BH_WORD * 8) == 0xd4000001; // svc #0
}

// The kernel forgets the call before it stops the thread. It leaves the thread at the instruction
// if the call is to begin again, and otherwise just behind it; the number is still in x8.
static long call_of(pid_t thread, const struct user_regs_struct *registers)
{
	return is_system_call(thread, registers->pc) || is_system_call(thread, registers->pc - 4)
		       ? (long)registers->regs[8]
		       : -1;
}
#else
static long call_of(pid_t thread, const struct user_regs_struct *registers)
{
	(void)thread;
	return (long)registers->orig_rax;
}
#endif

bool bh_stopped_call(pid_t thread, long *call)
{
	struct user_regs_struct registers;
	if (ptrace(PTRACE_GETREGSET, thread, (long)NT_PRSTATUS,
		   &(struct iovec){&registers, sizeof(registers)}))
		return false;
	*call = call_of(thread, &registers);
	return true;
}
