// From a path to the terms at its end.
#pragma once

#include "analysis/path/hop.h"
#include "analysis/path/path.h"

// The way to one term.
struct bh_trail {
	const char *root;
	struct bh_hop hops[BH_MOST_STEPS + 2];
	size_t count;
};

static inline const struct bh_hop *bh_trail_end(const struct bh_trail *trail)
{
	return &trail->hops[trail->count - 1];
}

// A message that is still encoded is visited too, and has no term. False ends the walk.
typedef bool bh_trail_visitor(void *context, const struct bh_trail *trail);

// A path that leads nowhere is an error, which names the last step that exists and what is there.
// Without a path, it visits a server's state, or else every root.
struct bh_error *bh_follow_path(struct bh_process *process, struct bh_style style,
				const struct bh_path *path, bh_trail_visitor *visit, void *context);
// The same, appending the terms. An encoded message is then an error.
struct bh_error *bh_terms_at_path(struct bh_process *process, struct bh_style style,
				  const struct bh_path *path, bh_words *terms);
