// What the graph of a process says of why its data is there. The mailbox is left out.
#pragma once

#include "analysis/process/entries.h"
#include "analysis/process/labels.h"

#define BH_MAIN_SHAPES 3

struct bh_clues {
	// The collection that has much of the data, if one does.
	struct bh_entries entries;
	char *entries_path;
	uint64_t entries_bytes;

	uint64_t text_bytes; // in lists of characters
	// Most of the data is in a behaviour's state or the dictionary, or in the innermost frame.
	bool is_kept, is_at_hand;

	// A closure of the user's through which much of the data is reached, if there is one.
	struct bh_site closure;
	char *captured_shape;
	const char *captured_variable; // or NULL
	uint64_t captured_bytes;

	const struct bh_site *repeated; // the site that has most frames
	uint64_t repeat, repeated_bytes;
	const struct bh_site *formatter; // the outermost frame that turns terms into text

	struct bh_main_shape {
		char *name; // NULL after the last
		uint64_t count, retained_bytes;
	} shapes[BH_MAIN_SHAPES];
};

void bh_find_clues(struct bh_clues *clues, struct bh_labels *labels);
void bh_clues_deinit(struct bh_clues *clues);

// Appends the local pids that lie near the top of a process's frames and arguments.
void bh_list_near_pids(struct bh_process *process, bh_words *pids);
