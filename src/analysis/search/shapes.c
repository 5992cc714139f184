// Where the terms of one shape are, by the holders of the graph.
#include "analysis/process/detail.h"
#include "analysis/process/labels.h"
#include "analysis/search/places.h"
#include "term/print.h"

#define SAMPLE_WIDTH 160

struct tally {
	uint32_t holder;
	bh_term first;
	uint64_t count, retained_bytes;
	uint64_t like_count; // of the terms there that are of the same kind
};

struct watch {
	struct bh_process *process;
	const struct bh_needle *needle;
	BH_VEC(struct tally) tallies;
	struct bh_map index;
};

static void observe(void *context, bh_term term, bh_term dominator, uint32_t holder,
		    uint64_t retained_bytes)
{
	(void)dominator;
	struct watch *watch = context;
	struct bh_object object = bh_open(watch->process, term);
	if (!bh_is_needle(watch->process, watch->needle, &object))
		return;
	struct tally *tally = BH_INDEXED(watch->tallies, &watch->index, holder + 1,
					 (struct tally){.holder = holder, .first = term});
	tally->count++;
	tally->retained_bytes += retained_bytes;
}

// The walk also meets what a program does not see, such as a map's tuple of keys or the handle
// under a slice. The buckets leave those out.
static void count_visible(struct watch *watch, const struct bh_holders *holders)
{
	BH_EACH(bucket, holders->buckets) {
		uint64_t number = bucket->count ? bh_map_get(&watch->index, bucket->holder + 1) : 0;
		struct tally *tally = number ? &watch->tallies.at[number - 1] : NULL;
		if (tally && !strcmp(bh_kind_name(bh_open(watch->process, bucket->sample).kind),
				     bh_kind_name(bh_open(watch->process, tally->first).kind)))
			tally->like_count += bucket->count;
	}
}

// In a tree, terms of one holder lie inside each other, and their sizes must not add up.
static struct bh_match_row make_row(struct bh_labels *labels, const struct tally *tally)
{
	const struct bh_holders *holders = &labels->graph->holders;
	struct bh_process *process = holders->process;
	struct bh_object first = bh_open(process, tally->first);
	struct bh_match_row row = {.owner = process->owner,
				   .count = bh_min(tally->count, tally->like_count),
				   .retained_bytes =
					   bh_min(tally->retained_bytes,
						  holders->all.at[tally->holder].retained_bytes),
				   .is_exact = true};
	bh_text text = {0};
	if (holders->style.names_variables)
		bh_put_label(&text, labels, tally->holder);
	else
		bh_put_path(&text, holders, tally->holder);
	row.path = bh_text_take(&text);
	bh_put_shape(&text, process, holders->style, &first);
	row.shape = bh_text_take(&text);
	if (holders->style.show_data) {
		bh_print_preview(&text, process, holders->style, tally->first, SAMPLE_WIDTH);
		row.sample = bh_text_take(&text);
	}
	return row;
}

struct bh_error *bh_find_shape(struct bh_process *process, const struct bh_needle *needle,
			       struct bh_style style, bh_match_rows *rows)
{
	struct watch watch = {.process = process, .needle = needle};
	struct bh_marks marks;
	struct bh_graph graph;
	bh_marks_init(&marks, process);
	bh_graph_init(&graph, &marks, style);
	bh_graph_walk(&graph, observe, &watch);
	struct bh_error *error = bh_check_walk(&graph);
	count_visible(&watch, &graph.holders);
	if (!error && watch.tallies.count) {
		struct bh_labels labels;
		bh_labels_init(&labels, &graph);
		BH_EACH(tally, watch.tallies) {
			if (tally->like_count)
				BH_PUSH(*rows, make_row(&labels, tally));
		}
		bh_labels_deinit(&labels);
	}
	bh_graph_deinit(&graph);
	bh_marks_deinit(&marks);
	free(watch.tallies.at);
	bh_map_deinit(&watch.index);
	return error;
}
