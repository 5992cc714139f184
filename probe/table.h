// The VM calls every allocator through one table of functions. Hooking it is one atomic store for
// each, and blocks carry nothing of ours, so it can be done and undone while the VM runs.
#pragma once

#include "probe.h"

bool is_in_vm(void);
// Finds the table and checks it. Nothing is written.
enum bh_refusal check_table(void);
void hook_table(bool with_free); // after a check that it passed
void unhook_table(void);
