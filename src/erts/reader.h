// Reads one process into the model. The same code runs on a live target, through a memory that
// copies and perhaps logs each range, and later on a unit made of that log.
//
// The steps are separate so that a capture can let the node go between them.
#pragma once

#include "erts/reading.h"

// Set the fields down to `process` and zero the rest. Errors are BH_CORRUPT.
struct bh_error *bh_read_body(struct bh_reader *reader);
// The lists, which can be too long to read during a stop.
struct bh_error *bh_read_lists(struct bh_reader *reader);
// Interprets what was read. Touches only the copy and what all processes share.
void bh_read_finish(struct bh_reader *reader);
struct bh_error *bh_read_process(struct bh_reader *reader); // the three in a row

// What the header alone says, for a process that cannot be read.
void bh_read_vitals(struct bh_reader *reader, enum bh_gap gap);
// That, the current and the initial call, and the frames in `top_bytes` at the top of the stack.
// Its cost is bounded, whatever the process holds. The depth must be BH_READ_PEEK.
void bh_read_glance(struct bh_reader *reader, uint64_t top_bytes);
