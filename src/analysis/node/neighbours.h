// The processes that one process refers to, for a command that reads no others.
#pragma once

#include "analysis/node/phrases.h"

// Looks at its parent, its callee, the master of its application and its busiest senders, without
// stopping them. Sets the process's application.
void bh_find_neighbours(bh_process_rows *neighbours, struct bh_source *source,
			struct bh_style style, struct bh_process_row *row);
void bh_neighbours_deinit(bh_process_rows *neighbours);
struct bh_directory bh_directory_of_neighbours(bh_process_rows *neighbours);
