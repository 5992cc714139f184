// Two readers of one target, which is this program.
#include "fake.h"
#include "source/capture/sharing.h"

#include <unistd.h>

#define HOUR (3600 * BH_SECOND)

static struct bh_sharing reader_of(pid_t target)
{
	return (struct bh_sharing){.turn = {.target = target}};
}

static void one_has_the_turn_until_it_ends_it_or_goes(void **state)
{
	(void)state;
	for (int is_gone = 0; is_gone <= 1; is_gone++) {
		struct bh_sharing one = reader_of(getpid());
		struct bh_sharing other = reader_of(getpid());
		assert_true(bh_sharing_take_turn(&one, BH_PARK));
		bh_turn_claim(&one.turn, BH_HOLDING, HOUR);
		assert_true(bh_sharing_allows(&one, BH_STOP));
		assert_false(bh_sharing_allows(&other, BH_FREEZE));
		assert_false(bh_sharing_take_turn(&other, BH_STOP));
		assert_int_equal(bh_turn_others_ns(&one.turn, BH_HOLDING), 0);
		(is_gone ? bh_sharing_deinit : bh_sharing_end_turn)(&one);
		assert_true(bh_sharing_take_turn(&other, BH_FREEZE));
		bh_sharing_deinit(&one);
		bh_sharing_deinit(&other);
	}
}

static void a_rest_binds_the_other_even_after_its_owner(void **state)
{
	(void)state;
	struct bh_sharing one = reader_of(getpid());
	struct bh_sharing other = reader_of(getpid());
	bh_sharing_claim_rest(&one, BH_STOP, HOUR);
	assert_false(bh_sharing_allows(&other, BH_STOP));
	assert_true(bh_sharing_allows(&other, BH_PARK));
	assert_true(bh_sharing_allows(&other, BH_FREEZE));
	bh_sharing_deinit(&one);
	assert_false(bh_sharing_take_turn(&other, BH_STOP));
	bh_sharing_deinit(&other);
}

static void a_claim_is_of_one_target(void **state)
{
	(void)state;
	struct bh_sharing one = reader_of(getpid());
	struct bh_sharing other = reader_of(getppid());
	bh_turn_claim(&one.turn, BH_HOLDING, HOUR);
	assert_true(bh_sharing_take_turn(&other, BH_STOP));
	bh_sharing_deinit(&one);
	bh_sharing_deinit(&other);
}

static void no_claim_is_waited_for_without_end(void **state)
{
	(void)state;
	struct bh_sharing one = reader_of(getpid());
	struct bh_sharing other = reader_of(getpid());
	bh_turn_claim(&one.turn, BH_HOLDING, HOUR);
	assert_false(bh_sharing_allows(&other, BH_STOP));
	other.waiting_ns = BH_LONGEST_TURN_WAIT + 1;
	assert_true(bh_sharing_allows(&other, BH_STOP));
	assert_true(bh_sharing_take_turn(&other, BH_STOP));
	bh_sharing_deinit(&one);
	bh_sharing_deinit(&other);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_has_the_turn_until_it_ends_it_or_goes),
		cmocka_unit_test(a_rest_binds_the_other_even_after_its_owner),
		cmocka_unit_test(a_claim_is_of_one_target),
		cmocka_unit_test(no_claim_is_waited_for_without_end),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
