#include "erts/flavor.h"

// Only a JIT that runs on the stacks of processes needs another for signals.
void bh_flavor_settle(struct bh_version *version, const struct bh_executable *executable)
{
	static const char call[] = "sigaltstack";
	if (version->release == 24 && version->flavor == BH_JIT &&
	    !memmem(executable->bytes, executable->size, call, strlen(call)))
		version->flavor = BH_PLAIN_JIT;
}
