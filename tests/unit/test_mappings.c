#include "fake.h"
#include "os/mappings.h"

#define HEAP ((bh_addr)0x7fda78000000)

static void add(bh_mappings *mappings, const char *permissions, uint64_t megabytes)
{
	struct bh_mapping mapping = {
		.span = {.start = mappings->count ? bh_span_end(BH_LAST(*mappings).span) : HEAP,
			 .size = megabytes * BH_MIB},
		.name = bh_format("%s", "")};
	memcpy(mapping.permissions, permissions, sizeof(mapping.permissions));
	BH_PUSH(*mappings, mapping);
}

// A full heap, a heap with its reserve, and two other mappings.
static void only_the_parts_of_one_heap_are_joined(void **state)
{
	(void)state;
	const uint64_t parts[] = {2, 62, 2, 20, 44, 1, 1};
	const uint64_t joined[] = {64, 22, 44, 1, 1};
	bh_mappings mappings = {0};
	for (size_t i = 0; i < BH_COUNT(parts); i++)
		add(&mappings, parts[i] == 44 ? "---p" : "rw-p", parts[i]);
	bh_mappings_join_heap(&mappings);
	assert_int_equal(mappings.count, BH_COUNT(joined));
	for (size_t i = 0; i < mappings.count; i++)
		assert_int_equal(mappings.at[i].span.size, joined[i] * BH_MIB);
	bh_mappings_deinit(&mappings);
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(only_the_parts_of_one_heap_are_joined)};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
