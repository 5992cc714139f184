#include "os/processor.h"

#include <elf.h>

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
