// Rows that say what an answer is about, and what was found.
#include "analysis/diagnosis/verdict.h"
#include "source/live/nodes.h"
#include "tables/tables.h"

static void say_os_pid(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	const struct bh_node_row *row = data;
	bh_text_printf(out, "%d", (int)row->os_pid);
}

static void say_name(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	const struct bh_node_row *row = data;
	bh_text_add(out, row->name ? row->name : "-");
}

static void say_note(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	const struct bh_node_row *row = data;
	if (row->inner_pid != BH_UNKNOWN)
		bh_text_printf(out, "pid %d in its container%s", (int)row->inner_pid,
			       row->problem ? "; " : "");
	bh_text_add(out, row->problem ? row->problem : "");
}

#define ROW struct bh_node_row
static const struct bh_column node_columns[] = {
	BH_COLUMN(os_pid, BH_NUMBER, "", BH_SHOWN(1, "PID"), .say = say_os_pid),
	BH_COLUMN(name, BH_TEXT, "`null` if the node is not distributed", BH_OR_NULL,
		  BH_SHOWN(2, "NODE"), .say = say_name),
	BH_COLUMN(otp_release, BH_NUMBER, "", BH_OR_NULL, BH_SHOWN(3, "OTP")),
	BH_COLUMN(rss_bytes, BH_SIZE, "", BH_OR_NULL, BH_SHOWN(4, "RESIDENT")),
	BH_COLUMN(process_count, BH_NUMBER, "", BH_OR_NULL, BH_SHOWN(5, "PROCESSES")),
	BH_COLUMN(user, BH_TEXT, "", BH_OR_NULL, BH_SHOWN(6, "USER")),
	BH_COLUMN(inner_pid, BH_NUMBER, "its pid inside its container", BH_OR_NULL),
	BH_COLUMN(problem, BH_TEXT, "why it cannot be read", BH_OR_NULL, BH_SHOWN(7, "NOTE"),
		  .say = say_note),
};
BH_ROW_KIND(node, "A VM on this machine.");
#undef ROW

#define ROW struct bh_description
static const struct bh_column source_columns[] = {
	BH_COLUMN(kind, BH_TEXT,
		  "`live`, `snapshot`, `dump`, `core`, "
		  "[`recording`](../guides/watch.md#reading-a-recording) or "
		  "[`paste`](../guides/paste.md#json)"),
	BH_COLUMN(otp_release, BH_NUMBER, "", BH_OR_NULL),
	BH_NAMED("erts", facts.erts, BH_CHARS, "", BH_OR_NULL),
	BH_NAMED("node", node_name, BH_TEXT, "", BH_OR_NULL),
	BH_NAMED("os_pid", facts.os_pid, BH_NUMBER, "", BH_OR_NULL),
	BH_NAMED("taken_at", facts.taken_at, BH_NUMBER, "the Unix time when it was read",
		 BH_OR_NULL),
	BH_NAMED("complete", is_complete, BH_FLAG, "true if nothing was left unread"),
	BH_NAMED("consistent", facts.is_consistent, BH_FLAG,
		 "true if everything is from one instant"),
	BH_NAMED("redacted", facts.is_redacted, BH_FLAG,
		 "it has [none of the data](../guides/redact.md)"),
	BH_NAMED("pause_ms", facts.pause_ns, BH_MILLISECONDS,
		 "the longest pause; for a snapshot, the longest while it was taken"),
	BH_NAMED("paused_total_ms", facts.paused_total_ns, BH_MILLISECONDS,
		 "the sum of all pauses"),
	BH_NAMED("parked_ms", facts.parked_ns, BH_MILLISECONDS,
		 "the longest time that the dirty schedulers were held"),
	BH_NAMED("parked_total_ms", facts.parked_total_ns, BH_MILLISECONDS,
		 "the sum of those times, which an older snapshot lacks", BH_OR_NULL),
};
BH_ROW_KIND(source, "What an answer is about.");
#undef ROW

#define ROW struct bh_finding
static const struct bh_column finding_columns[] = {
	BH_COLUMN(kind, BH_KIND_NAME, ""),
	BH_NAMED("severity", grade, BH_SEVERITY, "`problem` or `info`"),
	BH_NAMED("certainty", is_inferred, BH_CERTAINTY, "`measured` or `inferred`"),
	BH_COLUMN(bytes, BH_SIZE, ""),
	BH_COLUMN(bytes_max, BH_SIZE, "the upper end, if `bytes` is the lower end of a range",
		  BH_OR_NULL),
	BH_COLUMN(growth_bytes_per_second, BH_SIZE, "", BH_OR_NULL),
	BH_COLUMN(summary, BH_TEXT, ""),
	BH_COLUMN(evidence, BH_TEXTS, ""),
	BH_COLUMN(remedy, BH_TEXT, "the fix, or else how to find out more"),
	BH_COLUMN(command, BH_TEXT, "the command that shows more"),
	BH_COLUMN(pid, BH_PID_TEXT, "the largest of its processes, or the owner", BH_OR_NULL),
	BH_COLUMN(process_count, BH_NUMBER, "", BH_OR_NULL),
	BH_COLUMN(table, BH_TEXT, "", BH_OR_NULL),
	BH_COLUMN(frame, BH_FRAME,
		  "the innermost frame of your own code that holds the data, or else your "
		  "innermost frame",
		  BH_OR_NULL),
	BH_COLUMN(path, BH_TEXT, "", BH_OR_NULL),
	BH_COLUMN(cause, BH_TEXT, "[why it is still there](causes.md)", BH_OR_NULL),
	BH_NAMED("suspect", grade, BH_SUSPICION,
		 "true if the text calls it SUSPECT; its severity is then `info`"),
	BH_COLUMN(has_fix, BH_FLAG, "true if `remedy` is a fix"),
	BH_COLUMN(root_pid, BH_PID_TEXT,
		  "for `blocked_in_call`, the process at the end of the chain", BH_OR_NULL),
};
BH_ROW_KIND(finding, "A [finding](findings.md).");
#undef ROW

#define ROW struct bh_death
static const struct bh_column crash_columns[] = {
	BH_COLUMN(slogan, BH_TEXT, ""),
	BH_COLUMN(cause, BH_TEXT, ""),
	BH_NAMED("about_memory", is_about_memory, BH_FLAG, ""),
	BH_COLUMN(explanation, BH_TEXT, ""),
	BH_COLUMN(reason, BH_TEXTS, "the term in the slogan, a line for each part"),
};
BH_ROW_KIND(crash, "Why the VM of a [crash dump](../guides/dumps.md) ended.");
#undef ROW
