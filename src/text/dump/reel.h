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
	while (line.end > line.at && line.end[-1] == '\r')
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

// Upper case only, as the VM writes it. 0 if there are no digits.
static inline uint64_t bh_take_hex(struct bh_reel *reel)
{
	uint64_t value = 0;
	for (; reel->at < reel->end; reel->at++) {
		unsigned digit = (unsigned)(*reel->at - '0');
		unsigned letter = (unsigned)(*reel->at - 'A');
		if (digit > 9 && letter > 5)
			break;
		value = value << 4 | (digit > 9 ? letter + 10 : digit);
	}
	return value;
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
