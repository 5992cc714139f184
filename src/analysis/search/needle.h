// What `find` looks for.
#pragma once

#include "term/match.h"

struct bh_needle {
	struct bh_pattern pattern; // of the terms themselves, if `has_pattern`
	bool has_pattern;
	struct bh_bytes text; // that a binary or a string contains; or NULL
	bool is_shape;
	const char *name; // of a shape that is no pattern, such as "binary" or a closure's
};

// A bare word is both an atom and a text. These borrow their argument.
struct bh_error *bh_needle_init(struct bh_needle *needle, const char *what);
struct bh_error *bh_needle_init_shape(struct bh_needle *needle, const char *shape);
void bh_needle_deinit(struct bh_needle *needle);

// Whether it is that term, or has that shape. The text is not looked for.
bool bh_is_needle(struct bh_process *process, const struct bh_needle *needle,
		  const struct bh_object *object);
// How often it is in an encoded message. BH_UNKNOWN for a needle that cannot be told there.
uint64_t bh_count_encoded(const struct bh_needle *needle, struct bh_bytes message);
