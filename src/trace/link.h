// Our end of the channel to a probe.
#pragma once

#include "base/error.h"
#include "probe/protocol.h"
#include "target/memory.h"

#include <sys/types.h>

#include <pthread.h>

struct bh_link {
	pid_t pid;
	int fd;
	struct bh_channel *channel; // NULL until one is found
	// The node's memory as the probe reads it, for when the kernel will not let us.
	struct bh_memory memory;
	pthread_mutex_t lock;
	bool is_mute; // a read went unanswered, so no more are tried
};

// Opens a memory file of the target by its name, or gives -1. `*number` is the target's own.
int bh_open_memory_file(pid_t pid, const char *name, int *number);

// Succeeds without a channel if the node has no probe, or with `needs_reads` none that serves them.
struct bh_error *bh_link_init(struct bh_link *link, pid_t pid, bool needs_reads);
void bh_link_deinit(struct bh_link *link); // withdraws the order

struct bh_error *bh_link_order(struct bh_link *link, struct bh_order order);
// Returns when the bell has rung since it was `seen`, or on a signal, or after a while.
void bh_link_wait(struct bh_link *link, uint32_t seen, uint64_t limit_ns);
void bh_link_release(struct bh_link *link); // ends a hold
