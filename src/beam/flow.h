// Follows values through the bytecode of one function and of the funs and comprehensions in it, to
// find the origin of each slot wherever a process can stand, and of each value that a fun captures.
#pragma once

#include "beam/origins.h"

enum bh_stop_kind {
	BH_IN_CALL,
	BH_IN_RECEIVE,
	BH_IN_LAST_CALL, // of what may be built in, for which the VM may keep the frame
	BH_AT_CAPTURE,   // its slots are what `function` captures
};

struct bh_stop {
	enum bh_stop_kind kind;
	const struct bh_function *function;
	uint32_t line;         // as the VM reports it
	bh_origin place;       // the call or the fun, or BH_RECEIVED
	uint32_t first, count; // among `slots`
};

struct bh_stops {
	BH_VEC(struct bh_stop) all;
	bh_ids slots; // their origins
};

// Gives no stops if the code is too large or makes no sense.
void bh_stops_init(struct bh_stops *stops, const struct bh_bytecode *code,
		   const struct bh_function *function, struct bh_origins *origins);
void bh_stops_deinit(struct bh_stops *stops);
