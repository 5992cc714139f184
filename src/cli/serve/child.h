// One command that the server runs for a node. It has a process group of its own, and dies with us.
#pragma once

#include "cli/serve/frames.h"

#include <sys/types.h>

struct bh_child {
	uint32_t id;
	pid_t pid;
	int pipes[2]; // its output and its errors; -1 once they have ended
	bool is_recorder, holds_errors;
	bh_text errors;  // that have not been passed on
	bool is_warned;  // it has had SIGTERM
	uint64_t due_ns; // when it gets its next signal, or 0 if it may run on
};

// False if it could not be started, which the node has then been told.
bool bh_child_start(struct bh_child *child, const char *program, const struct bh_request *request);
// Passes on some of what it has printed. False if there was nothing.
bool bh_child_relay(struct bh_child *child, size_t pipe);
// Asks it to end after a delay, unless that is arranged already.
void bh_child_dismiss(struct bh_child *child, uint64_t delay_ns);
// Sends it the signal that is due. True once it has ended, and the node has been told.
bool bh_child_settle(struct bh_child *child);
