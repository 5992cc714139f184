#include "graph/repeats.h"

#include "graph/hashes.h"

struct tally {
	uint64_t count, distinct_count, bytes, repeated_bytes;
	bool is_covered; // it is reported, or lies inside what is
};

struct finder {
	struct bh_process *process;
	struct bh_hashes hashes;
	struct bh_map seen;
	BH_VEC(struct tally) tallies; // for each holder: its terms, then the keys of its maps
};

static void observe(void *context, bh_term term, bh_term dominator, uint32_t holder,
		    uint64_t retained_bytes)
{
	struct finder *finder = context;
	uint64_t hash = bh_hashes_add(&finder->hashes, term);
	struct bh_object above = bh_open(finder->process, dominator);
	struct bh_object object = bh_open(finder->process, term);
	if (!hash || !dominator || above.kind == BH_HASH_MAP || above.kind == BH_MAP_NODE ||
	    (bh_is_binary(above.kind) && bh_is_binary(object.kind)))
		return;
	size_t index =
		2 * (size_t)holder + (above.kind == BH_FLAT_MAP && above.children[0] == term);
	while (finder->tallies.count <= (index | 1))
		BH_PUSH(finder->tallies, (struct tally){0});
	struct tally *tally = &finder->tallies.at[index];
	bool is_copy = (*bh_map_at(&finder->seen, bh_mix(hash, index)))++;
	tally->count++;
	tally->distinct_count += !is_copy;
	tally->bytes += retained_bytes;
	tally->repeated_bytes += is_copy ? retained_bytes : 0;
}

static void add_repeat(struct bh_graph *graph, size_t index, const struct tally *tally,
		       bh_repeats *repeats)
{
	bh_text path = {0};
	bh_text shape = {0};
	bh_put_path(&path, &graph->holders, (uint32_t)(index / 2));
	bh_text_add(&path, index % 2 ? "[keys]" : "");
	bh_text_add(&shape, index % 2 ? "the keys of " : "");
	bh_put_holder_shape(&shape, &graph->holders, (uint32_t)(index / 2));
	BH_PUSH(*repeats, (struct bh_repeat){.path = bh_text_take(&path),
					     .shape = bh_text_take(&shape),
					     .count = tally->count,
					     .distinct_count = tally->distinct_count,
					     .repeated_bytes = tally->repeated_bytes});
}

void bh_find_repeats(struct bh_marks *marks, struct bh_style style, bh_repeats *repeats)
{
	struct finder finder = {.process = marks->process};
	struct bh_graph graph;
	bh_hashes_init(&finder.hashes, marks);
	bh_graph_init(&graph, marks, style);
	bh_graph_walk(&graph, observe, &finder);
	// A holder comes after its parent, and the keys of a map after the map.
	for (size_t i = 2; i < finder.tallies.count && !graph.has_ring; i++) {
		struct tally *tally = &finder.tallies.at[i];
		size_t outer = i % 2 ? i - 1 : 2 * (size_t)graph.holders.all.at[i / 2].parent;
		tally->is_covered = finder.tallies.at[outer].is_covered;
		if (!tally->is_covered && tally->repeated_bytes &&
		    tally->repeated_bytes * 2 >= tally->bytes) {
			tally->is_covered = true;
			add_repeat(&graph, i, tally, repeats);
		}
	}
	bh_graph_deinit(&graph);
	bh_map_deinit(&finder.seen);
	bh_hashes_deinit(&finder.hashes);
	free(finder.tallies.at);
}

void bh_repeats_deinit(bh_repeats *repeats)
{
	BH_EACH(repeat, *repeats) {
		free(repeat->path);
		free(repeat->shape);
	}
	free(repeats->at);
	*repeats = (bh_repeats){0};
}
