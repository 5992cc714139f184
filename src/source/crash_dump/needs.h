// What the terms of a process will take, before they are built.
#pragma once

#include "source/crash_dump/dump.h"

// From the size of the text alone. Nothing that the VM writes needs more.
uint64_t bh_dump_most_needed(struct bh_section text);
// Much closer, from a pass over the text. Both include the graph.
uint64_t bh_dump_needed(const struct bh_dump *dump, struct bh_section text);
