// Takes a dump's text apart from the front. Nothing here reads past the end.
#pragma once

#include "base/text.h"
#include "base/units.h"

struct bh_text_cursor {
	const char *at, *end;
};

static inline size_t bh_left(struct bh_text_cursor cursor)
{
	return (size_t)(cursor.end - cursor.at);
}

static inline struct bh_bytes bh_rest(struct bh_text_cursor cursor)
{
	return (struct bh_bytes){cursor.at, bh_left(cursor)};
}

static inline char bh_next_char(struct bh_text_cursor *cursor)
{
	return cursor->at < cursor->end ? *cursor->at++ : '\0';
}

static inline __attribute__((always_inline)) bool bh_eat(struct bh_text_cursor *cursor,
							 const char *prefix)
{
	size_t size = strlen(prefix);
	if (size > bh_left(*cursor) || memcmp(cursor->at, prefix, size) != 0)
		return false;
	cursor->at += size;
	return true;
}

// What precedes `stop`, or all that is left. Both are consumed.
static inline struct bh_text_cursor bh_take_until(struct bh_text_cursor *cursor, char stop)
{
	const char *found =
		cursor->at < cursor->end ? memchr(cursor->at, stop, bh_left(*cursor)) : NULL;
	struct bh_text_cursor taken = {cursor->at, found ? found : cursor->end};
	cursor->at = found ? found + 1 : cursor->end;
	return taken;
}

static inline struct bh_text_cursor bh_take_line(struct bh_text_cursor *cursor)
{
	struct bh_text_cursor line = bh_take_until(cursor, '\n');
	while (line.end > line.at && (line.end[-1] == '\r' || line.end[-1] == ' '))
		line.end--;
	return line;
}

// Moves to just after `text`, if that occurs.
static inline bool bh_skip_past(struct bh_text_cursor *cursor, const char *text)
{
	const char *found = cursor->at < cursor->end
				    ? memmem(cursor->at, bh_left(*cursor), text, strlen(text))
				    : NULL;
	cursor->at = found ? found + strlen(text) : cursor->at;
	return found;
}

static inline bool bh_contains(struct bh_text_cursor cursor, const char *text)
{
	return bh_skip_past(&cursor, text);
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
static inline bool bh_seek_pair(struct bh_text_cursor *cursor, uint8_t first, uint8_t second)
{
	const size_t width = sizeof(bh_lanes);
	const char *at = cursor->at;
	for (; (size_t)(cursor->end - at) > 2 * width; at += 2 * width) {
		bh_lanes near =
			(bh_lanes)((bh_lanes_at(at) == first) & (bh_lanes_at(at + 1) == second));
		bh_lanes far = (bh_lanes)((bh_lanes_at(at + width) == first) &
					  (bh_lanes_at(at + width + 1) == second));
		__builtin_prefetch(at + 2 * BH_KIB);
		if (!bh_matches(near | far))
			continue;
		uint64_t early = bh_matches(near);
		cursor->at = at + (early ? 0 : width) +
			     __builtin_ctzll(early ? early : bh_matches(far)) / 4;
		return true;
	}
	while (cursor->end - at > 1 && ((uint8_t)at[0] != first || (uint8_t)at[1] != second))
		at++;
	cursor->at = cursor->end - at > 1 ? at : cursor->end;
	return cursor->at < cursor->end;
}

// Up to 16 digits, in upper case as the VM writes them. 0 if there are none.
static inline __attribute__((always_inline)) uint64_t bh_take_hex(struct bh_text_cursor *cursor)
{
	// Most lengths are one digit.
	if (bh_left(*cursor) > 1 && cursor->at[1] == ':' && (unsigned)(cursor->at[0] - '0') <= 9)
		return (uint64_t)(*cursor->at++ - '0');
	char padded[16];
	const char *at = cursor->at;
	if (bh_left(*cursor) < sizeof(padded)) {
		for (size_t i = 0; i < sizeof(padded); i++)
			padded[i] = i < bh_left(*cursor) ? at[i] : '\0';
		at = padded;
	}
	bh_lanes all = bh_lanes_at(at);
	bh_lanes letters = (bh_lanes)(all - 'A' < 6);
	uint64_t others = ~bh_matches((bh_lanes)(all - '0' < 10) | letters);
	unsigned bits = others ? (unsigned)__builtin_ctzll(others) : 64;
	bh_lane_pairs values = (bh_lane_pairs)((all + (letters & 9)) & 15);
	cursor->at += bits / 4;
	return bits ? __builtin_bswap64(bh_low_bytes(values << 4 | values >> 8)) >> (64 - bits) : 0;
}

static inline bool bh_at_digit(struct bh_text_cursor cursor)
{
	return cursor.at < cursor.end && (unsigned)(*cursor.at - '0') <= 9;
}

// It wraps around, and is 0 if there are no digits.
static inline uint64_t bh_take_digits(struct bh_text_cursor *cursor)
{
	uint64_t value = 0;
	while (bh_at_digit(*cursor))
		value = value * 10 + (uint64_t)(*cursor->at++ - '0');
	return value;
}

// Unknown if there are no digits, or more than any size or count has.
static inline uint64_t bh_take_quantity(struct bh_text_cursor *cursor)
{
	const char *start = cursor->at;
	uint64_t value = bh_take_digits(cursor);
	return cursor->at == start || cursor->at - start > 15 ? BH_UNKNOWN : value;
}

static inline char *bh_copy_of(struct bh_text_cursor cursor)
{
	return bh_format("%.*s", (int)bh_min(bh_left(cursor), 64 * BH_KIB), cursor.at);
}
