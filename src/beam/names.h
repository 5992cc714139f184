// Names the slots of a module's frames and the captures of its funs.
//
// The compiler keeps no table from slots to variables, and one that it can be asked for describes
// other code. So each slot is traced through the bytecode to its origin (flow.h), each variable
// through the source to its own (scope.h), and the two are matched.
#pragma once

#include "beam/erlang.h"

#include <jansson.h>

// It refers to the file's bytes.
struct bh_beam {
	struct bh_bytecode code;
	struct bh_forms forms;
	struct bh_definitions definitions;
	struct bh_arena arena;
};

void bh_beam_init(struct bh_beam *beam, struct bh_bytes file);
void bh_beam_deinit(struct bh_beam *beam);

// Adds an entry for a function that is not lifted, and one for each that is lifted out of it:
//
//   "walk/2": {"call 44 2": [["Fields", "the result of..."], null], "receive 57 1": [...]}
//
// The inner keys are those below: where a frame stands, its line and its number of slots. Each slot
// has a variable and an origin, and either is null unless it holds for every such frame.
void bh_name_slots(struct bh_beam *beam, const struct bh_function *function, json_t *functions);

// Adds an entry for each fun that captures something, with only its captures.
void bh_name_captures(struct bh_beam *beam, json_t *functions);

char *bh_function_key(struct bh_bytes name, unsigned arity);
char *bh_frame_key(bool is_in_receive, unsigned line, uint64_t slot_count);
#define BH_CAPTURES_KEY "captures"
