#include "cli/saving.h"

static struct bh_error *run(struct bh_invocation *call)
{
	call->redact = true;
	return bh_save_source(call);
}

const struct bh_command bh_redact_command = {
	.name = "redact",
	.usage = "SOURCE [--process PROCESS] -o FILE",
	.summary = "saves a snapshot without the data, to show to others",
	.details = "Every command gives the same sizes, shapes and findings for it as for the "
		   "source, which "
		   "may\n"
		   "be a node, a snapshot, a core or a crash dump. It holds no contents of "
		   "binaries, strings "
		   "or\n"
		   "numbers, no dead or freed memory, and not the cookie, the environment or the "
		   "command "
		   "line.\n"
		   "Atoms remain, with the names of modules and source files, and the sizes of all "
		   "terms.\n\n"
		   "Examples:\n"
		   "  beamheap redact 4121 -o node.snap\n"
		   "  beamheap redact erl_crash.dump -o crash.snap\n"
		   "  beamheap redact node.snap --process MyApp.Cache -o cache.snap\n"
		   "  zstd -dc node.snap | strings          to see all the text that remains\n",
	.operand_count = 1,
	.flag_sets = BH_FOR_ALL | BH_FOR_READING | BH_FOR_WRITING,
	.run = run,
};
