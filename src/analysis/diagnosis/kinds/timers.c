#include "analysis/diagnosis/rules.h"

#define SHOWN_SHAPES 3
#define MANY_EACH 100 // timers for each receiver
#define LARGE_MESSAGE (16 * BH_KIB)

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
	bool are_large = bytes / count >= LARGE_MESSAGE;
	struct bh_finding *finding = bh_findings_add(
		&verdict->findings, &bh_timers_kind,
		are_large || main->count / MANY_EACH >= main->receiver_count, bytes,
		bh_format("%s pending %s %s, messages included", bh_show_count(count).text,
			  bh_plural(count, "timer takes", "timers take"),
			  bh_show_size(bytes).text));
	finding->pid = receiver_of(verdict, main);
	finding->is_inferred = reading->stores->are_timers_estimate;
	for (size_t i = 0; i < bh_min(reading->summaries.timers.count, SHOWN_SHAPES); i++) {
		if (!i || main[i].memory_bytes * 20 >= bytes)
			cite_timers(verdict, finding, &main[i]);
	}
	if (binaries * 20 >= bytes)
		bh_cite(finding, "%s of it is binaries in the messages",
			bh_show_size(binaries).text);
	bh_advise(finding, "%s",
		  are_large ? "A timer has its own copy of its message until it fires, and no "
			      "process is charged for that. Send a key, and keep the data in the "
			      "receiver or in ETS."
			    : bh_timers_kind.remedy);
	bh_point_to(verdict, finding, "memory", NULL);
	bh_cite_growth(verdict, finding, bh_subject(BH_LEDGER_LINE, BH_TIMERS));
}

const struct bh_finding_kind bh_timers_kind = {
	.name = "timers",
	.rules = {{.apply = find, .needs = BH_HAS_NODE}},
	.remedy = "A timer lasts until it fires. Call erlang:cancel_timer/1 when the work that it "
		  "guards is done, or keep one timer for the earliest deadline.",
};
