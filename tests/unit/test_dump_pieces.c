// A heap that several threads parse comes out word for word as one thread builds it.
#include "fake.h"
#include "source/crash_dump/heap.h"

#define HEAP_BYTES (3 * BH_MIB)
#define SEEDS 6

// Each is what follows a line's address. "H" stands for a pointer, mostly to the next line.
static const char *const objects[] = {
	"lI1|H",
	"lH|H",
	"t3:H,A2:ok,H",
	"t2:P<0.9.0>,P<7.9.0>", // the second has a box of its own
	"Mf1:H:H",
	"Mh21:2:H,H",
	"F1A:3.33333333333333314830e-01",
	"B16#FFFFFFFFFFFFFFFFFF",
	"Yh3:YWJj",
	"Yc7F00:0:100",
	"Ys7F00:8:10",
	"E6:g2gBaAA=", // a tuple in a tuple
	"E3:g2EB",     // a small integer
	"R1",
	"t1:A9:\n10:t1:N\n", // an atom that looks like a line
	"t2:A1:\n,H",
	"t1:A1:\njunk",
	"t5:N",
	"?",
};

static void add_line(struct fake *fake, bh_text *text, uint64_t number, const char *object)
{
	bh_text_printf(text, "%lX:", number * 16);
	for (const char *at = object; *at; at++) {
		bh_text_append(text, at, 1);
		if (*at == 'H')
			bh_text_printf(text, "%lX",
				       16 * (fake_random(fake, 8) ? number + 1
								  : 1 + fake_random(fake, number)));
	}
	bh_text_add(text, fake_random(fake, 50) ? "\n" : "\r\n");
}

static void write_heap(struct fake *fake, bh_text *text, size_t first_kind)
{
	for (uint64_t number = 1; text->count < HEAP_BYTES; number++) {
		size_t kind = first_kind + fake_random(fake, BH_COUNT(objects) - first_kind);
		add_line(fake, text, number, objects[kind]);
		if (number % 60000)
			continue;
		bh_text_add(text, "8:t40000:N"); // longer than two pieces
		for (int i = 1; i < 0x40000; i++)
			bh_text_add(text, ",N");
		bh_text_add(text, "\n");
	}
}

static void builds_the_same_heap(void **state)
{
	struct fake *fake = *state;
	for (unsigned seed = 0; seed < SEEDS; seed++) {
		struct bh_dump dump = {.node = fake->node, .is_base64 = true};
		bh_symbols_init(&dump.symbols);
		dump.unreadable = bh_intern_atom(&dump.symbols, NULL, bh_bytes_of("$unreadable"));
		BH_AUTO_TEXT bh_text text = {0};
		write_heap(fake, &text, seed % 2 ? BH_COUNT(objects) - 5 : 0);
		struct bh_text_cursor cursor = {text.at, text.at + text.count};
		struct bh_dump_builder *one = bh_dump_builder_create(&dump);
		struct bh_dump_builder *many = bh_dump_builder_create(&dump);
		bh_build_objects(one, cursor, 1);
		uint64_t skipped = dump.skipped_count;
		bh_build_objects(many, cursor, 2 + seed);
		assert_true(one->objects.count > 100000 && skipped);
		assert_int_equal(dump.skipped_count, 2 * skipped);
		assert_int_equal(many->terms.words.count, one->terms.words.count);
		assert_int_equal(many->objects.count, one->objects.count);
		assert_int_equal(many->roots.count, one->roots.count);
		assert_false(memcmp(many->terms.words.at, one->terms.words.at,
				    one->terms.words.count * BH_WORD));
		assert_false(memcmp(many->objects.at, one->objects.at,
				    one->objects.count * sizeof(*one->objects.at)));
		assert_int_equal(many->tally.handle_bytes, one->tally.handle_bytes);
		bh_dump_builder_destroy(one);
		bh_dump_builder_destroy(many);
		bh_symbols_deinit(&dump.symbols);
	}
}

int main(void)
{
	struct fake fake;
	fake_init(&fake, 29, 1);
	const struct CMUnitTest tests[] = {cmocka_unit_test_prestate(builds_the_same_heap, &fake)};
	int failures = cmocka_run_group_tests(tests, NULL, NULL);
	fake_deinit(&fake);
	return failures;
}
