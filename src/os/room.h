// How much memory the machine and its cgroups have left, and who is killed when there is none.
#pragma once

#include <stdint.h>
#include <sys/types.h>

// Of the machine and a program's cgroups, the one that has least free memory. Page cache that is
// not in use counts as free.
struct bh_room {
	uint64_t limit_bytes, free_bytes;
};
struct bh_room bh_room_of(pid_t pid);
uint64_t bh_room_free_bytes(void);      // what we could allocate
uint64_t bh_oom_kills_of_machine(void); // on this machine since it started, or BH_UNKNOWN
// The file in which a program's cgroup counts them, or -1. It outlives the program.
int bh_oom_kills_open(pid_t pid);
uint64_t bh_oom_kills_read(int fd);