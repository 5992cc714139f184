// Leaks of the VM itself that are known.
#pragma once

#include "model/usage.h"

// What is known of a bug that would leave such blocks in this version of ERTS, or NULL.
const char *bh_known_bug(struct bh_node *node, const char *erts,
			 const struct bh_block_group *blocks);
bool bh_is_part_of_otp(const char *library); // the path of a NIF or a driver
