// Bytes that make no sense end every walk and every parser, within their bounds.
#include "analysis/process/detail.h"
#include "beam/records.h"
#include "erts/node.h"
#include "erts/vm.h"
#include "graph/flat.h"
#include "os/unit.h"
#include "tests/fuzz/shared/walks.h"

#define HEAP_WORDS 96
#define HEAPS 3000

static void random_heaps(void **state)
{
	(void)state;
	unsigned finite = 0;
	for (uint64_t seed = 0; seed < HEAPS; seed++) {
		struct fake fake;
		fake_init(&fake, BH_OLDEST_RELEASE + seed % 6, seed << 20);
		struct bh_vm *vm =
			bh_vm_create(&(struct bh_profile){BH_OLDEST_RELEASE + seed % 6},
				     &(struct bh_roots){.process_limit = 1024, .port_limit = 1024},
				     &fake.memory);
		fake.process.node = &vm->node;
		while (fake.heap.count < HEAP_WORDS)
			BH_PUSH(fake.heap, random_word(&fake, HEAP_WORDS));
		for (int i = 0; i < 6; i++)
			BH_PUSH(fake.process.arguments, random_word(&fake, HEAP_WORDS));
		BH_PUSH(fake.process.messages, (struct bh_message){random_word(&fake, HEAP_WORDS),
								   random_word(&fake, HEAP_WORDS)});
		fake_seal(&fake);
		struct bh_marks marks;
		bh_marks_init(&marks, &fake.process);
		assert_true(marks.roots.words + marks.mailbox.words <= HEAP_WORDS);
		bh_marks_deinit(&marks);
		finite += use_every_walk(&fake.process);
		fake_deinit(&fake);
		bh_vm_destroy(vm);
	}
	assert_in_range(finite, HEAPS / 10, HEAPS - HEAPS / 100);
}

static void a_ring_is_an_error(void **state)
{
	(void)state;
	struct fake fake;
	fake_init(&fake, 27, 0);
	BH_PUSH(fake.process.arguments, fake_cons(&fake, BH_NIL_TERM, bh_make_cons(FAKE_HEAP)));
	fake_seal(&fake);
	struct bh_marks marks;
	struct bh_detail detail;
	bh_marks_init(&marks, &fake.process);
	struct bh_error *error = bh_detail_init(&detail, &marks, &(struct bh_view){.depth = 8});
	assert_true(error && strstr(error->message, "ring"));
	assert_false(use_every_walk(&fake.process));
	bh_error_destroy(error);
	bh_detail_deinit(&detail);
	bh_marks_deinit(&marks);
	fake_deinit(&fake);
}

// The cell is first met as a box, which it is not, and which has an end.
static void a_ring_behind_a_wrong_tag(void **state)
{
	(void)state;
	struct fake fake;
	fake_init(&fake, 27, 0);
	bh_term ring = fake_cons(&fake, BH_NIL_TERM, bh_make_cons(FAKE_HEAP));
	BH_PUSH(fake.process.arguments, fake_cons(&fake, bh_make_boxed(FAKE_HEAP), ring));
	fake_seal(&fake);
	struct bh_marks marks;
	bh_marks_init(&marks, &fake.process);
	struct bh_error *error = bh_flat_size(&marks, &(double){0});
	assert_true(error && strstr(error->message, "ring"));
	bh_error_destroy(error);
	bh_marks_deinit(&marks);
	fake_deinit(&fake);
}

// Its signature is 0, like that of a holder which has seen no term yet.
static void a_map_without_its_keys(void **state)
{
	(void)state;
	struct fake fake;
	fake_init(&fake, 25, 0);
	const uint64_t words[] = {0x13c, 0, 0};
	for (size_t i = 0; i < BH_COUNT(words); i++)
		BH_PUSH(fake.heap, words[i]);
	BH_PUSH(fake.process.arguments, bh_make_boxed(FAKE_HEAP));
	fake_seal(&fake);
	struct bh_marks marks;
	struct bh_detail detail;
	bh_marks_init(&marks, &fake.process);
	assert_null(bh_detail_init(&detail, &marks, &(struct bh_view){.depth = 8}));
	assert_int_equal(detail.shapes.count, 1);
	assert_int_equal(detail.shapes.at->shallow_bytes, sizeof(words));
	bh_detail_deinit(&detail);
	bh_marks_deinit(&marks);
	fake_deinit(&fake);
}

// The debug information of `-record(r, {f}).`, in a .beam file
static const char beam[] = "FOR1\0\0\0\0BEAM"
			   "Dbgi\0\0\0\x6f\x83"
			   "h\3w\rdebug_info_v1w\021erl_abstract_codeh\2l\0\0\0\1"
			   "h\4w\tattributea\1w\6recordh\2w\1rl\0\0\0\1"
			   "h\3w\014record_fielda\1h\3w\4atoma\1w\1fjjj";

static json_t *records_of(const char *bytes)
{
	struct bh_forms forms;
	bh_forms_init(&forms, (struct bh_bytes){bytes, sizeof(beam) - 1});
	json_t *records = bh_beam_records(&forms);
	bh_forms_deinit(&forms);
	return records;
}

static void beam_files(void **state)
{
	(void)state;
	struct bh_bytes whole = {beam, sizeof(beam) - 1};
	json_t *records = records_of(beam);
	assert_string_equal(json_string_value(json_array_get(json_object_get(records, "r"), 0)),
			    "f");
	json_decref(records);
	for (size_t at = 0; at < whole.size; at++) {
		for (int byte = 0; byte < 256; byte++) {
			BH_AUTO_FREE char *copy = memcpy(bh_alloc(whole.size, 1), beam, whole.size);
			copy[at] = (char)byte;
			json_decref(records_of(copy));
		}
	}
}

static void units(void **state)
{
	(void)state;
	const uint64_t records[] = {64, 24, 1, 2, 3, 72, 8, 9, 80, 16, 3, 4};
	struct bh_unit unit;
	assert_null(bh_unit_init(&unit, (const char *)records, sizeof(records)));
	assert_int_equal(bh_peek(&unit.memory, 72), 2); // a record inside another gives way
	assert_int_equal(bh_peek(&unit.memory, 88), 4);
	assert_int_equal(bh_peek(&unit.memory, 96), 0);
	bh_unit_deinit(&unit);
	for (size_t words = 9; words < BH_COUNT(records); words++) {
		struct bh_error *error =
			bh_unit_init(&unit, (const char *)records, words * BH_WORD);
		assert_non_null(error);
		bh_error_destroy(error);
		bh_unit_deinit(&unit);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(random_heaps),
		cmocka_unit_test(a_ring_is_an_error),
		cmocka_unit_test(a_map_without_its_keys),
		cmocka_unit_test(a_ring_behind_a_wrong_tag),
		cmocka_unit_test(beam_files),
		cmocka_unit_test(units),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
