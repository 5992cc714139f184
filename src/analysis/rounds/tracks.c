#include "analysis/rounds/tracks.h"

#define CALLS_FOR_ONE                                                                              \
	50 // a count has to rise by one for so many calls, and data by a byte for each

static uint64_t key_of(struct bh_track track)
{
	return bh_mix(bh_mix(bh_mix(1, track.quantity), track.subject), track.pid);
}

// Lists are largest first, so the first row of a subject is its largest.
static void add(struct bh_tracks *tracks, struct bh_track of, struct bh_amount more)
{
	struct bh_track *track = BH_INDEXED(tracks->all, &tracks->index, key_of(of), of);
	struct bh_amount *level = &track->levels[tracks->reading_count];
	if (!level->is_seen)
		track->index = of.index;
	level->value = bh_sum(level->value, more.value);
	level->bytes += bh_known(more.bytes);
	level->pinned_bytes += more.pinned_bytes;
	level->is_seen = true;
}

static void add_count(struct bh_tracks *tracks, struct bh_track of, enum bh_quantity quantity,
		      uint64_t count, uint64_t bytes)
{
	of.quantity = quantity;
	add(tracks, of, (struct bh_amount){.value = count, .bytes = bytes});
}

// The room in a binary that is appended to doubles now and then, and would hide a steady rise.
static void add_data(struct bh_tracks *tracks, struct bh_track of, enum bh_quantity quantity,
		     uint64_t bytes, const struct bh_binary_sum *binaries)
{
	of.quantity = quantity;
	struct bh_binary_sum sum = binaries ? *binaries : (struct bh_binary_sum){0};
	add(tracks, of,
	    (struct bh_amount){.value = bh_sum(bytes, bh_less(sum.live_bytes, sum.spare_bytes)),
			       .bytes = bh_sum(bytes, sum.live_bytes),
			       .pinned_bytes = sum.pinned_bytes});
}

// A sensitive process never shows its data, and must not hide that of its group.
static void add_process(struct bh_tracks *tracks, struct bh_track of,
			const struct bh_process_row *row)
{
	const struct bh_vitals *vitals = &row->vitals;
	if (vitals->gap != BH_GAP_SENSITIVE)
		add_data(tracks, of, BH_OF_DATA,
			 bh_has_terms(vitals) ? row->reached_bytes + bh_known(vitals->stack_bytes)
					      : BH_UNKNOWN,
			 row->binaries);
	add_count(tracks, of, BH_OF_MESSAGES, row->message_count,
		  row->backlog_bytes + row->backlog_binary_bytes);
	add_count(tracks, of, BH_OF_MONITORS, row->monitor_count, vitals->ties.monitoring_bytes);
	add_count(tracks, of, BH_OF_ALIASES, vitals->ties.counts[BH_ALIAS],
		  vitals->ties.shares[BH_ALIAS]);
}

static void add_processes(struct bh_tracks *tracks, const bh_process_rows *rows)
{
	for (size_t i = 0; i < rows->count; i++) {
		const struct bh_process_row *row = &rows->at[i];
		struct bh_track of = {.subject = row->group_key, .index = i};
		add_count(tracks, of, BH_OF_MEMBERS, 1, bh_whole_size(row));
		add_process(tracks, of, row);
		of.pid = row->vitals.pid;
		add_process(tracks, of, row);
	}
}

static void add_tables(struct bh_tracks *tracks, const struct bh_reading *reading)
{
	for (size_t i = 0; i < reading->tables.count; i++) {
		const struct bh_table_row *table = &reading->tables.at[i];
		struct bh_track of = {.subject = bh_table_family(reading->node, &table->ets),
				      .index = i};
		const struct bh_binary_sum *binaries = bh_binaries_of(
			&reading->binaries, (struct bh_owner){BH_OF_TABLE, table->index});
		add_count(tracks, of, BH_OF_LIKE_TABLES, 1, table->total_bytes);
		add_data(tracks, of, BH_OF_ROW_DATA, table->ets.memory_bytes, binaries);
		of.quantity = BH_OF_ROWS;
		add(tracks, of,
		    (struct bh_amount){.value = table->ets.row_count,
				       .bytes = table->ets.memory_bytes + binaries->live_bytes,
				       .pinned_bytes = binaries->pinned_bytes});
	}
}

