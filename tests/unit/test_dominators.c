// The walk against the definition: A dominates B if B is unreachable without A.
#include "fake.h"
#include "graph/graph.h"

#define MOST_TERMS 60
#define GRAPHS 3000
#define NOBODY MOST_TERMS

struct case_ {
	struct fake fake;
	size_t count;
	bh_term terms[MOST_TERMS];
	uint64_t reachable;
	uint64_t dominated[MOST_TERMS]; // a bit for each term, its own included
	uint64_t seen;
};

static size_t index_of(const struct case_ *test, bh_term term)
{
	size_t index = 0;
	while (index < test->count && test->terms[index] != term)
		index++;
	return index < test->count ? index : NOBODY;
}

static uint64_t bit(size_t index)
{
	return (uint64_t)1 << index;
}

static bh_term pick(struct case_ *test, uint64_t reach)
{
	if (!test->count || !fake_random(&test->fake, 5))
		return bh_make_atom(fake_random(&test->fake, 2));
	return test->terms[test->count - 1 - fake_random(&test->fake, bh_min(reach, test->count))];
}

static void build(struct case_ *test)
{
	struct fake *fake = &test->fake;
	size_t count = 2 + fake_random(fake, MOST_TERMS - 1);
	uint64_t reach = 1 + fake_random(fake, 20);
	for (; test->count < count; test->count++) {
		const bh_term parts[] = {pick(test, reach), pick(test, reach), pick(test, reach)};
		test->terms[test->count] = fake_random(fake, 3)
						   ? fake_tuple(fake, parts, fake_random(fake, 4))
						   : fake_cons(fake, parts[0], parts[1]);
	}
	for (uint64_t roots = 1 + fake_random(fake, 4); roots; roots--)
		BH_PUSH(fake->process.arguments, pick(test, 8));
	fake_seal(fake);
}

// Children are older than their parents, so one pass from the newest does it.
static uint64_t reachable_without(struct case_ *test, uint64_t removed)
{
	uint64_t reached = 0;
	BH_EACH(root, test->fake.process.arguments)
		reached |= bit(index_of(test, *root));
	for (size_t i = test->count; i--;) {
		struct bh_object object = bh_open(&test->fake.process, test->terms[i]);
		for (size_t k = 0; reached & ~removed & bit(i) && k < object.child_count; k++)
			reached |= bit(index_of(test, object.children[k]));
	}
	return reached & ~removed & ~bit(NOBODY);
}

static uint64_t bytes_of(struct case_ *test, uint64_t set)
{
	uint64_t bytes = 0;
	for (size_t i = 0; i < test->count; i++)
		bytes += set & bit(i)
				 ? bh_open(&test->fake.process, test->terms[i]).size_words * BH_WORD
				 : 0;
	return bytes;
}

static size_t immediate_dominator(const struct case_ *test, size_t index)
{
	size_t above = index + 1;
	while (above < test->count && !(test->dominated[above] & bit(index)))
		above++;
	return above < test->count ? above : NOBODY;
}

// A cell whose only referrer is the tail of another is part of that one's run.
static bool continues_run(struct case_ *test, size_t index)
{
	size_t referrers = 0;
	bool is_tail = false;
	BH_EACH(root, test->fake.process.arguments)
		referrers += *root == test->terms[index];
	for (size_t i = 0; i < test->count; i++) {
		struct bh_object object = bh_open(&test->fake.process, test->terms[i]);
		for (size_t k = 0; test->reachable & bit(i) && k < object.child_count; k++) {
			referrers += object.children[k] == test->terms[index];
			is_tail |= object.children[k] == test->terms[index] &&
				   object.kind == BH_CONS && k == 1;
		}
	}
	return bh_is_cons(test->terms[index]) && referrers == 1 && is_tail;
}

