#include "analysis/diagnosis/unmentioned.h"

#include "analysis/diagnosis/rules.h"

#define LARGE_SHARE 10 // of the node
#define SHOWN 3
#define TORN "has no known owner: it changed while the node was read, or could not be read"

static uint64_t torn_bytes(const struct bh_verdict *verdict)
{
	return bh_known(verdict->reading.ledger.rows[BH_TORN].bytes);
}

static void cite_change(struct bh_case *found)
{
	found->is_settled = true;
	bh_suggest(&found->finding,
		   "This happens when a large process grows or collects during the reading. Read "
		   "the node again, or let `beamheap watch` catch that process.");
	bh_point_to(found->verdict, &found->finding, "procs", NULL);
}

static void cite_groups(struct bh_case *found)
{
	struct bh_verdict *verdict = found->verdict;
	BH_VEC(struct rest {
		uint64_t bytes;
		const struct bh_group_row *group;
	}) rests = {0};
	BH_EACH(group, verdict->groups) {
		BH_PUSH(rests, (struct rest){.group = group});
		BH_EACH(member, group->members)
			BH_LAST(rests).bytes += bh_process_at(&verdict->reading.processes, *member)
							->unclaimed_bytes;
	}
	BH_SORT_DOWN(rests, bytes);
	for (size_t i = 0; i < bh_min(rests.count, SHOWN); i++) {
		bh_text line = {0};
		bh_text_printf(&line, "%s: ", bh_show_size(rests.at[i].bytes).text);
		bh_say_like_processes(&line, verdict->node, verdict->view.style,
				      rests.at[i].group->example, rests.at[i].group->count);
		bh_cite_text(&found->finding, &line);
	}
	free(rests.at);
	uint64_t torn = torn_bytes(verdict);
	if (torn * LARGE_SHARE >= found->finding.bytes)
		bh_cite(&found->finding,
			"%s could not be looked into, or changed while it was read",
			bh_show_size(torn).text);
	bh_set_command(&found->finding, verdict->view.style, "procs",
		       bh_source_argument(verdict->source), " --group");
}

static void cite_holders(struct bh_case *found)
{
	struct bh_reading *reading = &found->verdict->reading;
	uint64_t held[BH_OWNER_KINDS] = {0};
	static const char *const names[BH_OWNER_KINDS] = {"processes", "tables", "persistent terms",
							  "timers",    "ports",  "connections",
							  "modules",   "the VM"};
	BH_EACH(sum, reading->binaries.sums)
		held[sum->owner.kind] +=
			sum->live_bytes + sum->queued_bytes + sum->dead_bytes + sum->doubtful_bytes;
	uint64_t rest = bh_known(reading->ledger.rows[BH_BINARIES].bytes);
	for (enum bh_owner_kind kind = 0; kind < BH_OWNER_KINDS; kind++) {
		rest = bh_less(rest, held[kind]);
		if (held[kind] * LARGE_SHARE >= found->finding.bytes)
			bh_cite(&found->finding, "%s hold %s of binaries", names[kind],
				bh_show_size(held[kind]).text);
	}
	if (rest * LARGE_SHARE >= found->finding.bytes)
		bh_cite(&found->finding,
			"%s has no holder that was seen: it is the VM's own objects, such as "
			"compiled "
			"patterns, or belongs to what could not be read",
			bh_show_size(rest).text);
	bh_point_to(found->verdict, &found->finding, "bins", NULL);
}

static void cite_tables(struct bh_case *found)
{
	const struct bh_reading *reading = &found->verdict->reading;
	uint64_t rest = bh_known(reading->ledger.rows[BH_ETS].bytes);
	BH_EACH(table, reading->tables)
		rest = bh_less(rest, bh_known(table->ets.memory_bytes));
	bh_cite(&found->finding, "the node has %s",
		bh_show_many(reading->tables.count, "table", "tables").text);
	if (rest * LARGE_SHARE >= found->finding.bytes)
		bh_cite(&found->finding,
			"%s is in no table's count: blocks' headers, and tables that are "
			"being deleted",
			bh_show_size(rest).text);
	bh_point_to(found->verdict, &found->finding, "ets", NULL);
}

static void cite_places(struct bh_case *found)
{
	const char *places = found->verdict->reading.ledger.rows[found->line].places;
	if (places)
		bh_cite(&found->finding, "the whole line lies in: %s", places);
}