static void add_stores(struct bh_tracks *tracks, const struct bh_reading *reading)
{
	const struct bh_store_summaries *stores = &reading->summaries;
	for (size_t i = 0; i < stores->timers.count; i++) {
		const struct bh_timer_row *row = &stores->timers.at[i];
		add_count(tracks, (struct bh_track){.subject = bh_text_key(row->shape), .index = i},
			  BH_OF_PENDING_TIMERS, row->count, row->memory_bytes);
	}
	for (size_t i = 0; i < stores->ports.count; i++) {
		const struct bh_port_row *row = &stores->ports.at[i];
		add_count(tracks, (struct bh_track){.subject = row->driver, .index = i},
			  BH_OF_OPEN_PORTS, row->count, row->memory_bytes);
	}
	for (size_t i = 0; i < stores->terms.count; i++) {
		const struct bh_term_row *row = &stores->terms.at[i];
		struct bh_track of = {.subject = bh_text_key(row->key), .index = i};
		add_count(tracks, of, BH_OF_TERM_KEYS, row->count, row->total_bytes);
		add_data(tracks, of, BH_OF_TERM_DATA, row->total_bytes, NULL);
	}
	BH_EACH(module, stores->modules)
		add_count(tracks, (struct bh_track){0}, BH_OF_LOADED_MODULES, 1,
			  module->memory_bytes);
	add_count(tracks, (struct bh_track){0}, BH_OF_ATOM_NAMES, stores->atoms.count,
		  reading->ledger.rows[BH_ATOMS].bytes);
	for (enum bh_owner_kind kind = 0; kind < BH_OWNER_KINDS; kind++) {
		tracks->unread_count += reading->stores->is_unread[kind];
		tracks->is_unread[kind] |= reading->stores->is_unread[kind];
	}
}

void bh_tracks_add(struct bh_tracks *tracks, const struct bh_reading *reading)
{
	add_processes(tracks, &reading->processes.rows);
	add_tables(tracks, reading);
	add_stores(tracks, reading);
	for (enum bh_gap gap = BH_GAP_PARTIAL; gap < BH_GAP_KINDS; gap++) {
		if (gap != BH_GAP_SENSITIVE)
			tracks->unread_count += bh_source_gap_count(reading->source, gap);
	}
	tracks->reading_count++;
}

void bh_tracks_deinit(struct bh_tracks *tracks)
{
	free(tracks->all.at);
	bh_map_deinit(&tracks->index);
}

static enum bh_owner_kind store_of(enum bh_quantity quantity)
{
	static const enum bh_owner_kind stores[] = {
		[BH_OF_LIKE_TABLES] = BH_OF_TABLE,
		[BH_OF_ROWS] = BH_OF_TABLE,
		[BH_OF_ROW_DATA] = BH_OF_TABLE,
		[BH_OF_PENDING_TIMERS] = BH_OF_TIMERS,
		[BH_OF_OPEN_PORTS] = BH_OF_PORT,
		[BH_OF_TERM_KEYS] = BH_OF_PERSISTENT_TERM,
		[BH_OF_TERM_DATA] = BH_OF_PERSISTENT_TERM,
		[BH_OF_ATOM_NAMES] = BH_OF_VM,
		[BH_OF_LOADED_MODULES] = BH_OF_MODULE,
	};
	return stores[quantity];
}

// What a reading does not have is zero there, unless its store could not be read. A process
// that is new has not grown.
bool bh_track_leaks(const struct bh_tracks *tracks, const struct bh_track *track,
		    uint64_t call_count)
{
	uint64_t least =
		bh_is_in_bytes(track->quantity) ? call_count : (call_count - 1) / CALLS_FOR_ONE + 1;
	if ((track->pid && !track->levels->is_seen) || tracks->is_unread[store_of(track->quantity)])
		return false;
	for (size_t i = 1; i < tracks->reading_count; i++) {
		uint64_t before = track->levels[i - 1].value;
		uint64_t after = track->levels[i].value;
		if (before == BH_UNKNOWN || after == BH_UNKNOWN || bh_less(after, before) < least)
			return false;
	}
	return true;
}

void bh_tracks_set_apart(struct bh_tracks *tracks, uint64_t call_count)
{
	BH_EACH(member, tracks->all) {
		if (!member->pid || !bh_track_leaks(tracks, member, call_count))
			continue;
		// The group has a track already, so none is added.
		struct bh_track of = {.quantity = member->quantity, .subject = member->subject};
		struct bh_track *group = BH_INDEXED(tracks->all, &tracks->index, key_of(of), of);
		for (size_t i = 0; i < tracks->reading_count; i++) {
			struct bh_amount *sum = &group->levels[i];
			sum->value -= sum->value == BH_UNKNOWN ? 0 : member->levels[i].value;
			sum->bytes -= member->levels[i].bytes;
			sum->pinned_bytes -= member->levels[i].pinned_bytes;
		}
	}
}
