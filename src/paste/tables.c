#include "paste/tables.h"

#include "paste/estimate.h"

static void say_line(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	const struct bh_estimate_line *row = data;
	bh_text_add(out, bh_show_bounds(row->blocks.documented).text);
}

static void say_wide(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	const struct bh_estimate_line *row = data;
	bh_text_add(out, bh_show_bounds(row->wide).text);
}

#define ROW struct bh_estimate_line
static const struct bh_column pasted_line_columns[] = {
	BH_COLUMN(name, BH_TEXT,
		  "`heaps` stands for `heap_live`, `heap_garbage`, `heap_unused` and `stacks`",
		  BH_SHOWN(1, "WHERE")),
	BH_NAMED("bytes", blocks.documented.bytes, BH_SIZE, "the lower bound", BH_OR_NULL,
		 BH_SHOWN(2, "SIZE"), .say = say_line),
	BH_NAMED("bytes_max", blocks.documented.bytes_max, BH_SIZE,
		 "the upper bound, if there is one", BH_OR_NULL),
	BH_NAMED("wide_bytes", wide.bytes, BH_SIZE,
		 "the lower bound on OTP 21 to 26; `null` if the paste is from a later release",
		 BH_OR_NULL, BH_SHOWN(3, "ON OTP 21-26"), .say = say_wide),
	BH_NAMED("wide_bytes_max", wide.bytes_max, BH_SIZE, "", BH_OR_NULL),
};
BH_ROW_KIND(pasted_line, "A line of the ledger, as far as a [paste](../guides/paste.md) shows it.");
#undef ROW

static void say_size(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	const struct bh_allocation_row *row = data;
	bool is_blank = row->block_count == BH_UNKNOWN && !row->blocks.count;
	bh_text_add(out, is_blank ? "?" : bh_show_bounds(row->blocks.documented).text);
}

#define ROW struct bh_allocation_row
static const struct bh_column pasted_allocation_columns[] = {
	BH_COLUMN(origin, BH_TEXT, "", BH_SHOWN(3, "ORIGIN")),
	BH_COLUMN(type, BH_TEXT, "", BH_SHOWN(4, "TYPE")),
	BH_COLUMN(block_count, BH_NUMBER, "unknown if the histogram is not whole", BH_OR_NULL,
		  BH_SHOWN(2, "BLOCKS")),
	BH_COLUMN(meaning, BH_TEXT, "", BH_OR_NULL, BH_SHOWN(5, "MEANING")),
	BH_NAMED("bytes", blocks.documented.bytes, BH_SIZE, "the lower bound", BH_OR_NULL,
		 BH_SHOWN(1, "SIZE"), .say = say_size),
	BH_NAMED("bytes_max", blocks.documented.bytes_max, BH_SIZE,
		 "the upper bound, if there is one", BH_OR_NULL),
	BH_NAMED("wide_bytes", wide.bytes, BH_SIZE,
		 "the lower bound on OTP 21 to 26; `null` if the paste is from a later release",
		 BH_OR_NULL),
	BH_NAMED("wide_bytes_max", wide.bytes_max, BH_SIZE, "", BH_OR_NULL),
};
BH_ROW_KIND(pasted_allocation, "The blocks of one origin and type in a paste.");
#undef ROW

#define ROW struct bh_allocator_row
static const struct bh_column pasted_allocator_columns[] = {
	BH_COLUMN(name, BH_TEXT, "", BH_SHOWN(1, "ALLOCATOR")),
	BH_COLUMN(carrier_bytes, BH_SIZE, "", BH_SHOWN(3, "SIZE")),
	BH_COLUMN(block_bytes, BH_SIZE, "", BH_OR_NULL, BH_SHOWN(4, "USED")),
	BH_COLUMN(free_bytes, BH_SIZE, "", BH_OR_NULL, BH_SHOWN(5, "FREE")),
	BH_COLUMN(unscanned_bytes, BH_SIZE, ""),
	BH_COLUMN(carrier_count, BH_NUMBER, "", BH_SHOWN(2, "CARRIERS")),
	BH_COLUMN(pooled_count, BH_NUMBER, ""),
	BH_COLUMN(block_count, BH_NUMBER, "", BH_OR_NULL),
	BH_COLUMN(meaning, BH_TEXT, "", BH_OR_NULL, BH_SHOWN(6, "MEANING")),
};
BH_ROW_KIND(pasted_allocator, "The carriers of one allocator in a paste.");
#undef ROW
