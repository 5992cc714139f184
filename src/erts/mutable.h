#pragma once

#include "erts/reading.h"

// Ranges of a running process that change in place although they lie in its finished heaps:
// dictionary entries, matches and binaries being appended to, and records that the stack holds.
void bh_list_mutable(struct bh_reader *reader, bh_spans *spans);
