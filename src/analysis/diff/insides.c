#include "analysis/diff/insides.h"

#include "analysis/diagnosis/rules.h"

#include <ctype.h>

#define MOST_SAMPLED 128 // of the members that are too small to have their detail already
#define MOVED_SHARE 10

struct survey {
	struct bh_diff *diff;
	struct bh_comparison paths, shapes;
	bool has_all_paths[BH_SIDES], has_all_shapes[BH_SIDES];
	bool is_estimate;
};

static struct survey begin(struct bh_diff *diff)
{
	return (struct survey){
		.diff = diff, .has_all_paths = {true, true}, .has_all_shapes = {true, true}};
}

// Without the line of a frame, which a deploy changes: `cache:load/2:44.y0`.
static uint64_t path_key(const char *path)
{
	BH_AUTO_TEXT bh_text key = {0};
	for (const char *at = path; *at; at++) {
		if (*at == ':' && at > path && isdigit((unsigned char)at[-1]))
			at += strspn(at + 1, "0123456789");
		else
			BH_PUSH(key, *at);
	}
	return bh_text_key(bh_text_string(&key));
}

static uint64_t scaled(uint64_t quantity, double scale)
{
	return (uint64_t)((double)quantity * scale + 0.5);
}

// A dump has no lines, names of fields or names of closures, so those match only another dump's.
static void add_detail(struct survey *survey, enum bh_side side, const struct bh_detail *detail,
		       double scale)
{
	bool is_mixed = bh_has_one_dump(survey->diff);
	survey->has_all_paths[side] &= detail->holders.count >= detail->holder_count;
	survey->has_all_shapes[side] &= detail->shapes.count >= detail->shape_count;
	BH_EACH(holder, detail->holders) {
		if (!is_mixed)
			bh_compare(&survey->paths, side, path_key(holder->path), holder->path,
				   scaled(holder->retained_bytes, scale),
				   scaled(holder->count, scale));
	}
	BH_EACH(shape, detail->shapes) {
		if (!is_mixed || !bh_starts_with(shape->shape, "fun "))
			bh_compare(&survey->shapes, side, bh_text_key(shape->shape), shape->shape,
				   scaled(shape->retained_bytes, scale),
				   scaled(shape->count, scale));
	}
}

// Data changes its path when a process moves on to another function. So a path that one side lacks
// is new or gone only if the other side has lost no path that it could have had.
static void doubt_moves(bh_changes *paths)
{
	uint64_t lone_bytes[BH_SIDES] = {0};
	BH_EACH(path, *paths) {
		enum bh_side side = path->is_seen[BH_NEW] ? BH_NEW : BH_OLD;
		if (!path->is_seen[!side] && !bh_starts_with(path->name, "mailbox["))
			lone_bytes[side] = bh_max(lone_bytes[side], path->bytes[side]);
	}
	BH_EACH(path, *paths) {
		enum bh_side side = path->is_seen[BH_NEW] ? BH_NEW : BH_OLD;
		if (path->is_seen[!side] || bh_starts_with(path->name, "mailbox[") ||
		    lone_bytes[!side] * MOVED_SHARE < path->bytes[side])
			continue;
		path->bytes[!side] = path->counts[!side] = BH_UNKNOWN;
		bh_change_settle(path);
	}
}

// `subject` has the owner's name, and its pid or table.
static void finish(struct survey *survey, const struct bh_change *subject,
		   struct bh_insides *insides)
{
	bh_comparison_close(&survey->paths, survey->has_all_paths);
	bh_comparison_close(&survey->shapes, survey->has_all_shapes);
	*insides = (struct bh_insides){survey->paths.rows, survey->shapes.rows};
	doubt_moves(&insides->paths);
	bh_changes *lists[] = {&insides->paths, &insides->shapes};
	for (size_t i = 0; i < BH_COUNT(lists); i++) {
		bh_changes_rank(lists[i]);
		BH_EACH(change, *lists[i]) {
			change->is_inferred = survey->is_estimate;
			change->owner = bh_format("%s", subject->owner);
			change->table = subject->table ? bh_format("%s", subject->table) : NULL;
			change->pids[BH_NEW] = subject->pids[BH_NEW];
		}
	}
}

