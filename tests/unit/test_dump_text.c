// The dump reader's fast ways with text agree with the libraries' slow ones, and it stops at its
// limit of words.
#include "fake.h"
#include "source/crash_dump/decode.h"
#include "source/crash_dump/heap.h"

#include <nettle/base64.h>
#include <stdio.h>
#include <sys/mman.h>

#define ROUNDS 20000

// On the heap and of exactly that size, so that reading past the end is caught.
static char *random_text(struct fake *fake, const char *alphabet, size_t size)
{
	char *text = bh_alloc(size, 1);
	for (size_t i = 0; i < size; i++)
		text[i] = alphabet[fake_random(fake, strlen(alphabet))];
	return text;
}

static void reads_hex_and_finds_pairs(void **state)
{
	struct fake *fake = *state;
	for (int round = 0; round < ROUNDS; round++) {
		size_t size = fake_random(fake, 100);
		BH_AUTO_FREE char *text =
			random_text(fake, "0123456789ABCDEF0123456789ABCDEF:/@Ga\xc1", size);
		struct bh_text_cursor cursor = {text, text + size};
		BH_AUTO_FREE char *digits = bh_format("%.*s", (int)bh_min(size, 16), text);
		digits[strspn(digits, "0123456789ABCDEF")] = '\0';
		assert_int_equal(bh_take_hex(&cursor), strtoull(digits, NULL, 16));
		assert_ptr_equal(cursor.at, text + strlen(digits));

		const char *pair = memmem(text, size, "0A", 2);
		cursor.at = text;
		assert_int_equal(bh_seek_pair(&cursor, '0', 'A'), pair != NULL);
		assert_ptr_equal(cursor.at, pair ? pair : cursor.end);
	}
}

static void check_float(struct bh_dump_builder *builder, const char *text)
{
	double expected = strtod(text, NULL);
	builder->terms.words.count = 0;
	bh_build_printed_float(builder, (struct bh_text_cursor){text, text + strlen(text)});
	assert_memory_equal(&builder->terms.words.at[1], &expected, sizeof(expected));
}

static void reads_floats(void **state)
{
	struct fake *fake = *state;
	struct bh_dump dump = {.node = fake->node};
	struct bh_dump_builder *builder = bh_dump_builder_create(&dump);
	check_float(builder, "0.00000000000000000000e+00");
	check_float(builder, "-0.00000000000000000000e+00");
	check_float(builder, "9.00719925474099300001e+15"); // just past halfway between two doubles
	for (int round = 0; round < ROUNDS; round++) {
		BH_AUTO_FREE char *digits =
			random_text(fake, round % 2 ? "0123456789" : "0000000001", 21);
		BH_AUTO_FREE char *any =
			bh_format("%s%c.%.20se%+03d", round % 3 ? "" : "-", digits[20], digits,
				  (int)fake_random(fake, 80) - 20);
		BH_AUTO_FREE char *as_written = bh_format("%.20e", strtod(any, NULL));
		check_float(builder, any);
		check_float(builder, as_written);
	}
	bh_dump_builder_destroy(builder);
}

// The shortcut takes exactly what the library wrote, and no text with a wrong character.
static void decodes_usual_base64(void **state)
{
	struct fake *fake = *state;
	for (int round = 0; round < ROUNDS; round++) {
		uint8_t bytes[40];
		size_t size = 1 + fake_random(fake, sizeof(bytes));
		size_t length = BASE64_ENCODE_RAW_LENGTH(size);
		BH_AUTO_FREE char *text = bh_alloc(length + 1, 1);
		BH_AUTO_TEXT bh_text plain = {0};
		for (size_t i = 0; i < size; i++)
			bytes[i] = (uint8_t)fake_random(fake, 256);
		base64_encode_raw(text, size, bytes);
		text[length] = '\n';
		struct bh_text_cursor line = {.at = text, .end = text + length + 1};
		assert_int_equal(bh_decode_usual(line, size, &plain), length);
		assert_int_equal(plain.count, size);
		assert_memory_equal(plain.at, bytes, size);
		text[fake_random(fake, length + 1)] = ':';
		assert_int_equal(bh_decode_usual(line, size, &plain), 0);
		assert_int_equal(plain.count, size);
	}
}

