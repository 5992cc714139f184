// All that is neither a process nor a table.
#include "analysis/diff/findings.h"
#include "analysis/diff/steps.h"

#define SHOWN_ROWS 3
#define NOTABLE_SHARE 10

typedef void lister(struct bh_comparison *rows, enum bh_side side, struct bh_verdict *verdict);

static void add(struct bh_comparison *rows, enum bh_side side, const char *name, uint64_t bytes,
		uint64_t count)
{
	bh_compare(rows, side, bh_text_key(name), name, bytes, count);
}

static const char *atom(struct bh_verdict *verdict, bh_term term)
{
	return bh_plain_name(verdict->node, verdict->view.style, term).at;
}

static void list_terms(struct bh_comparison *rows, enum bh_side side, struct bh_verdict *verdict)
{
	BH_EACH(row, verdict->reading.summaries.terms)
		add(rows, side, row->key, row->total_bytes, row->count);
}

static void list_timers(struct bh_comparison *rows, enum bh_side side, struct bh_verdict *verdict)
{
	const struct bh_reading *reading = &verdict->reading;
	BH_EACH(row, reading->summaries.timers)
		add(rows, side, row->shape, row->memory_bytes, row->count);
	add(rows, side, "binaries in their messages",
	    bh_binaries_of(&reading->binaries, (struct bh_owner){BH_OF_TIMERS})->live_bytes,
	    BH_UNKNOWN);
}

static void list_ports(struct bh_comparison *rows, enum bh_side side, struct bh_verdict *verdict)
{
	const struct bh_reading *reading = &verdict->reading;
	// A crash dump gives only the queues.
	BH_EACH(row, reading->summaries.ports)
		add(rows, side, atom(verdict, row->driver),
		    !bh_source_has(verdict->source, BH_HAS_STORED_TERMS)
			    ? row->queue_bytes
			    : row->memory_bytes + row->buffer_bytes,
		    row->count);
	for (struct bh_owner owner = {BH_OF_CONNECTION};
	     owner.id < reading->stores->connections.count; owner.id++)
		add(rows, side, atom(verdict, reading->stores->connections.at[owner.id].node),
		    bh_binaries_of(&reading->binaries, owner)->live_bytes, 1);
}

static void list_modules(struct bh_comparison *rows, enum bh_side side, struct bh_verdict *verdict)
{
	BH_EACH(row, verdict->reading.summaries.modules)
		add(rows, side, atom(verdict, row->name), row->memory_bytes, 1);
}

static const struct store {
	const struct bh_finding_kind *kind;
	const char *subject, *lead;
	enum bh_owner_kind owner;
	lister *list;
} stores[] = {
	{&bh_persistent_terms_kind, "persistent terms", "with the key", BH_OF_PERSISTENT_TERM,
	 list_terms},
	{&bh_timers_kind, "pending timers", "with", BH_OF_TIMERS, list_timers},
	{&bh_ports_kind, "ports, with their queues and buffers,", "of", BH_OF_PORT, list_ports},
	{&bh_code_kind, "modules and their literals", "in", BH_OF_MODULE, list_modules},
};

static void compare_store(struct bh_diff *diff, const struct store *store)
{
	struct bh_comparison comparison = {0};
	uint64_t bytes[BH_SIDES] = {0};
	for (enum bh_side side = 0; side < BH_SIDES; side++)
		store->list(&comparison, side, diff->sides[side]);
	bh_comparison_close(&comparison, (bool[]){true, true});
	bool is_estimate = store->owner == BH_OF_TIMERS &&
			   (bh_source_stores(bh_side_source(diff, BH_OLD))->are_timers_estimate ||
			    bh_source_stores(bh_side_source(diff, BH_NEW))->are_timers_estimate);
	BH_EACH(change, comparison.rows) {
		change->owner = bh_format("%s", store->kind->name);
		change->is_inferred = is_estimate;
		for (enum bh_side side = 0; side < BH_SIDES; side++)
			bytes[side] +=
				change->growth_bytes == BH_NO_CHANGE ? 0 : change->bytes[side];
	}
	bh_changes_rank(&comparison.rows);
	// Every node loads code as it goes.
	struct bh_finding *finding = (store->owner == BH_OF_MODULE ? bh_add_swing : bh_add_growth)(
		diff, store->kind, store->subject, (int64_t)(bytes[BH_NEW] - bytes[BH_OLD]),
		bytes[BH_NEW]);
	size_t shown = 0;
	BH_EACH(change, comparison.rows) {
		if (finding && change->growth_bytes > 0 && shown < SHOWN_ROWS &&
		    (!shown++ || change->weight * NOTABLE_SHARE >= finding->bytes))
			bh_cite_change(finding, store->lead, change);
	}
	if (finding && is_estimate)
		finding->is_inferred = true;
	bh_changes_take(&diff->stores, &comparison.rows);
}

