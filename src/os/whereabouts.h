// Where a target's file is, as seen from here. The target may have other mounts than we have.
#pragma once

#include <sys/types.h>

// `file` is a descriptor of ours for the target's file. The path is one that outlasts the target if
// we have any, and otherwise leads through /proc/PID/root. NULL if there is none, as for a pipe or
// a file that was deleted. The caller frees it.
char *bh_whereabouts(pid_t pid, int file);
