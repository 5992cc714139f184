#include "analysis/process/crowds.h"

#include "base/sort.h"

#define KEPT_SHARE 6   // of the rows, for each of three reasons
#define MOST_KINDS 256 // past these, sizes no longer tell crowds apart

static uint64_t magnitude(uint64_t value)
{
	return value == BH_UNKNOWN ? value : value ? 64 - (uint64_t)__builtin_clzll(value) : 0;
}

static bh_term id_of(const struct bh_process_row *row, bool by_size)
{
	const struct bh_vitals *vitals = &row->vitals;
	const uint64_t figures[] = {
		vitals->memory_bytes, row->live_bytes,       row->mailbox_bytes, row->message_count,
		row->binary_bytes,    row->own_binary_bytes, vitals->heap_bytes, vitals->ties.bytes,
	};
	uint64_t hash =
		bh_mix(row->group_key, (uint64_t)row->doing << 24 | (uint64_t)vitals->gap << 16 |
					       (uint64_t)vitals->status << 8 | by_size);
	for (size_t i = 0; i < BH_COUNT(figures); i++)
		hash = bh_mix(hash, by_size ? magnitude(figures[i]) : figures[i] == BH_UNKNOWN);
	return bh_make_small((int64_t)(hash >> 6));
}

static void add_figures(struct bh_process_row *sum, const struct bh_process_row *row)
{
#define ADD(member) (sum->member = bh_sum(sum->member, row->member))
	ADD(count);
	ADD(vitals.memory_bytes);
	ADD(vitals.heap_bytes);
	ADD(vitals.stack_bytes);
	ADD(vitals.queue_bytes);
	ADD(vitals.message_count);
	ADD(vitals.binary_bytes);
	ADD(vitals.ties.bytes);
	ADD(vitals.ties.monitoring_bytes);
	for (enum bh_tie tie = 0; tie < BH_TIE_KINDS; tie++) {
		ADD(vitals.ties.counts[tie]);
		ADD(vitals.ties.shares[tie]);
	}
	ADD(live_bytes);
	ADD(mailbox_bytes);
	ADD(message_count);
	ADD(binary_bytes);
	ADD(reached_bytes);
	ADD(backlog_bytes);
	ADD(own_binary_bytes);
	ADD(backlog_binary_bytes);
	ADD(spare_bytes);
	ADD(absent_bytes);
	ADD(unclaimed_bytes);
#undef ADD
}

struct bh_process_row *bh_crowds_add(struct bh_crowds *crowds, bh_term id,
				     const struct bh_process_row *row)
{
	struct bh_process_row *crowd = BH_INDEXED(
		crowds->rows, &crowds->index, id,
		(struct bh_process_row){
			.vitals = {.pid = id, .status = row->vitals.status, .gap = row->vitals.gap},
			.behaviour = row->behaviour,
			.origin = row->origin,
			.duty = row->duty,
			.group_key = row->group_key,
			.doing = row->doing});
	add_figures(crowd, row);
	return crowd;
}

void bh_crowds_deinit(struct bh_crowds *crowds)
{
	free(crowds->rows.at);
	bh_map_deinit(&crowds->index);
}

// Chooses the first so many rows by one figure, without sorting the rows.
struct ranking {
	size_t offset;
	uint64_t least;
	size_t ties_left; // of the rows that have just that
};

static uint64_t figure_of(const struct bh_process_row *row, size_t offset)
{
	return offset ? bh_known(bh_load(row, offset, BH_WORD))
		      : row->unclaimed_bytes + bh_known(row->binary_bytes);
}

static struct ranking rank(const bh_process_rows *rows, size_t offset, size_t count)
{
	BH_AUTO_FREE uint64_t *figures = bh_alloc(rows->count, sizeof(*figures));
	for (size_t i = 0; i < rows->count; i++)
		figures[i] = figure_of(&rows->at[i], offset);
	bh_sort_words(figures, rows->count);
	struct ranking ranking = {.offset = offset, .least = figures[rows->count - count]};
	for (size_t i = rows->count - count; i < rows->count; i++)
		ranking.ties_left += figures[i] == ranking.least;
	return ranking;
}

static bool is_ranked(struct ranking *ranking, const struct bh_process_row *row)
{
	uint64_t figure = figure_of(row, ranking->offset);
	if (figure != ranking->least || !ranking->ties_left)
		return figure > ranking->least;
	ranking->ties_left--;
	return true;
}

size_t bh_crowds_absorb(struct bh_crowds *crowds, bh_process_rows *rows, size_t rank_offset,
			struct bh_map *ids)
{
	size_t quota = rows->count / KEPT_SHARE + 1;
	BH_SORT(*rows, bh_compare_sizes);
	struct ranking ranking = rank(rows, rank_offset, quota);
	struct bh_map kinds = {0};
	size_t kept = 0;
	size_t named = 0;
	BH_EACH(row, *rows) {
		bh_term id = id_of(row, true);
		if (!bh_map_get(&crowds->index, id) &&
		    (crowds->rows.count >= MOST_KINDS ||
		     (kinds.count >= MOST_KINDS && !bh_map_get(&kinds, id))))
			id = id_of(row, false);
		bool is_first = !(*bh_map_at(&kinds, id))++;
		if (is_ranked(&ranking, row) || is_first || row < rows->at + quota ||
		    (row->vitals.name && named++ < quota)) {
			rows->at[kept++] = *row;
			continue;
		}
		*bh_map_at(ids, row->vitals.pid) = id;
		bh_crowds_add(crowds, id, row);
		bh_process_row_deinit(row);
	}
	rows->count = kept;
	bh_map_deinit(&kinds);
	return quota;
}

static int compare_copies(const void *a, const void *b)
{
	const struct bh_copy_row *left = a;
	const struct bh_copy_row *right = b;
	int order = bh_order(left->print.hash, right->print.hash);
	order = order ? order : bh_order(left->pid, right->pid);
	return order ? order : bh_order(left->print.position, right->print.position);
}

// Returns how many copies of crowds are left.
static size_t merge_copies(bh_copy_rows *copies, uint64_t least_bytes)
{
	size_t kept = 0;
	size_t left = 0;
	BH_EACH(copy, *copies) {
		if (kept && bh_is_crowd(copy->pid) &&
		    !compare_copies(copy, &copies->at[kept - 1])) {
			copies->at[kept - 1].count += copy->count;
			copies->at[kept - 1].process_count += copy->process_count;
		} else if (!bh_is_crowd(copy->pid) ||
			   (copy->count - 1) * copy->print.size_bytes >= least_bytes) {
			left += bh_is_crowd(copy->pid);
			copies->at[kept++] = *copy;
		}
	}
	copies->count = kept;
	return left;
}

void bh_crowds_absorb_copies(bh_copy_rows *copies, const struct bh_map *ids, size_t most)
{
	BH_EACH(copy, *copies) {
		bh_term id = bh_map_get(ids, copy->pid);
		copy->pid = id ? id : copy->pid;
	}
	BH_SORT(*copies, compare_copies);
	for (uint64_t least_bytes = 0; merge_copies(copies, least_bytes) > most;)
		least_bytes = least_bytes * 2 + BH_KIB;
}
