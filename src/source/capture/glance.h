// Who a process is and where it stands, at a bounded cost and with nothing stopped, for readers
// that stay with a node for hours.
#pragma once

#include "source/capture/capture.h"

struct bh_glancer {
	struct bh_capture *capture; // set this and zero the rest
	struct bh_vm *vm;           // that names the code
	uint64_t renewed_ns;
	bool has_swap;
};

// Call it before each round of glances. It may end the life of the sites from earlier rounds.
void bh_glancer_renew(struct bh_glancer *glancer);
void bh_glancer_deinit(struct bh_glancer *glancer);

// False if the process has ended. Otherwise the caller ends `taken`, which has the frames in
// `top_bytes` of the stack, and `*is_sound` says whether those held still.
bool bh_glance_at(struct bh_glancer *glancer, bh_addr address, bh_term pid, uint64_t top_bytes,
		  struct bh_taken *taken, bool *is_sound);
