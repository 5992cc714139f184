// The entries are as Documentation/admin-guide/mm/pagemap.rst gives them.
#include "fake.h"
#include "os/pagemap.h"

#define PRESENT ((uint64_t)1 << 63)
#define SWAPPED ((uint64_t)1 << 62)
#define GUARD ((uint64_t)1 << 58)
#define OFFSET (0x1234 << 5)
#define MIGRATION 28 // one of the types that the kernel keeps

static void a_page_that_is_being_moved_is_resident(void **state)
{
	(void)state;
	assert_int_equal(bh_page_state_of(SWAPPED, false), BH_PAGE_RESIDENT);
	assert_int_equal(bh_page_state_of(SWAPPED | OFFSET | MIGRATION, true), BH_PAGE_RESIDENT);
}

static void other_pages_are_where_their_entries_say(void **state)
{
	(void)state;
	assert_int_equal(bh_page_state_of(PRESENT | OFFSET, true), BH_PAGE_RESIDENT);
	assert_int_equal(bh_page_state_of(SWAPPED | OFFSET | 1, true), BH_PAGE_IN_SWAP);
	assert_int_equal(bh_page_state_of(SWAPPED, true), BH_PAGE_IN_SWAP);
	assert_int_equal(bh_page_state_of(SWAPPED | GUARD, false), BH_PAGE_ABSENT);
	assert_int_equal(bh_page_state_of(0, false), BH_PAGE_ABSENT);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_page_that_is_being_moved_is_resident),
		cmocka_unit_test(other_pages_are_where_their_entries_say),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