static void check_term(void *context, bh_term term, bh_term dominator, uint32_t holder,
		       uint64_t retained_bytes)
{
	(void)holder;
	struct case_ *test = context;
	size_t index = index_of(test, term);
	size_t expected = immediate_dominator(test, index);
	while (expected != NOBODY && continues_run(test, expected))
		expected = immediate_dominator(test, expected);
	assert_int_equal(index_of(test, dominator), expected);
	assert_int_equal(retained_bytes, bytes_of(test, test->dominated[index]));
	assert_false(test->seen & bit(index));
	test->seen |= bit(index);
}

static void check_shapes(struct case_ *test, const struct bh_holders *holders)
{
	BH_EACH(shape, holders->shapes) {
		uint64_t retained = 0;
		for (size_t i = 0; i < test->count; i++) {
			BH_AUTO_TEXT bh_text name = {0};
			struct bh_object object = bh_open(&test->fake.process, test->terms[i]);
			bh_put_shape(&name, &test->fake.process, holders->style, &object);
			retained |=
				strcmp(bh_text_string(&name), shape->name) ? 0 : test->dominated[i];
		}
		assert_int_equal(shape->retained_bytes, bytes_of(test, retained));
	}
}

// What an argument's holder retains is what only that argument reaches.
static void check_roots(struct case_ *test, struct bh_graph *graph)
{
	BH_EACH(root, test->fake.process.arguments) {
		BH_AUTO_FREE char *step =
			bh_format(".%d", (int)(root - test->fake.process.arguments.at) + 1);
		uint32_t holder = bh_holder_child(&graph->holders, graph->arguments, step);
		bh_term term = *root;
		*root = BH_NIL_TERM;
		uint64_t freed = test->reachable & ~reachable_without(test, 0);
		*root = term;
		assert_int_equal(graph->holders.all.at[holder].retained_bytes,
				 bytes_of(test, freed));
	}
}

static void random_graphs_match_the_definition(void **state)
{
	(void)state;
	for (uint64_t seed = 0; seed < GRAPHS; seed++) {
		struct case_ test = {0};
		fake_init(&test.fake, 24, seed << 20);
		build(&test);
		test.reachable = reachable_without(&test, 0);
		for (size_t i = 0; i < test.count; i++)
			test.dominated[i] = test.reachable & ~reachable_without(&test, bit(i));
		struct bh_marks marks;
		struct bh_graph graph;
		bh_marks_init(&marks, &test.fake.process);
		bh_graph_init(&graph, &marks, (struct bh_style){0});
		bh_graph_walk(&graph, check_term, &test);
		for (size_t i = 0; i < test.count; i++)
			assert_int_equal(!(test.seen & bit(i)),
					 !(test.reachable & bit(i)) || continues_run(&test, i));
		assert_int_equal(marks.roots.words * BH_WORD, bytes_of(&test, test.reachable));
		assert_int_equal(graph.holders.all.at[BH_TOP_HOLDER].retained_bytes,
				 marks.roots.words * BH_WORD);
		check_shapes(&test, &graph.holders);
		check_roots(&test, &graph);
		bh_graph_deinit(&graph);
		bh_marks_deinit(&marks);
		fake_deinit(&test.fake);
	}
}

static void more_referrers_than_a_count_holds(void **state)
{
	(void)state;
	struct fake fake;
	fake_init(&fake, 27, 0);
	bh_term shared = fake_tuple(&fake, (bh_term[]){BH_NIL_TERM}, 1);
	bh_term list = BH_NIL_TERM;
	for (int i = 0; i < 1000; i++)
		list = fake_cons(&fake, shared, list);
	BH_PUSH(fake.process.arguments, list);
	fake_seal(&fake);
	struct bh_marks marks;
	struct bh_graph graph;
	bh_marks_init(&marks, &fake.process);
	bh_graph_init(&graph, &marks, (struct bh_style){0});
	bh_graph_walk(&graph, NULL, NULL);
	assert_int_equal(bh_marks_referrers(&marks, 0), 1000);
	assert_int_equal(graph.holders.all.at[graph.arguments].retained_bytes, 1001 * 16);
	bh_graph_deinit(&graph);
	bh_marks_deinit(&marks);
	fake_deinit(&fake);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_graphs_match_the_definition),
		cmocka_unit_test(more_referrers_than_a_count_holds),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
