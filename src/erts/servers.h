// Where OTP's servers keep their state.
#pragma once

#include "model/process.h"

// The slot of a frame of gen_server that holds the state, or -1, as always before OTP 24.
int bh_server_state_slot(struct bh_node *node, const struct bh_site *site, uint64_t slot_count);
// Adds the cookie that this process keeps to those of its node.
void bh_note_cookie(struct bh_process *auth);
