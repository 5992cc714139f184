#include "top/meter.h"

#define LEAST_WINDOW (3 * BH_SECOND)

void *bh_meter_set(struct bh_meter *meter, uint64_t key, struct bh_amount amount)
{
	bool is_new = false;
	struct bh_meter_row *row =
		bh_indexed(&meter->rows, meter->stride, &meter->index, key, &is_new);
	if (is_new) {
		memset(row, 0, meter->stride);
		row->key = key;
		row->bytes_per_second = row->count_per_second = BH_NO_CHANGE;
		for (enum bh_mark mark = 0; mark < BH_MARKS; mark++) {
			if (!meter->lists_all[mark])
				row->marks[mark] = (struct bh_amount){BH_UNKNOWN, BH_UNKNOWN};
		}
	}
	row->now = amount;
	row->reading = meter->reading_count + 1;
	return row;
}

void *bh_meter_find(const struct bh_meter *meter, uint64_t key)
{
	uint64_t number = bh_map_get(&meter->index, key);
	return number ? bh_meter_at(meter, number - 1) : NULL;
}

static void move_part(uint64_t part, uint64_t *from, uint64_t *to)
{
	*from = *from == BH_UNKNOWN ? *from : bh_less(*from, bh_known(part));
	*to = bh_sum(*to, bh_known(part));
}

void bh_meter_move(const struct bh_meter_row *row, struct bh_meter_row *from,
		   struct bh_meter_row *to)
{
	for (enum bh_mark mark = 0; mark < BH_MARKS; mark++) {
		move_part(row->marks[mark].bytes, &from->marks[mark].bytes, &to->marks[mark].bytes);
		move_part(row->marks[mark].count, &from->marks[mark].count, &to->marks[mark].count);
	}
}

static int64_t rate(uint64_t before, uint64_t now, uint64_t window_ns)
{
	if (!window_ns || bh_sum(before, now) == BH_UNKNOWN)
		return BH_NO_CHANGE;
	return (int64_t)((double)(int64_t)(now - before) * BH_SECOND / (double)window_ns);
}

void bh_meter_rate(struct bh_meter *meter)
{
	for (size_t i = 0; i < meter->rows.count; i++) {
		struct bh_meter_row *row = bh_meter_at(meter, i);
		const struct bh_amount *far = &row->marks[BH_FAR_MARK];
		row->bytes_per_second = rate(far->bytes, row->now.bytes, meter->window_ns);
		row->count_per_second = rate(far->count, row->now.count, meter->window_ns);
	}
}

static void drop_ended(struct bh_meter *meter, bh_row_end *end, void *context)
{
	size_t kept = 0;
	for (size_t i = 0; i < meter->rows.count; i++) {
		struct bh_meter_row *row = bh_meter_at(meter, i);
		if (row->reading == meter->reading_count)
			memmove(bh_meter_at(meter, kept++), row, meter->stride);
		else if (end)
			end(context, row);
	}
	if (kept == meter->rows.count)
		return;
	meter->rows.count = kept;
	bh_map_deinit(&meter->index);
	for (size_t i = 0; i < kept; i++)
		*bh_map_at(&meter->index, ((struct bh_meter_row *)bh_meter_at(meter, i))->key) =
			i + 1;
}

void bh_meter_close(struct bh_meter *meter, uint64_t now_ns, bool is_whole, bh_row_end *end,
		    void *context)
{
	bool is_first = !meter->reading_count++;
	bool is_due = is_first || now_ns >= meter->mark_ns[BH_NEAR_MARK] + LEAST_WINDOW;
	if (is_whole)
		drop_ended(meter, end, context);
	if (is_due) {
		meter->mark_ns[BH_FAR_MARK] = is_first ? now_ns : meter->mark_ns[BH_NEAR_MARK];
		meter->lists_all[BH_FAR_MARK] =
			is_first ? is_whole : meter->lists_all[BH_NEAR_MARK];
		meter->mark_ns[BH_NEAR_MARK] = now_ns;
		meter->lists_all[BH_NEAR_MARK] = is_whole;
	}
	meter->window_ns = now_ns - meter->mark_ns[BH_FAR_MARK];
	for (size_t i = 0; i < meter->rows.count; i++) {
		struct bh_meter_row *row = bh_meter_at(meter, i);
		if (row->reading != meter->reading_count)
			row->now = (struct bh_amount){BH_UNKNOWN, BH_UNKNOWN};
		if (is_due) {
			row->marks[BH_FAR_MARK] = is_first ? row->now : row->marks[BH_NEAR_MARK];
			row->marks[BH_NEAR_MARK] = row->now;
		}
	}
	bh_meter_rate(meter);
}

void bh_meter_deinit(struct bh_meter *meter)
{
	free(meter->rows.at);
	bh_map_deinit(&meter->index);
}
