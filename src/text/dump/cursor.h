// Takes a dump's text apart from the front. Nothing here reads past the end.
#pragma once

#include "base/text.h"
#include "base/units.h"

struct bh_cursor {
	const char *at, *end;
};

static inline size_t bh_left(struct bh_cursor cursor)
{
	return (size_t)(cursor.end - cursor.at);
}

static inline struct bh_bytes bh_rest(struct bh_cursor cursor)
{
	return (struct bh_bytes){cursor.at, bh_left(cursor)};
}

static inline char bh_next_char(struct bh_cursor *cursor)
{
	return cursor->at < cursor->end ? *cursor->at++ : '\0';
}

static inline bool bh_eat(struct bh_cursor *cursor, const char *prefix)
{
	size_t size = strlen(prefix);
	if (size > bh_left(*cursor) || memcmp(cursor->at, prefix, size) != 0)
		return false;
	cursor->at += size;
	return true;
}

// What precedes `stop`, or all that is left. Both are consumed.
static inline struct bh_cursor bh_take_until(struct bh_cursor *cursor, char stop)
{
	const char *found =
		cursor->at < cursor->end ? memchr(cursor->at, stop, bh_left(*cursor)) : NULL;
	struct bh_cursor taken = {cursor->at, found ? found : cursor->end};
	cursor->at = found ? found + 1 : cursor->end;
	return taken;
}

static inline struct bh_cursor bh_take_line(struct bh_cursor *cursor)
{
	struct bh_cursor line = bh_take_until(cursor, '\n');
	while (line.end > line.at && line.end[-1] == '\r')
		line.end--;
	return line;
}

// Moves to just after `text`, if that occurs.
static inline bool bh_skip_past(struct bh_cursor *cursor, const char *text)
{
	const char *found = cursor->at < cursor->end
				    ? memmem(cursor->at, bh_left(*cursor), text, strlen(text))
				    : NULL;
	cursor->at = found ? found + strlen(text) : cursor->at;
	return found;
}

static inline bool bh_contains(struct bh_cursor cursor, const char *text)
{
	return bh_skip_past(&cursor, text);
}

// Upper case only, as the VM writes it. 0 if there are no digits.
static inline uint64_t bh_take_hex(struct bh_cursor *cursor)
{
	uint64_t value = 0;
	for (; cursor->at < cursor->end; cursor->at++) {
		unsigned digit = (unsigned)(*cursor->at - '0');
		unsigned letter = (unsigned)(*cursor->at - 'A');
		if (digit > 9 && letter > 5)
			break;
		value = value << 4 | (digit > 9 ? letter + 10 : digit);
	}
	return value;
}

static inline bool bh_at_digit(struct bh_cursor cursor)
{
	return cursor.at < cursor.end && (unsigned)(*cursor.at - '0') <= 9;
}

// It wraps around, and is 0 if there are no digits.
static inline uint64_t bh_take_digits(struct bh_cursor *cursor)
{
	uint64_t value = 0;
	while (bh_at_digit(*cursor))
		value = value * 10 + (uint64_t)(*cursor->at++ - '0');
	return value;
}

// Unknown if there are no digits, or more than any size or count has.
static inline uint64_t bh_take_quantity(struct bh_cursor *cursor)
{
	const char *start = cursor->at;
	uint64_t value = bh_take_digits(cursor);
	return cursor->at == start || cursor->at - start > 15 ? BH_UNKNOWN : value;
}

static inline char *bh_copy_of(struct bh_cursor cursor)
{
	return bh_format("%.*s", (int)bh_min(bh_left(cursor), 64 * BH_KIB), cursor.at);
}
