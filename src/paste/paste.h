// What instrument:allocations() and instrument:carriers() returned, read from a shell's transcript.
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

#define BH_PASTE_MOST_BYTES (64 * BH_MIB)
#define BH_PASTE_MOST_ROWS 1000000

struct bh_bounds {
	uint64_t bytes, bytes_max; // the latter BH_UNKNOWN if there is no upper bound
};

// A histogram can be read in two ways. With S for its start, the manual has bucket N end at S *
// 2^N, and so has the VM from OTP 27. Up to OTP 26 the VM ends it at S * (2^(N+1) - 1), about twice
// that.
struct bh_blocks {
	uint64_t count; // of those that were printed
	struct bh_bounds documented, wide;
};

enum bh_buckets {
	BH_BUCKETS_EITHER, // the paste does not say which release printed it
	BH_BUCKETS_DOCUMENTED,
	BH_BUCKETS_WIDE,
};

struct bh_histogram {
	const char *origin; // an atom's text, "<0.1.0>", "#Port<0.1>" or "module:function/1"
	const char *type;
	bool has_named_origin; // an atom
	bool is_whole;
	struct bh_blocks blocks;
};

struct bh_pasted_carrier {
	const char *allocator;
	uint64_t bytes, unscanned_bytes;
	uint64_t block_count, block_bytes, free_bytes; // BH_UNKNOWN if elided
	bool is_pooled;
};

// The value of one call. No sum over its rows reaches 2^62.
struct bh_pasted_result {
	uint64_t seen_count; // how many such values the paste has, of which this is the fullest
	uint64_t line;       // where it starts
	uint64_t stop_line;  // where it is cut off or stops making sense, or 0
	bool is_elided;
	uint64_t histogram_start;
	uint64_t unscanned_bytes;
	BH_VEC(struct bh_histogram) histograms;
	BH_VEC(struct bh_pasted_carrier) carriers;
};

struct bh_paste {
	struct bh_pasted_result allocations, carriers;
	uint64_t otp_release;    // BH_UNKNOWN without a banner
	const char *erts, *node; // from the banner and the prompt, or NULL
	enum bh_buckets buckets;
	bool is_elixir;
	bool has_refusal; // {error,not_enabled}
	struct bh_arena names;
	const char *argument; // that names it on a command line
	bh_strings warnings;
};

// Depends on nothing but the bytes, and takes time in proportion to them. If they are not about
// `instrument` at all, there is no error and `*paste` is NULL.
struct bh_error *bh_paste_create(struct bh_bytes text, struct bh_paste **paste);
void bh_paste_destroy(struct bh_paste *paste);

static inline bool bh_result_is_whole(const struct bh_pasted_result *result)
{
	return !result->is_elided && !result->stop_line;
}

static inline bool bh_paste_is_whole(const struct bh_paste *paste)
{
	return bh_result_is_whole(&paste->allocations) && bh_result_is_whole(&paste->carriers);
}

static inline void bh_bounds_add(struct bh_bounds *sum, struct bh_bounds more)
{
	bool is_open = sum->bytes_max == BH_UNKNOWN || more.bytes_max == BH_UNKNOWN;
	sum->bytes += more.bytes;
	sum->bytes_max = is_open ? BH_UNKNOWN : sum->bytes_max + more.bytes_max;
}

static inline void bh_blocks_add(struct bh_blocks *sum, struct bh_blocks more)
{
	sum->count += more.count;
	bh_bounds_add(&sum->documented, more.documented);
	bh_bounds_add(&sum->wide, more.wide);
}

static inline void bh_blocks_leave_open(struct bh_blocks *blocks)
{
	blocks->documented.bytes_max = blocks->wide.bytes_max = BH_UNKNOWN;
}
