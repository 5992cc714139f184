// Starts another program.
#pragma once

#include <spawn.h>
#include <stdbool.h>

// As posix_spawnp, but signals that we ignore do not stay ignored. `files` may be NULL. False, with
// errno set, on failure.
bool bh_spawn(pid_t *pid, char *const *command, char *const *variables,
	      const posix_spawn_file_actions_t *files);
