// Any bytes end the reading of a paste within its bounds, and give figures that make sense.
// With -DBH_FUZZ and -fsanitize=fuzzer, this is a libFuzzer target instead.
#include "fake.h"
#include "paste/estimate.h"

#define ROUNDS 20000

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void check(bool condition)
{
	if (!condition)
		abort();
}

static void check_estimate(const struct bh_estimate *estimate)
{
	uint64_t sum = estimate->unexplained_bytes;
	BH_EACH(line, estimate->ledger) {
		check(line->blocks.documented.bytes <= line->blocks.documented.bytes_max);
		sum += bh_known(line->blocks.documented.bytes);
	}
	check(sum == estimate->total_bytes && sum <= INT64_MAX);
	BH_EACH(row, estimate->rows) {
		check(row->blocks.documented.bytes <= row->blocks.wide.bytes);
		check(row->blocks.wide.bytes <= row->blocks.wide.bytes_max);
	}
	BH_EACH(finding, estimate->findings)
		check(finding->bytes <= finding->bytes_max && finding->remedy && finding->command);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct bh_paste *paste = NULL;
	bh_error_destroy(bh_paste_create((struct bh_bytes){(const char *)bytes, size}, &paste));
	if (!paste)
		return 0;
	struct bh_estimate estimate;
	bh_estimate_init(&estimate, paste);
	bh_estimate_judge(&estimate, (struct bh_style){0});
	check_estimate(&estimate);
	bh_estimate_deinit(&estimate);
	bh_paste_destroy(paste);
	return 0;
}

#ifndef BH_FUZZ
static const char *const seeds[] = {
	("Eshell V15.0\n(a@b)1> {ok,{128,7,#{system => #{heap => {0,900000,1},\n"
	 "proc => {1,2000,0},nif_internal => {0,800000,0}},<0.1.0> => #{...},"
	 "'a\\'b' => #{driver_tid => {1,0,0},...},"
	 "{m,f,1} => #{message => {900000,...}},#Port<0.1> => #{port => {...}}}}}"),
	("\033[33m{:ok, {128, 0, %{A.B => %{binary: {1_000, 0}},\n"
	 "#PID<0.1.0> => %{\"x y\": {0, 1}}}}}"),
	"{ok,{512,[{ets_alloc,true,900000000,0,[{ets_alloc,3,9000000}],{1,0}},{...}|...]}}",
	"{512,[{eheap_alloc,90000000,5,8000000,2,false,{0,1}}]} {error,not_enabled}",
};

static void mutate(struct fake *fake, bh_text *text)
{
	static const char *const pieces[] = {"{",  "}",  "[",    "]", ",",        "...", "'",
					     "\"", "\\", "\n",   ":", "=>",       "#{",  "\033[",
					     "<",  ">",  "\xc2", "0", "999999999"};
	size_t at = fake_random(fake, text->count + 1);
	size_t end =
		fake_random(fake, 8) ? bh_min(at + fake_random(fake, 3), text->count) : text->count;
	bh_text changed = {0};
	bh_text_append(&changed, text->at, at);
	if (fake_random(fake, 8))
		bh_text_add(&changed, pieces[fake_random(fake, BH_COUNT(pieces))]);
	else if (fake_random(fake, 2))
		bh_text_add(&changed, seeds[fake_random(fake, BH_COUNT(seeds))]);
	else
		BH_PUSH(changed, (char)fake_random(fake, 256));
	bh_text_append(&changed, text->at + end, text->count - end);
	bh_text_deinit(text);
	*text = changed;
}

static void seeds_are_read_to_their_end(void **state)
{
	(void)state;
	for (size_t i = 0; i < BH_COUNT(seeds); i++) {
		struct bh_paste *paste = NULL;
		assert_null(bh_paste_create(bh_bytes_of(seeds[i]), &paste));
		assert_true(paste && !paste->allocations.stop_line && !paste->carriers.stop_line);
		bh_paste_destroy(paste);
	}
}

static void mutations(void **state)
{
	(void)state;
	struct fake fake;
	fake_init(&fake, 27, 1);
	for (size_t round = 0; round < ROUNDS; round++) {
		BH_AUTO_TEXT bh_text text = {0};
		bh_text_add(&text, seeds[round % BH_COUNT(seeds)]);
		for (uint64_t left = fake_random(&fake, 4); left; left--)
			mutate(&fake, &text);
		LLVMFuzzerTestOneInput((const uint8_t *)text.at, text.count);
	}
	fake_deinit(&fake);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(seeds_are_read_to_their_end),
		cmocka_unit_test(mutations),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
#endif
