// The ways of getting the probe into a node.
#pragma once

#include "trace/invitation.h"
#include "trace/link.h"

// Loads it with ptrace, from a memory file, so that the node needs no file or path of ours.
struct bh_error *bh_enter_by_injection(struct bh_link *link, pid_t pid, bool ignores_seccomp);

// Writes the files for erlang:load_nif/2 into a folder. `*stem` and `*library` are the paths of the
// module and of the library, without their endings.
struct bh_error *bh_write_nif(const char *folder, uint64_t invitation, char **stem, char **library);

// A command whose VMs load the probe as they start, and then wait a moment for an order.
struct bh_launch {
	pid_t pid;
	int status; // as waitpid gives it, once `pid` is 0
	int library, pipe[2];
	struct bh_invitation invitation;
};

struct bh_error *bh_launch_init(struct bh_launch *launch, char *const *command);
void bh_launch_deinit(struct bh_launch *launch);                   // leaves the command running
pid_t bh_launch_next(struct bh_launch *launch, uint64_t limit_ns); // a VM that has started, or 0
void bh_launch_stop_listening(struct bh_launch *launch);
bool bh_launch_is_running(struct bh_launch *launch);
