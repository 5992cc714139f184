// How a node that loads the probe by itself lets this beamheap at its memory, and nobody else.
//
// We give the node a number, which names a socket of ours and holds our pid. The probe connects,
// has the kernel confirm that pid, and sends a descriptor of its own /proc/self/mem. So there is no
// secret to overhear, and nothing is left that another program could ask.
#pragma once

#include "base/vec.h"

#include <sys/types.h>

struct bh_caller {
	pid_t pid;
	int socket;
};

struct bh_invitation {
	uint64_t number; // 0 if we cannot listen; then only our own rights can serve
	int listener;
	BH_VEC(struct bh_caller) callers; // that have not been asked for yet
};

// `is_near` says that the node's pids are ours. In other namespaces our pid could be anybody's.
void bh_invitation_init(struct bh_invitation *invitation, bool is_near);
void bh_invitation_deinit(struct bh_invitation *invitation);
int bh_invitation_take(struct bh_invitation *invitation, pid_t pid); // what it has sent, or -1