// With zeros before it, the same number is too long for the shortcut.
static void reads_large_integers(void **state)
{
	struct fake *fake = *state;
	struct bh_dump dump = {.node = fake->node};
	struct bh_dump_builder *builders[] = {bh_dump_builder_create(&dump),
					      bh_dump_builder_create(&dump)};
	for (int round = 0; round < ROUNDS / 10; round++) {
		int size = 1 + (int)fake_random(fake, 40);
		BH_AUTO_FREE char *digits = random_text(fake, "01234567899", (size_t)size);
		bh_term terms[2];
		for (int i = 0; i < 2; i++) {
			BH_AUTO_FREE char *text = bh_format("%s%0*d%.*s", round % 2 ? "-" : "",
							    i ? 40 : 1, 0, size, digits);
			terms[i] = bh_build_integer(
				builders[i], (struct bh_text_cursor){text, text + strlen(text)},
				10);
		}
		assert_int_equal(terms[0], terms[1]);
	}
	const bh_words *words = &builders[0]->terms.words;
	assert_int_equal(words->count, builders[1]->terms.words.count);
	assert_memory_equal(words->at, builders[1]->terms.words.at, words->count * BH_WORD);
	bh_dump_builder_destroy(builders[0]);
	bh_dump_builder_destroy(builders[1]);
}

static void decodes_runs_of_base64(void **state)
{
	struct fake *fake = *state;
	struct bh_dump dump = {.is_base64 = true};
	for (int round = 0; round < ROUNDS; round++) {
		uint8_t bytes[40];
		char text[2 * BASE64_ENCODE_RAW_LENGTH(sizeof(bytes))];
		for (size_t i = 0; i < sizeof(bytes); i++)
			bytes[i] = (uint8_t)fake_random(fake, 256);
		size_t first = fake_random(fake, sizeof(bytes));
		base64_encode_raw(text, first, bytes);
		base64_encode_raw(text + BASE64_ENCODE_RAW_LENGTH(first), sizeof(bytes) - first,
				  bytes + first);
		size_t size = BASE64_ENCODE_RAW_LENGTH(first) +
			      BASE64_ENCODE_RAW_LENGTH(sizeof(bytes) - first);
		BH_AUTO_TEXT bh_text plain = {0};
		assert_true(
			bh_dump_decode(&dump, (struct bh_text_cursor){text, text + size}, &plain));
		assert_int_equal(plain.count, sizeof(bytes));
		assert_memory_equal(plain.at, bytes, sizeof(bytes));
		text[fake_random(fake, size)] = '!';
		assert_false(
			bh_dump_decode(&dump, (struct bh_text_cursor){text, text + size}, &plain));
	}
}

static void *reserve(size_t size)
{
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	assert_ptr_not_equal(pages, MAP_FAILED);
	return pages;
}

// The words before these, and the text after them, are pages that nothing touches.
static void stops_at_the_limit_of_words(void **state)
{
	static const char lines[] = "10:t1:H20\n20:t1:H30\n30:t1:N\n";
	const size_t limit = (size_t)1 << 31;
	struct fake *fake = *state;
	struct bh_dump dump = {.node = fake->node, .unreadable = bh_make_atom(1)};
	struct bh_dump_builder *builder = bh_dump_builder_create(&dump);
	char *text = memcpy(reserve(limit), lines, sizeof(lines));
	bh_words words = {reserve((limit + BH_KIB) * BH_WORD), limit - 2, limit + BH_KIB};
	builder->terms.words = words;
	bh_build_objects(builder, (struct bh_text_cursor){text, text + limit}, 1);
	assert_int_equal(builder->terms.words.count, limit + 2);
	assert_int_equal(words.at[limit - 1], bh_boxed_at(&builder->terms, limit));
	assert_int_equal(words.at[limit + 1], dump.unreadable);
	assert_true(builder->lacks_terms);
	builder->terms.words = (bh_words){0};
	bh_dump_builder_destroy(builder);
	munmap(words.at, words.capacity * BH_WORD);
	munmap(text, limit);
}

int main(void)
{
	struct fake fake;
	fake_init(&fake, 29, 1);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(reads_hex_and_finds_pairs, &fake),
		cmocka_unit_test_prestate(reads_floats, &fake),
		cmocka_unit_test_prestate(decodes_runs_of_base64, &fake),
		cmocka_unit_test_prestate(decodes_usual_base64, &fake),
		cmocka_unit_test_prestate(reads_large_integers, &fake),
		cmocka_unit_test_prestate(stops_at_the_limit_of_words, &fake)};
	int failures = cmocka_run_group_tests(tests, NULL, NULL);
	fake_deinit(&fake);
	return failures;
}
