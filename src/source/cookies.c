#include "source/cookies.h"

#include "model/object.h"

#define LARGEST_TABLE BH_MIB // ten thousand nodes; a larger one is an application's

static struct bh_error *add_cookies(void *context, struct bh_process *part, unsigned worker)
{
	(void)worker;
	struct bh_source *source = context;
	pthread_mutex_lock(&source->lock);
	BH_EACH(row, part->rows) {
		bh_term cookie = bh_element(part, row->term, 2, 1);
		if (bh_is_atom(cookie) && !bh_is_cookie(part->node, cookie))
			BH_PUSH(part->node->cookies, cookie);
	}
	pthread_mutex_unlock(&source->lock);
	return NULL;
}

// `auth` keeps them in a table of {Node, Cookie}.
struct bh_error *bh_source_find_cookies(struct bh_source *source)
{
	struct bh_stores *stores = source->stores;
	for (struct bh_owner owner = {BH_OF_TABLE}; owner.id < stores->tables.count; owner.id++) {
		const struct bh_ets *table = &stores->tables.at[owner.id];
		if (table->memory_bytes <= LARGEST_TABLE && !table->is_named &&
		    bh_atom_is(source->node, table->name, "cookies"))
			BH_TRY(stores->operations->sweep(stores, &(bh_owners){&owner, 1, 1},
							 add_cookies, source));
	}
	return NULL;
}

struct bh_error *bh_source_seek_cookies(struct bh_source *source)
{
	// A crash dump has no rows, and these two kinds of snapshot list the cookies.
	if (source->crash || source->facts.is_one_process || source->facts.is_redacted ||
	    !bh_is_distributed(source->node))
		return NULL;
	// Opening the stores of a live node would freeze all of it.
	bool freezes = source->options.freeze;
	source->options.freeze = false;
	struct bh_error *error = bh_source_open_stores(source, false);
	source->options.freeze = freezes;
	return error ? error : bh_source_find_cookies(source);
}
