#include "fake.h"
#include "redact/process.h"

// Text whose first byte makes it look like a pid.
static bool keeps_lookalike(bool is_damaged)
{
	struct fake fake;
	struct bh_key key;
	bh_term lookalike = bh_load("#hunter2", 0, BH_WORD);
	fake_init(&fake, 27, 1);
	bh_term other = is_damaged ? bh_make_boxed(2 * FAKE_HEAP) : BH_NIL_TERM;
	BH_PUSH(fake.process.arguments, fake_tuple(&fake, (bh_term[]){lookalike, other}, 2));
	fake_seal(&fake);
	assert_null(bh_key_init(&key));
	struct bh_symbol_table symbols = {&fake.node, &key, PTHREAD_MUTEX_INITIALIZER};
	struct bh_term_writer writer = {{&symbols}};
	bh_put_process(&writer, &fake.process, NULL);

	BH_AUTO_TEXT bh_text stored = {0};
	bh_put_number(&stored, lookalike);
	bool is_kept = memmem(writer.out.at, writer.out.count, stored.at, stored.count);
	bh_term_writer_deinit(&writer);
	bh_symbol_table_deinit(&symbols);
	fake_deinit(&fake);
	return is_kept;
}

static void a_damaged_heap_loses_its_pids(void **state)
{
	(void)state;
	assert_true(keeps_lookalike(false));
	assert_false(keeps_lookalike(true));
}

static void addresses_stay_apart_and_lose_their_order(void **state)
{
	(void)state;
	struct bh_key key;
	struct bh_map seen = {0};
	size_t rises = 0;
	bh_addr last = 0;
	assert_null(bh_key_init(&key));
	for (bh_addr address = FAKE_HEAP; address < FAKE_HEAP + 10000 * BH_WORD;
	     address += BH_WORD) {
		bh_addr stored = bh_key_address(&key, address);
		assert_int_equal((*bh_map_at(&seen, stored))++, 0);
		rises += stored > last;
		last = stored;
	}
	assert_in_range(rises, 4500, 5500);
	bh_map_deinit(&seen);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_damaged_heap_loses_its_pids),
		cmocka_unit_test(addresses_stay_apart_and_lose_their_order)};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
