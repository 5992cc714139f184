// A running target, read with process_vm_readv. Nothing here stops it or writes to it.
#pragma once

#include "os/mappings.h"

struct bh_live {
	struct bh_memory memory;
	pid_t pid;
	bh_mappings mappings; // as they were when last read
};

// Proves with a real read that we are allowed to; if not, the error says what would allow it.
struct bh_error *bh_live_init(struct bh_live *live, pid_t pid);
bool bh_live_is_denied(pid_t pid);
void bh_live_deinit(struct bh_live *live);

// An error if the target has ended, which explains any read that failed.
struct bh_error *bh_live_check(struct bh_live *live);

// Why the kernel refused us `action` ("read", "stop") on a target.
struct bh_error *bh_live_denied(pid_t pid, const char *action);

enum bh_tracer {
	BH_NO_TRACER,     // that we can see
	BH_HOLDER_TRACER, // the holder of another beamheap
	BH_OTHER_TRACER,
};
enum bh_tracer bh_find_tracer(pid_t pid);