static void find_atoms(struct bh_diff *diff)
{
	const struct bh_change *line = &diff->ledger.at[BH_ATOMS];
	const struct bh_atom_row *atoms = &diff->sides[BH_NEW]->reading.summaries.atoms;
	uint64_t counts[] = {diff->sides[BH_OLD]->reading.summaries.atoms.count, atoms->count};
	struct bh_finding *finding = bh_add_growth(diff, &bh_atoms_kind, "the atom table",
						   line->growth_bytes, line->bytes[BH_NEW]);
	if (!finding)
		return;
	if (counts[BH_OLD] && counts[BH_NEW])
		bh_cite_counts(finding, "atoms", counts);
	if (!bh_are_generated(atoms))
		return;
	bh_cite(finding, "%s of the newest %s are like %s",
		bh_show_count(atoms->pattern_count).text, bh_show_count(atoms->sample_count).text,
		atoms->pattern);
	// Long before they take much room, they reach their limit.
	if (bh_known(atoms->limit) &&
	    bh_less(counts[BH_NEW], counts[BH_OLD]) * NOTABLE_SHARE >= atoms->limit)
		finding->grade = BH_PROBLEM;
}

static void find_native(struct bh_diff *diff)
{
	const struct bh_change *line = &diff->ledger.at[BH_NATIVE];
	bool is_whole = bh_source_is_complete(bh_side_source(diff, BH_OLD)) &&
			bh_source_is_complete(bh_side_source(diff, BH_NEW));
	uint64_t bytes[BH_SIDES];
	if (line->growth_bytes == BH_NO_CHANGE)
		return;
	for (enum bh_side side = 0; side < BH_SIDES; side++)
		bytes[side] = bh_native_bytes(&diff->sides[side]->reading, is_whole);
	int64_t growth = (int64_t)(bytes[BH_NEW] - bytes[BH_OLD]);
	// The JIT allocates there too, for each module that is loaded.
	struct bh_finding *finding = bh_add_growth(
		diff, &bh_native_kind, "the memory of NIFs, drivers and other native code",
		bytes[BH_NEW] < diff->threshold_bytes ? 0 : growth, bytes[BH_NEW]);
	if (!finding)
		return;
	bh_cite_libraries(diff->sides[BH_NEW], finding);
	bh_point_to_trace(diff->sides[BH_NEW], finding);
}

static struct bh_finding *find_line(struct bh_diff *diff, enum bh_line line,
				    const struct bh_finding_kind *kind, const char *subject)
{
	const struct bh_change *change = &diff->ledger.at[line];
	return bh_add_swing(diff, kind, subject, change->growth_bytes, change->bytes[BH_NEW]);
}

static void find_waste(struct bh_diff *diff)
{
	struct bh_verdict *new = diff->sides[BH_NEW];
	struct bh_finding *finding = find_line(diff, BH_OWNERLESS_HEAP, &bh_ownerless_heap_kind,
					       "the heap that belongs to no process or timer");
	if (finding && new->reading.usage.delayed_heap_bytes * 2 < finding->bytes)
		finding->grade = BH_PROBLEM;
	if (finding && (!bh_source_has(new->source, BH_HAS_STORED_TERMS) ||
			!bh_source_facts(new->source)->is_consistent))
		finding->is_inferred = true;
	finding = find_line(diff, BH_CARRIER_FREE, &bh_fragmentation_kind,
			    "the free space between blocks in use");
	if (finding && bh_is_much(&(struct bh_evidence){.bytes = finding->bytes,
							.node_bytes = new->node_bytes}))
		finding->grade = BH_PROBLEM;
	find_line(diff, BH_CACHED_SEGMENTS, &bh_cached_segments_kind,
		  "what the VM has freed, and keeps to use again,");
}

// A dump has only the binaries that the written terms reach.
static void find_unwritten(struct bh_diff *diff)
{
	const struct bh_change *line = &diff->ledger.at[BH_BINARIES];
	int64_t growth = line->growth_bytes;
	if (growth == BH_NO_CHANGE)
		return;
	for (enum bh_side side = 0; side < BH_SIDES; side++) {
		int64_t held = 0;
		BH_EACH(row, diff->sides[side]->reading.processes.rows)
			held += row->binaries ? (int64_t)(row->binaries->live_bytes +
							  row->binaries->queued_bytes)
					      : 0;
		growth += side == BH_OLD ? held : -held;
	}
	struct bh_finding *finding = bh_add_swing(diff, &bh_binaries_kind, "binaries", growth, 0);
	if (!finding)
		return;
	free(finding->summary);
	finding->summary = bh_format("binaries that no process is seen to use grew by %s",
				     bh_show_size(finding->bytes).text);
	finding->grade = BH_PROBLEM;
	finding->is_inferred = true;
	bh_cite(finding, "a dump leaves out dead ones, and those of table rows, timers, ports, "
			 "closures and NIFs");
}

void bh_diff_stores(struct bh_diff *diff)
{
	// A dump sizes these in its own way. A list that is cut off has wrong sums.
	for (const struct store *store = stores; store < stores + BH_COUNT(stores); store++) {
		if (!bh_has_one_dump(diff) && bh_lists_all(diff, BH_OLD, store->owner) &&
		    bh_lists_all(diff, BH_NEW, store->owner))
			compare_store(diff, store);
	}
	find_atoms(diff);
	find_native(diff);
	find_waste(diff);
	if (!bh_source_has(bh_side_source(diff, BH_OLD), BH_HAS_STORED_TERMS) ||
	    !bh_source_has(bh_side_source(diff, BH_NEW), BH_HAS_STORED_TERMS))
		find_unwritten(diff);
	if (bh_has_one_dump(diff))
		bh_source_warn(bh_side_source(diff, BH_NEW),
			       "a crash dump and a source of another kind cannot be compared by "
			       "path, or in timers, ports, persistent terms, native memory and the "
			       "binaries of tables");
}
