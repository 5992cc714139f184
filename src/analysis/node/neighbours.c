#include "analysis/node/neighbours.h"

#define MOST_NEIGHBOURS 32

struct search {
	struct bh_source *source;
	struct bh_style style;
	bh_process_rows *found;
	struct bh_map wanted;
};

static const struct bh_process_row *find_row(void *context, bh_term pid)
{
	bh_process_rows *neighbours = context;
	BH_EACH(row, *neighbours) {
		if (row->vitals.pid == pid)
			return row;
	}
	return NULL;
}

struct bh_directory bh_directory_of_neighbours(bh_process_rows *neighbours)
{
	return (struct bh_directory){.find = find_row, .context = neighbours};
}

static void want(struct search *search, bh_term pid)
{
	if (pid && search->wanted.count < MOST_NEIGHBOURS)
		*bh_map_at(&search->wanted, pid) = true;
}

static bool is_wanted(void *context, struct bh_listing listing)
{
	const struct search *search = context;
	return bh_map_get(&search->wanted, listing.pid);
}

static struct bh_error *add_row(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	struct search *search = context;
	BH_PUSH(*search->found, (struct bh_process_row){0});
	bh_process_row_init(&BH_LAST(*search->found), process, NULL, search->style);
	return NULL;
}

static void look_up(struct search *search)
{
	bh_listings listings = {.keeps = is_wanted, .context = search};
	bh_error_destroy(bh_source_list(search->source, &listings));
	BH_EACH(listing, listings)
		bh_error_destroy(bh_source_peek(search->source, *listing, add_row, search));
	free(listings.at);
	bh_map_deinit(&search->wanted);
	search->wanted = (struct bh_map){0};
}

void bh_find_neighbours(bh_process_rows *neighbours, struct bh_source *source,
			struct bh_style style, struct bh_process_row *row)
{
	struct search search = {.source = source, .style = style, .found = neighbours};
	if (!bh_source_has(source, BH_HAS_NODE))
		return;
	want(&search, row->vitals.parent);
	want(&search, row->vitals.group_leader);
	want(&search, row->callee);
	for (size_t i = 0; row->detail && i < row->detail->mailbox.count; i++) {
		for (size_t k = 0; k < BH_NAMED_SENDERS; k++)
			want(&search, row->detail->mailbox.at[i].sender_pids[k]);
	}
	look_up(&search);
	bool by_ancestors = !bh_source_has(source, BH_HAS_HEAPS);
	const struct bh_process_row *above =
		find_row(neighbours, by_ancestors ? row->vitals.parent : row->vitals.group_leader);
	for (int left = BH_MOST_GENERATIONS; by_ancestors && above && !above->is_master && left;
	     left--) {
		bh_term pid = above->vitals.parent;
		want(&search, pid);
		look_up(&search);
		above = find_row(neighbours, pid);
	}
	if (above && !row->is_master)
		row->application = above->application;
}

void bh_neighbours_deinit(bh_process_rows *neighbours)
{
	BH_EACH(row, *neighbours)
		bh_process_row_deinit(row);
	free(neighbours->at);
}