static void cite_own_blocks(struct bh_case *found)
{
	size_t shown = 0;
	cite_places(found);
	BH_EACH(group, found->verdict->reading.usage.unreached) {
		if (!bh_is_among(bh_bytes_of(group->allocator),
				 "ll_alloc std_alloc sl_alloc temp_alloc") ||
		    group->bytes * LARGE_SHARE < found->finding.bytes || shown++ >= SHOWN)
			continue;
		bh_text line = {0};
		bh_say_blocks(&line, group);
		bh_text_printf(&line, " in %s", group->allocator);
		bh_cite_text(&found->finding, &line);
	}
}

static const struct rule {
	enum bh_line line;
	const struct bh_finding_kind *kind;
	uint64_t usual_bytes; // that an empty node has
	unsigned code_share;  // of its code, which a node has here too; or 0
	const char *what, *how;
	void (*cite)(struct bh_case *found);
} rules[] = {
	{BH_HEAP_LIVE, &bh_process_heap_kind, 12 * BH_MIB, 0, "the heaps of processes",
	 "is in processes that are each too small for a finding", cite_groups},
	{BH_BINARIES, &bh_binaries_kind, 2 * BH_MIB, 0, "binaries",
	 "has no holder that is large enough for a finding", cite_holders},
	{BH_ETS, &bh_ets_table_kind, 2 * BH_MIB, 0, "ETS",
	 "is in tables that are each too small for a finding", cite_tables},
	{BH_VM, &bh_vm_kind, 20 * BH_MIB, 3, "the VM's own data",
	 "is beyond what a node with this much code usually has", cite_own_blocks},
	{BH_NATIVE, &bh_native_kind, 16 * BH_MIB, 2, "native memory",
	 "is mostly what malloc has freed and keeps", cite_places},
	{BH_CARRIER_FREE, &bh_fragmentation_kind, 8 * BH_MIB, 0, "the allocators' carriers",
	 "is free space between blocks that are in use", cite_places},
	{BH_CODE, &bh_code_kind, 16 * BH_MIB, 0},
};

// All that is in and around the heaps counts as one line, as it does in a finding of processes.
static uint64_t line_bytes(const struct bh_verdict *verdict, enum bh_line line)
{
	const struct bh_reading *reading = &verdict->reading;
	uint64_t bytes = bh_known(reading->ledger.rows[line].bytes);
	if (line == BH_VM)
		return bh_less(bytes, bh_known(reading->stores->port_table_bytes));
	if (line != BH_HEAP_LIVE)
		return bytes;
	for (line++; line <= BH_PROCESS_OVERHEAD; line++)
		bytes += bh_known(reading->ledger.rows[line].bytes);
	return bh_less(bytes + torn_bytes(verdict), bh_known(reading->stores->process_table_bytes));
}

void bh_find_unmentioned(struct bh_verdict *verdict)
{
	uint64_t covered[BH_LINES] = {0};
	if (!verdict->reading.stores)
		return;
	BH_EACH(each, verdict->cases) {
		const struct bh_case *found = *each;
		covered[found->line] +=
			bh_less(found->finding.bytes, found->binary_bytes) + found->indirect_bytes;
		covered[BH_BINARIES] += found->binary_bytes;
	}
	uint64_t code = line_bytes(verdict, BH_CODE);
	for (const struct rule *rule = rules; rule < rules + BH_COUNT(rules); rule++) {
		uint64_t excess = bh_less(line_bytes(verdict, rule->line),
					  rule->usual_bytes +
						  (rule->code_share ? code / rule->code_share : 0));
		uint64_t bytes = bh_less(excess, covered[rule->line]);
		if (excess < verdict->reading.ledger.total_bytes / LARGE_SHARE ||
		    bytes * 2 <= excess || bytes < verdict->threshold_bytes)
			continue;
		if (!rule->what) {
			bh_report_code(verdict, bh_less(code, covered[BH_CODE]));
			continue;
		}
		bool is_torn = rule->line == BH_HEAP_LIVE && torn_bytes(verdict) * 2 >= bytes;
		struct bh_case *found =
			bh_open_case(verdict, rule->kind, bytes,
				     bh_format("%s of %s", bh_show_size(bytes).text, rule->what),
				     bh_format("%s", is_torn ? TORN : rule->how));
		// Many small things add up in any node, so it takes more than a tenth to be
		// suspect.
		found->is_usual |= !bh_is_much(&found->evidence) || rule->line == BH_NATIVE;
		found->evidence.is_remainder = true;
		(is_torn ? cite_change : rule->cite)(found);
	}
}
