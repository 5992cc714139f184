// The atom table: segments of pointers to entries, each with its length and where its text is.
#pragma once

#include "erts/release.h"

#define BH_SEGMENT_ATOMS 1024
#define BH_ATOM_LENGTH 24 // bytes into an entry
#define BH_ATOM_TEXT 32

bool bh_read_atom(const struct bh_release *release, struct bh_memory *memory, bh_addr segments,
		  uint64_t index, bh_text *text);