static uint64_t data_bytes(const struct bh_process_row *row)
{
	return row->reached_bytes + row->own_binary_bytes + row->backlog_bytes +
	       row->backlog_binary_bytes;
}

// The small members of a large group are sampled, evenly by size.
static void add_members(struct survey *survey, enum bh_side side, const bh_members *members)
{
	struct bh_verdict *verdict = survey->diff->sides[side];
	bh_members small = {0};
	uint64_t small_bytes = 0;
	BH_EACH(row, *members) {
		survey->is_estimate |= (*row)->vitals.gap || (*row)->live_bytes == BH_UNKNOWN;
		if ((*row)->detail) {
			add_detail(survey, side, (*row)->detail, 1);
		} else {
			BH_PUSH(small, *row);
			small_bytes += data_bytes(*row);
		}
	}
	bh_members sample = {0};
	uint64_t sample_bytes = 0;
	size_t count = bh_min(small.count, MOST_SAMPLED);
	for (size_t i = 0; i < count; i++) {
		struct bh_process_row *row = small.at[(2 * i + 1) * small.count / (2 * count)];
		if (bh_detail_of(verdict, row)) {
			BH_PUSH(sample, row);
			sample_bytes += data_bytes(row);
		}
	}
	survey->is_estimate |= sample.count < small.count;
	if (small_bytes && !sample_bytes)
		survey->has_all_paths[side] = survey->has_all_shapes[side] = false;
	BH_EACH(row, sample)
		add_detail(survey, side, (*row)->detail,
			   sample_bytes ? (double)small_bytes / (double)sample_bytes : 1);
	free((void *)small.at);
	free((void *)sample.at);
}

void bh_look_into_group(struct bh_diff *diff, struct bh_group_pair *group, const char *subject,
			struct bh_insides *insides)
{
	*insides = (struct bh_insides){0};
	if (group->has_unread_terms || group->change.growth_bytes == BH_NO_CHANGE)
		return;
	struct survey survey = begin(diff);
	for (enum bh_side side = 0; side < BH_SIDES; side++)
		add_members(&survey, side, &group->members[side]);
	finish(&survey,
	       &(struct bh_change){.owner = (char *)subject,
				   .pids[BH_NEW] = group->change.pids[BH_NEW]},
	       insides);
}

uint64_t bh_table_key(const struct bh_reading *reading, const struct bh_table_row *table)
{
	const char *name = bh_atom_text(reading->node, table->ets.name).at;
	return bh_text_key(name ? name : "");
}

void bh_look_into_tables(struct bh_diff *diff, const struct bh_change *tables,
			 struct bh_insides *insides)
{
	*insides = (struct bh_insides){0};
	if (!bh_source_has(bh_side_source(diff, BH_OLD), BH_HAS_HEAPS) ||
	    !bh_source_has(bh_side_source(diff, BH_NEW), BH_HAS_HEAPS) ||
	    tables->growth_bytes == BH_NO_CHANGE)
		return;
	struct survey survey = begin(diff);
	for (enum bh_side side = 0; side < BH_SIDES; side++) {
		struct bh_reading *reading = &diff->sides[side]->reading;
		uint64_t count = 0;
		BH_EACH(table, reading->tables)
			count += bh_table_key(reading, table) == tables->key;
		// Tables are largest first, so this takes one from each run of like sizes.
		uint64_t step = bh_round_up(count, MOST_SAMPLED) / MOST_SAMPLED;
		uint64_t small_count = 0;
		BH_EACH(table, reading->tables) {
			bool is_whole = table->contents || step == 1;
			if (bh_table_key(reading, table) != tables->key ||
			    (!is_whole && small_count++ % bh_max(step, 1)))
				continue;
			survey.is_estimate |= !is_whole || table->ets.is_estimate;
			add_detail(&survey, side, &bh_reading_contents(reading, table)->detail,
				   is_whole ? 1 : (double)step);
		}
	}
	BH_AUTO_FREE char *owner = bh_format("table %s", tables->name);
	finish(&survey, &(struct bh_change){.owner = owner, .table = tables->name}, insides);
}

void bh_keep_insides(struct bh_diff *diff, struct bh_insides *insides)
{
	bh_changes_take(&diff->paths, &insides->paths);
	bh_changes_take(&diff->shapes, &insides->shapes);
}
