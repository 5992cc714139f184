// A path as a user types it: a root, and steps from there. docs/reference/paths.md has the grammar.
#pragma once

#include "term/match.h"

#define BH_MOST_STEPS 64

struct bh_step {
	enum bh_step_kind {
		BH_NAME_STEP,   // .token, .env1, .y0
		BH_NUMBER_STEP, // .2
		BH_EACH_STEP,   // [*]
		BH_KEYS_STEP,   // [keys]
		BH_KEY_STEP,    // [200417]; in a list, a position; in the mailbox, a shape too
	} kind;
	struct bh_pattern pattern; // the key; or the name, as an atom
	uint64_t number;
	size_t start, end; // in the path's text
};

struct bh_path {
	const char *text; // borrowed
	char *root;       // "state", a frame, or any other name
	BH_VEC(struct bh_step) steps;
};

// The path needs bh_path_deinit after an error too.
struct bh_error *bh_path_init(struct bh_path *path, const char *text);
void bh_path_deinit(struct bh_path *path);
bool bh_path_has_step(const struct bh_path *path, enum bh_step_kind kind, size_t from);
