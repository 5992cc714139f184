// Sizes, counts and durations as people write them.
#pragma once

#include "base/alloc.h"

#define BH_UNKNOWN UINT64_MAX // a quantity that the source cannot give

#define BH_US ((uint64_t)1000)
#define BH_MS (1000 * BH_US)
#define BH_SECOND (1000 * BH_MS)

// Returned by value, so that several can be arguments of one printf.
struct bh_figure {
	char text[32];
};

struct bh_figure bh_show_size(uint64_t bytes);  // "1.5 MiB", or "?"
struct bh_figure bh_show_count(uint64_t count); // "388,360", or "?"
struct bh_figure bh_show_time(uint64_t ns);     // "12 ms"

bool bh_parse_size(const char *text, uint64_t *bytes); // "30M", "1.5GiB", "4096"
bool bh_parse_time(const char *text, uint64_t *ns);    // "100ms", "1.5s", "0"
bool bh_parse_count(const char *text, uint64_t *count);

static inline uint64_t bh_known(uint64_t quantity)
{
	return quantity == BH_UNKNOWN ? 0 : quantity;
}

static inline uint64_t bh_sum(uint64_t quantity, uint64_t other)
{
	return quantity == BH_UNKNOWN || other == BH_UNKNOWN ? BH_UNKNOWN : quantity + other;
}

static inline const char *bh_plural(uint64_t count, const char *one, const char *many)
{
	return count == 1 ? one : many;
}

struct bh_phrase {
	char text[96];
};

struct bh_phrase bh_show_many(uint64_t count, const char *one, const char *many); // "1,200 rows"
