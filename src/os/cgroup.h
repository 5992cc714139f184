// Finding the cgroups that a program is in.
#pragma once

#include "base/vec.h"

#include <sys/types.h>

// Appends the folders of a program's cgroup and of its ancestors, innermost first; a limit may be
// set on any of them. `controller` is one of version 1, such as "memory", or "" for version 2.
void bh_cgroup_folders(pid_t pid, const char *controller, bh_strings *folders);
// The nth number after `key` in a file of such a folder, or BH_UNKNOWN.
uint64_t bh_cgroup_number(const char *folder, const char *name, const char *key, int nth);
