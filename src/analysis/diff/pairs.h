// Which process of one side is which of the other.
#pragma once

#include "analysis/diff/diff.h"

// The processes of one side.
struct bh_pairing {
	struct bh_verdict *verdict;
	struct bh_process_row *rows;
	size_t count;
	bool lists_all;
	struct bh_process_row **partners; // for each row, the other side's or NULL
	struct bh_map origins;            // bh_origin_key to the key of its text
};

void bh_pairings_init(struct bh_pairing sides[BH_SIDES], const struct bh_diff *diff);
void bh_pairings_deinit(struct bh_pairing sides[BH_SIDES]);

// Where a process began. The text, and so its key, is the same on both sides.
char *bh_origin_text(const struct bh_verdict *verdict, const struct bh_process_row *row);
uint64_t bh_origin_text_key(struct bh_pairing *side, const struct bh_process_row *row);
