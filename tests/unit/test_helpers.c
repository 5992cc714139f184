// The walk with helpers against the walk in order, on heaps with every kind of wide term.
#include "base/parallel.h"
#include "fake.h"
#include "graph/graph.h"
#include "term/builder.h"

#define HEAPS 60
#define FEW 4 // parts that make a term wide here
#define MOST_KEPT 4096

struct maker {
	struct fake fake;
	bh_words made;    // the terms so far, to be shared
	uint64_t sharing; // one term in so many is an earlier one
};

static uint64_t below(struct maker *maker, uint64_t limit)
{
	return fake_random(&maker->fake, limit);
}

static bh_term keep(struct maker *maker, bh_term term)
{
	BH_PUSH(maker->made, term);
	return term;
}

// An earlier term is a close neighbour as often as not, so that some are shared within one run.
static bh_term earlier(struct maker *maker)
{
	size_t reach = bh_min(maker->made.count, below(maker, 2) ? 4 : MOST_KEPT);
	return reach ? maker->made.at[maker->made.count - 1 - below(maker, reach)] : BH_NIL_TERM;
}

// NOLINTBEGIN(misc-no-recursion)
static bh_term make_term(struct maker *maker, unsigned depth);

static bh_term make_branch(struct maker *maker, unsigned depth, uint64_t entries, bool is_head)
{
	bh_term children[16];
	size_t count = bh_min(entries, BH_COUNT(children));
	for (size_t i = 0; i < count; i++) {
		uint64_t share = (entries + i) / count;
		bh_term key = share > 1 ? BH_NONE : make_term(maker, 1);
		children[i] = share > 1 ? make_branch(maker, depth, share, false)
					: fake_cons(&maker->fake, key, make_term(maker, depth));
	}
	bh_term branch = bh_make_boxed(FAKE_HEAP + maker->fake.heap.count * BH_WORD);
	BH_PUSH(maker->fake.heap, bh_branch_header(&maker->fake.node.encoding,
						   is_head ? BH_HASH_MAP : BH_MAP_NODE, count));
	if (is_head)
		BH_PUSH(maker->fake.heap, entries);
	for (size_t i = 0; i < count; i++)
		BH_PUSH(maker->fake.heap, children[i]);
	return branch;
}

static bh_term make_container(struct maker *maker, unsigned depth, uint64_t count)
{
	uint64_t form = below(maker, 3);
	if (!form)
		return make_branch(maker, depth, count, true);
	bh_words elements = {0};
	while (elements.count < count) {
		bh_term element = make_term(maker, depth);
		BH_PUSH(elements, element);
	}
	bh_term term = form == 1 ? fake_tuple(&maker->fake, elements.at, count) : earlier(maker);
	for (size_t i = 0; form == 2 && i < count; i++) {
		term = fake_cons(&maker->fake, elements.at[i], term);
		if (!below(maker, 300))
			keep(maker, term);
	}
	free(elements.at);
	return term;
}

static bh_term make_term(struct maker *maker, unsigned depth)
{
	if (!below(maker, maker->sharing))
		return earlier(maker);
	if (!depth || !below(maker, 8))
		return bh_make_small(1);
	if (!below(maker, 400))
		return keep(maker, make_container(maker, depth - 1, 1 + below(maker, 100)));
	bh_term parts[3] = {bh_make_atom(below(maker, 2))};
	parts[1] = make_term(maker, depth - 1);
	parts[2] = make_term(maker, depth - 1);
	return keep(maker, fake_tuple(&maker->fake, parts, BH_COUNT(parts)));
}
// NOLINTEND(misc-no-recursion)

static void build(struct maker *maker)
{
	struct fake *fake = &maker->fake;
	maker->sharing = (uint64_t[]){2, 10, 1000}[below(maker, 3)];
	for (uint64_t roots = 1 + below(maker, 3); roots; roots--) {
		bh_term root = make_container(maker, 2, 1 + below(maker, 3000));
		BH_PUSH(fake->process.arguments, root);
	}
	for (uint64_t count = below(maker, 500); count; count--) {
		struct bh_message message = {.term = make_term(maker, 2)};
		BH_PUSH(fake->process.messages, message);
	}
	fake_seal(fake);
	free(maker->made.at);
}

static void walk(struct bh_graph *graph, struct bh_marks *marks, uint64_t wide_count, unsigned jobs)
{
	bh_allow_jobs(jobs);
	bh_graph_init(graph, marks, (struct bh_style){0});
	graph->wide_count = wide_count;
	bh_graph_walk(graph, NULL, NULL);
	assert_false(graph->has_ring);
}

// Both walks fill the same holders, so that each figure has its counterpart.
static void compare_with_order(struct bh_graph *graph)
{
	struct bh_holders *holders = &graph->holders;
	bh_words figures[2] = {0};
	for (size_t turn = 0; turn < 2; turn++) {
		BH_EACH(shape, holders->shapes) {
			const uint64_t own[] = {shape->count, shape->shallow_bytes,
						shape->retained_bytes, shape->rooted_bytes};
			for (size_t i = 0; i < BH_COUNT(own); i++)
				BH_PUSH(figures[turn], own[i]);
		}
		BH_EACH(holder, holders->all) {
			if (holder->is_group ||
			    (holder->parent == graph->arguments && !holder->sharer_count))
				BH_PUSH(figures[turn], holder->retained_bytes);
		}
		graph->wide_count = UINT64_MAX;
		bh_graph_walk(graph, NULL, NULL);
	}
	assert_int_equal(figures[0].count, figures[1].count);
	assert_memory_equal(figures[0].at, figures[1].at, figures[0].count * BH_WORD);
	free(figures[0].at);
	free(figures[1].at);
}

static void compare_exactly(const struct bh_holders *one, const struct bh_holders *other)
{
	assert_int_equal(one->buckets.count, other->buckets.count);
	for (size_t i = 1; i < one->buckets.count; i++) {
		assert_int_equal(one->buckets.at[i].holder, other->buckets.at[i].holder);
		assert_int_equal(one->buckets.at[i].sample, other->buckets.at[i].sample);
		assert_int_equal(one->buckets.at[i].count, other->buckets.at[i].count);
		assert_int_equal(one->buckets.at[i].shallow_bytes,
				 other->buckets.at[i].shallow_bytes);
	}
}

static void helpers_change_no_figure(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < HEAPS; seed++) {
		struct maker maker = {0};
		fake_init(&maker.fake, 27, seed << 32);
		build(&maker);
		struct bh_marks marks;
		struct bh_graph alone;
		struct bh_graph together;
		bh_marks_init(&marks, &maker.fake.process);
		assert_false(bh_has_faults(&marks));
		walk(&alone, &marks, FEW, 1);
		walk(&together, &marks, FEW, 8);
		compare_exactly(&alone.holders, &together.holders);
		compare_with_order(&together);
		bh_graph_deinit(&alone);
		bh_graph_deinit(&together);
		bh_marks_deinit(&marks);
		fake_deinit(&maker.fake);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(helpers_change_no_figure)};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
