// Takes a dump's text apart from the front. Nothing here reads past the end.
#pragma once

#include "base/text.h"
#include "base/units.h"

struct bh_reel {
	const char *at, *end;
};

static inline size_t bh_left(struct bh_reel reel)
{
	return (size_t)(reel.end - reel.at);
}

static inline struct bh_bytes bh_rest(struct bh_reel reel)
{
	return (struct bh_bytes){reel.at, bh_left(reel)};
}

static inline char bh_next_char(struct bh_reel *reel)
{
	return reel->at < reel->end ? *reel->at++ : '\0';
}

static inline bool bh_eat(struct bh_reel *reel, const char *prefix)
{
	size_t size = strlen(prefix);
	if (size > bh_left(*reel) || memcmp(reel->at, prefix, size) != 0)
		return false;
	reel->at += size;
	return true;
}

// What precedes `stop`, or all that is left. Both are consumed.
static inline struct bh_reel bh_take_until(struct bh_reel *reel, char stop)
{
	const char *found = reel->at < reel->end ? memchr(reel->at, stop, bh_left(*reel)) : NULL;
	struct bh_reel taken = {reel->at, found ? found : reel->end};
	reel->at = found ? found + 1 : reel->end;
	return taken;
}

static inline struct bh_reel bh_take_line(struct bh_reel *reel)
{
	struct bh_reel line = bh_take_until(reel, '\n');
	while (line.end > line.at && (line.end[-1] == '\r' || line.end[-1] == ' '))
		line.end--;
	return line;
}

// Moves to just after `text`, if that occurs.
static inline bool bh_skip_past(struct bh_reel *reel, const char *text)
{
	const char *found =
		reel->at < reel->end ? memmem(reel->at, bh_left(*reel), text, strlen(text)) : NULL;
	reel->at = found ? found + strlen(text) : reel->at;
	return found;
}

static inline bool bh_contains(struct bh_reel reel, const char *text)
{
	return bh_skip_past(&reel, text);
}

// The value of the hex digits that eight characters begin with, and how many those are.
static inline uint64_t bh_hex_run(const char *at, unsigned *count)
{
	const uint64_t ones = 0x0101010101010101;
	uint64_t all = bh_load(at, 0, 8);
	uint64_t low = all & 0x7f * ones;
	uint64_t digits = (low + (0x80 - '0') * ones) & ~(low + (0x7f - '9') * ones);
	uint64_t letters = (low + (0x80 - 'A') * ones) & ~(low + (0x7f - 'F') * ones);
	uint64_t others = (~(digits | letters) | all) & 0x80 * ones;
	*count = others ? (unsigned)__builtin_ctzll(others) / 8 : 8;
	uint64_t value = __builtin_bswap64(((all & 15 * ones) + (all >> 6 & ones) * 9) & 15 * ones);
	value = (value | value >> 4) & 0x00ff00ff00ff00ff;
	value = (value | value >> 8) & 0x0000ffff0000ffff;
	return ((value | value >> 16) & 0xffffffff) >> 4 * (8 - *count);
}

// Up to 16 digits, in upper case as the VM writes them. 0 if there are none.
static inline __attribute__((always_inline)) uint64_t bh_take_hex(struct bh_reel *reel)
{
	// Most lengths are one digit.
	if (bh_left(*reel) > 1 && reel->at[1] == ':' && (unsigned)(reel->at[0] - '0') <= 9)
		return (uint64_t)(*reel->at++ - '0');
	char padded[16];
	const char *at = reel->at;
	if (bh_left(*reel) < sizeof(padded)) {
		for (size_t i = 0; i < sizeof(padded); i++)
			padded[i] = i < bh_left(*reel) ? at[i] : '\0';
		at = padded;
	}
	unsigned count = 0;
	unsigned more = 0;
	uint64_t value = bh_hex_run(at, &count);
	uint64_t rest = count == 8 ? bh_hex_run(at + 8, &more) : 0;
	reel->at += count + more;
	return value << 4 * more | rest;
}

static inline bool bh_at_digit(struct bh_reel reel)
{
	return reel.at < reel.end && (unsigned)(*reel.at - '0') <= 9;
}

// It wraps around, and is 0 if there are no digits.
static inline uint64_t bh_take_digits(struct bh_reel *reel)
{
	uint64_t value = 0;
	while (bh_at_digit(*reel))
		value = value * 10 + (uint64_t)(*reel->at++ - '0');
	return value;
}

// Unknown if there are no digits, or more than any size or count has.
static inline uint64_t bh_take_quantity(struct bh_reel *reel)
{
	const char *start = reel->at;
	uint64_t value = bh_take_digits(reel);
	return reel->at == start || reel->at - start > 15 ? BH_UNKNOWN : value;
}

static inline char *bh_copy_of(struct bh_reel reel)
{
	return bh_format("%.*s", (int)bh_min(bh_left(reel), 64 * BH_KIB), reel.at);
}
