#include "base/spawn.h"

#include "base/budget.h"

#include <errno.h>
#include <signal.h>

bool bh_spawn(pid_t *pid, char *const *command, char *const *variables,
	      const posix_spawn_file_actions_t *files)
{
	posix_spawnattr_t settings;
	sigset_t ignored;
	sigemptyset(&ignored);
	sigaddset(&ignored, SIGPIPE);
	sigaddset(&ignored, SIGXFSZ);
	posix_spawnattr_init(&settings);
	posix_spawnattr_setsigdefault(&settings, &ignored);
	posix_spawnattr_setflags(&settings, POSIX_SPAWN_SETSIGDEF);
	bh_budget_lift();
	int failure = posix_spawnp(pid, command[0], files, &settings, command, variables);
	bh_budget_impose();
	posix_spawnattr_destroy(&settings);
	errno = failure;
	return !failure;
}
