// The stacks that glibc has made for threads.
#pragma once

#include "os/mappings.h"

// Appends them, with their guards and with those that it keeps for later threads, and merges the
// list. The first thread's stack is the kernel's, and is not among them.
void bh_list_thread_stacks(struct bh_memory *memory, const bh_mappings *mappings, bh_spans *stacks);
