// Rows that are measured again and again, with how fast each grows.
#pragma once

#include "analysis/node/ledger.h"

// Growth is taken over three to six seconds, from one of two marks that leapfrog. A shorter time
// would show only when heaps collect.
enum bh_mark {
	BH_FAR_MARK,
	BH_NEAR_MARK,
	BH_MARKS
};

struct bh_amount {
	uint64_t bytes, count; // each may be BH_UNKNOWN
};

struct bh_meter_row {
	uint64_t key;
	struct bh_amount now, marks[BH_MARKS];
	int64_t bytes_per_second, count_per_second; // BH_NO_CHANGE until there are two readings
	uint32_t reading;                           // the last that had it
};

// Its rows are structures of `stride` bytes that begin with a bh_meter_row. Set that and zero the
// rest.
struct bh_meter {
	size_t stride;
	BH_VEC(char) rows; // counted in rows
	struct bh_map index;
	uint32_t reading_count;
	uint64_t mark_ns[BH_MARKS];
	uint64_t window_ns;       // over which the rates were taken, or 0
	bool lists_all[BH_MARKS]; // so that what was absent then was nothing
};

// A reading is any number of these, and then bh_meter_close. A new row is zeroed but for its
// beginning. The result lasts until the next call.
void *bh_meter_set(struct bh_meter *meter, uint64_t key, struct bh_amount amount);
void *bh_meter_find(const struct bh_meter *meter, uint64_t key); // or NULL
// For a row that goes to another total: its marks are taken from one and added to the other, so
// that the move is no growth.
void bh_meter_move(const struct bh_meter_row *row, struct bh_meter_row *from,
		   struct bh_meter_row *to);

typedef void bh_row_end(void *context, void *row);
// Drops the rows that the reading did not have, telling `end` if that is set. If the reading is
// not whole, they stay and are unknown.
void bh_meter_close(struct bh_meter *meter, uint64_t now_ns, bool is_whole, bh_row_end *end,
		    void *context);
void bh_meter_rate(struct bh_meter *meter); // again, after rows of the last reading were corrected
void bh_meter_deinit(struct bh_meter *meter);

static inline void *bh_meter_at(const struct bh_meter *meter, size_t index)
{
	return meter->rows.at + index * meter->stride;
}
