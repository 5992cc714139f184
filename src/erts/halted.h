// Reads a process that was on a scheduler when its VM was dumped. Unlike a live one, it cannot be
// waited for: part of its state is in a thread's registers, or its heap is half collected.
#pragma once

#include "erts/reader.h"
#include "os/core.h"

// `header` is the reader's own copy, and is brought up to date from the registers. False if the
// terms cannot be read soundly. The process then has to be begun again, for bh_read_halted_sizes.
bool bh_read_halted(struct bh_reader *reader, char *header, const struct bh_core *core);
// For a reader of depth BH_READ_SIZES. What cannot be read is left unknown.
void bh_read_halted_sizes(struct bh_reader *reader);
