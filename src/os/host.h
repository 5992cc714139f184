// What the kernel allows a program, and how much of that it uses.
#pragma once

#include <stdint.h>
#include <sys/types.h>

// Any may be BH_UNKNOWN. A source that never knew them has zeros, so a limit of 0 is none.
struct bh_host {
	uint64_t uptime_seconds;
	uint64_t cgroup_limit_bytes; // unless the machine has less room than its cgroups
	uint64_t room_bytes;         // that it could still allocate
	uint64_t open_file_count, open_file_limit;
	uint64_t closed_socket_count; // of its TCP sockets, those whose peer has closed
};

struct bh_host bh_host_of(pid_t pid);
