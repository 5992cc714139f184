// The probe accepts the instructions that compilers make of enif_alloc, and nothing else.
#include "base/map.h"
#include "fake.h"
#include "probe/decode.h"

#include <string.h>

#define ADDRESS 0x400000
#define CODE(text)                                                                                 \
	{                                                                                          \
		text, sizeof(text) - 1                                                             \
	}

static const struct {
	const char *bytes;
	size_t size;
} relays[] = {
	// Loads relative to rip; a base in rax; the same with a frame, and a jump through memory.
	CODE("\x48\x89\xfa\x48\x8b\x35\x6e\x11\0\0\xbf\xeb\x6e\0\0\xff\x25\x4b\x11\0\0"),
	CODE("\xf3\x0f\x1e\xfa\x48\x8d\x05\xf5\x0f\0\0\x48\x89\xfa\xbf\xeb\x6e\0\0"
	     "\x48\x8b\xb0\x78\x01\0\0\x48\x8b\x80\x60\x01\0\0\xff\xe0"),
	CODE("\x55\x48\x89\xe5\x48\x8d\x05\xf5\x0f\0\0\x48\x89\xfa\x48\x8b\xb0\x78\x01\0\0"
	     "\xbf\xeb\x6e\0\0\x5d\xff\xa0\x60\x01\0\0"),
};

static void finds_the_entry(void **state)
{
	(void)state;
	for (size_t i = 0; i < BH_COUNT(relays); i++) {
		uint8_t code[DECODED_BYTES] = {0};
		struct relay relay;
		memcpy(code, relays[i].bytes, relays[i].size);
		assert_true(decode_relay(code, ADDRESS, &relay));
		assert_int_equal(relay.slot, ADDRESS + 0x1160);
		assert_int_equal(relay.extra, ADDRESS + 0x1178);
		assert_int_equal(relay.type, 0x6eeb);
		// A breakpoint, or another tool's jump, in place of the first instruction.
		code[0] = 0xcc;
		assert_false(decode_relay(code, ADDRESS, &relay));
		code[0] = 0xe9;
		assert_false(decode_relay(code, ADDRESS, &relay));
	}
}

// Under ASan, which sees a read past the buffer.
static void stays_within_its_bytes(void **state)
{
	(void)state;
	for (uint64_t round = 0; round < 100000; round++) {
		BH_AUTO_FREE uint8_t *code = bh_alloc(DECODED_BYTES, 1);
		uint64_t random = bh_mix(1, round);
		size_t start = random % DECODED_BYTES;
		memset(code, 0x55, start);
		memcpy(code + start, relays[round % 3].bytes,
		       bh_min(relays[round % 3].size, DECODED_BYTES - start));
		code[random / 64 % DECODED_BYTES] = (uint8_t)(random >> 32);
		struct relay relay;
		if (decode_relay(code, ADDRESS, &relay))
			assert_true(relay.slot && relay.type);
		decode_thread_type(code, ADDRESS, &(uint64_t){0}, &(uint32_t){0});
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {cmocka_unit_test(finds_the_entry),
					   cmocka_unit_test(stays_within_its_bytes)};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
