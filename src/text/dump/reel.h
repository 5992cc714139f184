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

static inline __attribute__((always_inline)) bool bh_eat(struct bh_reel *reel, const char *prefix)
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

// Sixteen characters at once, on any processor. A comparison sets all bits of those that match.
typedef uint8_t bh_lanes __attribute__((vector_size(16)));
typedef uint16_t bh_lane_pairs __attribute__((vector_size(16)));

static inline bh_lanes bh_lanes_at(const char *at)
{
	bh_lanes lanes;
	memcpy(&lanes, at, sizeof(lanes));
	return lanes;
}

static inline uint64_t bh_low_bytes(bh_lane_pairs pairs)
{
	typedef uint8_t bytes __attribute__((vector_size(8)));
	return (uint64_t) __builtin_convertvector(pairs, bytes);
}

// Four bits for each lane of a comparison, the first lowest.
static inline uint64_t bh_matches(bh_lanes comparison)
{
	return bh_low_bytes((bh_lane_pairs)comparison >> 4);
}

// Moves to the next place that has `first` and then `second`. False, at the end, if there is none.
static inline bool bh_seek_pair(struct bh_reel *reel, uint8_t first, uint8_t second)
{
	const size_t width = sizeof(bh_lanes);
	const char *at = reel->at;
	for (; (size_t)(reel->end - at) > 2 * width; at += 2 * width) {
		bh_lanes near =
			(bh_lanes)((bh_lanes_at(at) == first) & (bh_lanes_at(at + 1) == second));
		bh_lanes far = (bh_lanes)((bh_lanes_at(at + width) == first) &
					  (bh_lanes_at(at + width + 1) == second));
		__builtin_prefetch(at + 2 * BH_KIB);
		if (!bh_matches(near | far))
			continue;
		uint64_t early = bh_matches(near);
		reel->at = at + (early ? 0 : width) +
			   __builtin_ctzll(early ? early : bh_matches(far)) / 4;
		return true;
	}
	while (reel->end - at > 1 && ((uint8_t)at[0] != first || (uint8_t)at[1] != second))
		at++;
	reel->at = reel->end - at > 1 ? at : reel->end;
	return reel->at < reel->end;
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
	bh_lanes all = bh_lanes_at(at);
	bh_lanes letters = (bh_lanes)(all - 'A' < 6);
	uint64_t others = ~bh_matches((bh_lanes)(all - '0' < 10) | letters);
	unsigned bits = others ? (unsigned)__builtin_ctzll(others) : 64;
	bh_lane_pairs values = (bh_lane_pairs)((all + (letters & 9)) & 15);
	reel->at += bits / 4;
	return bits ? __builtin_bswap64(bh_low_bytes(values << 4 | values >> 8)) >> (64 - bits) : 0;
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
