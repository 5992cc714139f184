#include "analysis/diagnosis/rules.h"

#define SHOWN_SHAPES 3
#define MANY_EACH 100     // timers for each receiver
#define SMALLEST_ENTRY 32 // bytes

static bh_term receiver_of(struct bh_verdict *verdict, const struct bh_timer_row *row)
{
	BH_EACH(process, verdict->reading.processes.rows) {
		if (row->name && process->vitals.name == row->name)
			return process->vitals.pid;
	}
	return row->pid;
}

static void cite_timers(struct bh_verdict *verdict, struct bh_finding *finding,
			const struct bh_timer_row *row)
{
	bh_term pid = receiver_of(verdict, row);
	bh_text line = {0};
	bh_text_printf(&line, "%s: %s with %s, %s each, for ", bh_show_size(row->memory_bytes).text,
		       bh_show_count(row->count).text, row->shape,
		       bh_show_size(row->memory_bytes / row->count).text);
	if (pid)
		bh_say_owner(&line, &verdict->reading, (struct bh_owner){BH_OF_PROCESS, pid});
	else if (row->name)
		bh_put_name(&line, verdict->node, verdict->view.style, row->name);
	if (row->receiver_count == BH_UNKNOWN)
		bh_text_printf(&line, "%smore receivers than can be counted in --max-memory",
			       pid || row->name ? " and " : "");
	else if (row->receiver_count > 1)
		bh_text_printf(&line, " and %s more", bh_show_count(row->receiver_count - 1).text);
	bh_cite_text(finding, &line);
}

// The most that timers could each be guarding: a process, a row, or an entry of their receiver's.
static uint64_t most_guarded(struct bh_verdict *verdict, bh_term pid)
{
	const struct bh_process_row *receiver = bh_reading_process(&verdict->reading, pid);
	uint64_t count = verdict->reading.processes.process_count;
	BH_EACH(table, verdict->reading.tables)
		count += bh_known(table->ets.row_count);
	return count + (!receiver                            ? 0
			: receiver->live_bytes == BH_UNKNOWN ? bh_least_bytes(&receiver->vitals)
							     : receiver->live_bytes) /
			       SMALLEST_ENTRY;
}

static void gather(struct bh_case *found, const struct bh_timer_row *main)
{
	if (main->count / MANY_EACH < main->receiver_count)
		return;
	bool are_useless = main->count > 2 * most_guarded(found->verdict, found->finding.pid);
	found->evidence.hoard =
		(struct bh_hoard_evidence){.what = BH_TIMER_HOARD,
					   .count = main->count,
					   .useless_count = are_useless ? main->count : 0};
	found->what = bh_format("%s", main->shape);
}

static void find(struct bh_verdict *verdict)
{
	const struct bh_reading *reading = &verdict->reading;
	uint64_t binaries =
		bh_binaries_of(&reading->binaries, (struct bh_owner){BH_OF_TIMERS})->live_bytes;
	uint64_t bytes = binaries;
	uint64_t count = 0;
	BH_EACH(row, reading->summaries.timers) {
		bytes += row->memory_bytes;
		count += row->count;
	}
	if (bytes < verdict->threshold_bytes || !count)
		return;

	const struct bh_timer_row *main = reading->summaries.timers.at;
	struct bh_case *found = bh_open_case(
		verdict, &bh_timers_kind, bytes,
		bh_format("%s", bh_show_many(count, "pending timer", "pending timers").text),
		bh_format("%s %s, messages included", bh_plural(count, "takes", "take"),
			  bh_show_size(bytes).text));
	struct bh_finding *finding = &found->finding;
	found->is_plural = count > 1;
	found->subject.measure = BH_TIMER_COUNT;
	found->binary_bytes = binaries;
	found->evidence.message_bytes = bytes / count;
	finding->pid = receiver_of(verdict, main);
	finding->is_inferred = reading->stores->are_timers_estimate;
	for (size_t i = 0; i < bh_min(reading->summaries.timers.count, SHOWN_SHAPES); i++) {
		if (!i || main[i].memory_bytes * 20 >= bytes)
			cite_timers(verdict, finding, &main[i]);
	}
	if (binaries * 20 >= bytes)
		bh_cite(finding, "%s of it is binaries in the messages",
			bh_show_size(binaries).text);
	gather(found, main);
}

const struct bh_finding_kind bh_timers_kind = {
	.name = "timers",
	.rules = {{.apply = find, .needs = BH_HAS_NODE}},
	.line = BH_TIMERS,
};
