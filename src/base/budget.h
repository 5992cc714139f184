// The one budget for the program's memory.
//
// The kernel enforces it, as RLIMIT_DATA. That counts every private mapping that can be written,
// touched or not, so it covers malloc, the libraries, the stacks of threads and our own mappings,
// and no caller has to report anything. The kernel does not count nameless files in memory (a
// memfd, or a temporary file on tmpfs), so the limit is lowered by their size as they grow. An
// allocation past the limit fails, and the run ends in bh_out_of_memory.
//
// That is the last resort. Code that can do with less asks first whether it has the room.
// Until a budget is set, everything fits.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// For `cli`, and for a child that it has forked. No other thread may be running.
void bh_budget_set(uint64_t bytes);
uint64_t bh_budget_bytes(void);

// What can still be allocated, less a reserve for all that does not ask. It asks the kernel, which
// takes some microseconds.
uint64_t bh_budget_room(void);
// The same question, which is answered at once for a size that the reserve covers.
bool bh_budget_fits(uint64_t bytes);
// For a total that grows in small steps: whether it is time to ask again.
bool bh_budget_is_due(uint64_t total_before, uint64_t total_after);
// Whether the budget, and not the machine, is why an allocation of this size failed.
bool bh_budget_refuses(uint64_t bytes);
uint64_t bh_budget_file_bytes(void); // of the nameless files in memory

// The size for a buffer, a cache or a batch: `usual`, which a small budget divides by up to 16.
size_t bh_budget_scale(size_t usual);
unsigned bh_budget_jobs(unsigned wanted); // as many of those as have room for their buffers

// Call before a file grows. False if files in memory have used up the budget.
bool bh_budget_admits_write(uint64_t bytes);

// Another program must get the limit that we were started with. Lift ours before it is started,
// and impose it again afterwards.
void bh_budget_lift(void);
void bh_budget_impose(void);

// Tells of a mapping of our own, or with a negative size of its end. Only a sanitized build needs
// to be told.
void bh_budget_note_mapping(int64_t bytes);
