// A dump has only the binaries that the written terms reach. The others show in the totals, and in
// each process's count of the binaries that it refers to.
#include "analysis/diagnosis/rules.h"

#define MANY_RESOURCES 10 // a few are usual: the id of each table is one

static uint64_t unwritten_bytes(const struct bh_verdict *verdict)
{
	const struct bh_crash *crash = bh_source_crash(verdict->source);
	return bh_less(bh_known(crash->vm.binary), crash->binary_bytes);
}

static uint64_t weigh(const struct bh_verdict *verdict, const struct bh_group_row *group,
		      const struct bh_process_row *row)
{
	(void)group;
	const struct bh_vitals *vitals = &row->vitals;
	if (vitals->gap || vitals->status == BH_RUNNING || vitals->status == BH_HIBERNATING)
		return 0;
	// A binary counts there once for each handle, so many processes can claim the same bytes.
	uint64_t excess =
		bh_less(bh_known(vitals->tally->binary_bytes), vitals->tally->handle_bytes);
	return bh_min(excess, unwritten_bytes(verdict));
}

// No collection frees these, and a dump does not say what each one weighs.
static void report_resources(struct bh_verdict *verdict, const struct bh_suspects *suspects,
			     uint64_t unwritten)
{
	const struct bh_tally *tally = suspects->largest->vitals.tally;
	struct bh_case *found =
		bh_open_process_case(verdict, &bh_native_kind, suspects,
				     bh_format("%s %s NIF resources or other native objects",
					       bh_plural(suspects->count, "holds", "hold up to"),
					       bh_show_count(tally->resource_count).text));
	struct bh_finding *finding = &found->finding;
	finding->is_inferred = true;
	found->line = BH_BINARIES;
	found->evidence.bytes = finding->bytes = bh_min(finding->bytes, unwritten);
	verdict->claimed_binary_bytes += finding->bytes;
	bh_cite_suspects(found);
	bh_cite(finding, "a dump does not tell their size from that of binaries that wait for a "
			 "collection, so some of this may be those");
}

static void report(struct bh_verdict *verdict, const struct bh_suspects *suspects)
{
	uint64_t unwritten = bh_less(unwritten_bytes(verdict), verdict->claimed_binary_bytes);
	BH_EACH(row, suspects->rows)
		(*row)->unclaimed_bytes += weigh(verdict, NULL, *row);
	if (unwritten < verdict->threshold_bytes)
		return;
	const struct bh_vitals *largest = &suspects->largest->vitals;
	if (largest->tally->resource_count >= MANY_RESOURCES &&
	    !largest->tally->has_orphan_slices) {
		report_resources(verdict, suspects, unwritten);
		return;
	}
	// Up to OTP 26, a binary that only slices refer to is not written.
	bool is_pinned = largest->tally->has_orphan_slices;
	struct bh_case *found = bh_open_process_case(
		verdict, is_pinned ? &bh_pinned_binary_kind : &bh_dead_binaries_kind, suspects,
		bh_format("%s to binaries that %s", bh_plural(suspects->count, "refers", "refer"),
			  is_pinned ? "only slices use, or nothing" : "no written term reaches"));
	struct bh_finding *finding = &found->finding;
	if (largest->has_hidden_roots)
		found->evidence.processes.idle_share = 0;
	finding->is_inferred = true;
	finding->bytes = bh_min(finding->bytes, unwritten);
	found->binary_bytes = found->evidence.dead_bytes = found->evidence.bytes = finding->bytes;
	verdict->claimed_binary_bytes += finding->bytes;
	bh_cite_suspects(found);
	bh_cite(finding, "its virtual binary heaps count %s, and the dump has %s for it",
		bh_show_size(largest->tally->binary_bytes).text,
		bh_show_size(largest->binary_bytes).text);
	bh_cite(finding, "%s",
		is_pinned ? "it has slices of binaries that were not written"
			  : "the rest waits for a collection, unless a closure holds it");
	if (!is_pinned && largest->tally->resource_count)
		bh_cite(finding, "it also holds %s, whose size a dump does not give",
			bh_show_many(largest->tally->resource_count, "table id or NIF resource",
				     "table ids or NIF resources")
				.text);
}

static void find(struct bh_verdict *verdict)
{
	if (!bh_source_has(verdict->source, BH_HAS_WHOLE_FILE))
		return;
	bh_judge_groups(verdict, &(struct bh_judge){
					 .weigh = weigh, .report = report, .with_leftovers = true});
	uint64_t bytes = bh_less(unwritten_bytes(verdict), verdict->claimed_binary_bytes);
	if (bytes < verdict->threshold_bytes)
		return;
	struct bh_case *found = bh_open_case(verdict, &bh_binaries_kind, bytes,
					     bh_format("%s of binaries", bh_show_size(bytes).text),
					     bh_format("is held by nothing that the dump shows"));
	struct bh_finding *finding = &found->finding;
	finding->is_inferred = true;
	bh_cite(finding, "a dump leaves out those of table rows, timers, ports, closures, NIFs, "
			 "and the registers of running processes");
	if (verdict->node->release < 27)
		bh_cite(finding, "up to OTP 26 it also leaves out those that only slices refer to");
	bh_point_to(verdict, finding, "ets", NULL);
}

const struct bh_finding_kind bh_binaries_kind = {
	.name = "binaries",
	.rules = {{.apply = find, .needs = BH_HAS_CRASH}},
	.line = BH_BINARIES,
	.remedy = "`beamheap bins` names the holders in a running node, a snapshot or a core.",
};
