#include "source/cookies.h"

#include "erts/servers.h"
#include "term/object.h"

#define LARGEST_TABLE BH_MIB // ten thousand nodes; a larger one is an application's

struct search {
	struct bh_source *source;
	uint64_t row_count;
};

static struct bh_error *add_peers(void *context, struct bh_process *part, unsigned worker)
{
	(void)worker;
	struct search *search = context;
	pthread_mutex_lock(&search->source->lock);
	BH_EACH(row, part->rows) {
		bh_term cookie = bh_element(part, row->term, 2, 1);
		if (bh_is_atom(cookie) && !bh_is_cookie(part->node, cookie))
			BH_PUSH(part->node->cookies, cookie);
	}
	search->row_count += part->rows.count;
	pthread_mutex_unlock(&search->source->lock);
	return NULL;
}

// `auth` keeps them in a table of {Node, Cookie}. False unless every row of that was read.
static bool read_peers(struct bh_source *source)
{
	struct bh_stores *stores = source->stores;
	bool is_found = false;
	for (struct bh_owner owner = {.kind = BH_OF_TABLE}; owner.id < stores->tables.count;
	     owner.id++) {
		const struct bh_ets *table = &stores->tables.at[owner.id];
		if (table->memory_bytes > LARGEST_TABLE || table->is_named ||
		    !bh_atom_is(source->node, table->name, "cookies"))
			continue;
		struct search search = {.source = source};
		bh_error_destroy(bh_source_visit(source, &(bh_owners){.at = &owner, .count = 1},
						 add_peers, &search));
		if (search.row_count < table->row_count)
			return false;
		is_found = true;
	}
	return is_found;
}

// The stores are closed again, since the command may need them with their blocks, or frozen.
static bool find_peers(struct bh_source *source)
{
	bool freezes = source->options.freeze;
	source->options.freeze = false;
	struct bh_error *error = bh_source_open_stores(source, false);
	source->options.freeze = freezes;
	bool is_found = !error && read_peers(source);
	bh_error_destroy(error);
	bh_source_close_stores(source);
	return is_found;
}

static struct bh_error *add_own(void *context, struct bh_process *auth, unsigned worker)
{
	(void)context, (void)worker;
	bh_note_cookie(auth);
	return NULL;
}

static bool is_auth(void *source, struct bh_listing listing)
{
	return bh_atom_is(((struct bh_source *)source)->node, listing.name, "auth");
}

// Most sources have a quicker way to it, and have taken that as they opened.
// Returns whether it has come across `auth`.
static bool find_own(struct bh_source *source)
{
	bh_listings listings = {.keeps = is_auth, .context = source};
	if (!source->node->cookies.count)
		bh_error_destroy(bh_source_list(source, &listings));
	BH_EACH(listing, listings)
		bh_error_destroy(bh_source_peek(source, *listing, add_own, NULL));
	free(listings.at);
	return listings.count;
}

void bh_source_find_cookies(struct bh_source *source)
{
	struct bh_node *node = source->node;
	bool is_distributed = bh_is_distributed(node);
	if (source->facts.is_redacted || (!is_distributed && !source->crash))
		return;
	// A snapshot of one process lists those that were found when it was taken.
	bool is_whole = !source->is_one_process;
	bool has_auth = is_whole && find_own(source);
	// A dump may have lost the name of its node.
	if (!is_distributed && !(has_auth && source->has_losses))
		return;
	node->has_unknown_cookies |= !node->cookies.count;
	node->has_unknown_cookies |= is_whole && !find_peers(source);
	if (node->has_unknown_cookies && !source->options.shows_data)
		bh_source_warn(
			source,
			"not all of the node's cookies could be found, and any atom may be one. So "
			"the atoms in its data are hidden as '$atom'; --show-data shows them");
}
