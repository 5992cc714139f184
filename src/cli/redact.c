#include "cli/cli.h"

static struct bh_error *run(struct bh_invocation *call)
{
	return bh_error_create(BH_FAILED, "this build has no %s", call->command->name);
}

const struct bh_command bh_redact_command = {"redact", "SOURCE", "", "", 1, BH_FOR_ALL, run};
