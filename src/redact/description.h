// What a redacted snapshot says of the node as a whole.
#pragma once

#include "redact/symbols.h"
#include "source/live/save.h"

// Adds the unit of lists and the node unit, once all others are written. `lists` has the usage of
// blocks; the rest of it is filled in from the source, and borrowed. `modules` are those whose
// records are worth naming, besides those that the symbol table knows.
struct bh_error *bh_describe_node(struct bh_writer *writer, struct bh_source *source,
				  struct bh_notes *notes, struct bh_lists *lists,
				  struct bh_map *modules, bool is_one_process);
