// Our end of the channel to a probe.
#pragma once

#include "base/error.h"
#include "os/memory.h"
#include "probe/protocol.h"

#include <sys/types.h>

struct bh_link {
	pid_t pid;
	int fd;
	struct bh_channel *channel;    // NULL until one is found
	int memory_fd;                 // the node's /proc/PID/mem, or -1 until we are admitted
	struct bh_memory memory;       // reads through that, for when process_vm_readv is refused
	struct bh_probe_layout layout; // as it was last ordered
};

// Opens a memory file of the target by its name, or gives -1. `*number` is the target's own.
int bh_open_memory_file(pid_t pid, const char *name, int *number);

// Succeeds without a channel if the node has no probe, or none that it has loaded as a NIF since
// `invited_ns`. That is 0 if any probe will do.
struct bh_error *bh_link_init(struct bh_link *link, pid_t pid, uint64_t invited_ns);
void bh_link_deinit(struct bh_link *link); // withdraws the order

// Gains the right to give orders: by our own right to trace the node, or else by what its probe has
// sent, which this takes. That is -1 if it has sent nothing.
struct bh_error *bh_link_admit(struct bh_link *link, int sent_fd);
struct bh_error *bh_link_order(struct bh_link *link, struct bh_order order,
			       struct bh_probe_layout layout);
// Returns when the bell has rung since it was `seen`, or on a signal, or after a while.
void bh_link_wait(struct bh_link *link, uint32_t seen, uint64_t limit_ns);
void bh_link_release(struct bh_link *link); // ends a hold
