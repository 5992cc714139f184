#include "graph/likeness.h"

#include "graph/hashes.h"

#define SMALLEST_TERM 96 // bytes; smaller ones are often equal by chance

struct comparison {
	struct bh_likeness *likeness;
	struct bh_hashes hashes;
	struct bh_map equal_bytes; // under each term that is not finished yet, and under BH_NONE
	uint32_t mailbox;
	const struct bh_holders *holders;
};

static bool is_in_mailbox(const struct comparison *comparison, uint32_t holder)
{
	while (holder > comparison->mailbox)
		holder = comparison->holders->all.at[holder].parent;
	return holder == comparison->mailbox;
}

static void observe(void *context, bh_term term, bh_term dominator, uint32_t holder,
		    uint64_t retained_bytes)
{
	struct comparison *comparison = context;
	struct bh_likeness *likeness = comparison->likeness;
	uint64_t hash = bh_hashes_add(&comparison->hashes, term);
	// What a slice was cut from counts with the slice.
	if (!hash || retained_bytes < SMALLEST_TERM || is_in_mailbox(comparison, holder) ||
	    bh_is_binary(bh_open(comparison->hashes.process, dominator).kind))
		return;
	bool is_equal = bh_map_get(&likeness->hashes, hash) >= likeness->process_count;
	if (is_equal && (likeness->process_count || bh_map_has_room(&likeness->hashes)))
		*bh_map_at(&likeness->hashes, hash) = likeness->process_count + 1;
	uint64_t bytes = is_equal ? retained_bytes : bh_map_get(&comparison->equal_bytes, term);
	if (bytes && likeness->process_count)
		*bh_map_at(&comparison->equal_bytes, dominator) += bytes;
}

uint64_t bh_likeness_add(struct bh_likeness *likeness, struct bh_marks *marks)
{
	struct bh_graph graph;
	bh_graph_init(&graph, marks, (struct bh_style){0});
	struct comparison comparison = {
		.likeness = likeness, .mailbox = graph.mailbox, .holders = &graph.holders};
	bh_hashes_init(&comparison.hashes, marks);
	bh_graph_walk(&graph, observe, &comparison);
	uint64_t bytes = bh_map_get(&comparison.equal_bytes, BH_NONE);
	likeness->process_count++;
	bh_hashes_deinit(&comparison.hashes);
	bh_map_deinit(&comparison.equal_bytes);
	bh_graph_deinit(&graph);
	return bytes;
}

void bh_likeness_deinit(struct bh_likeness *likeness)
{
	bh_map_deinit(&likeness->hashes);
}
