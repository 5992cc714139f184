#include "output/text/trace.h"

#include "term/syntax.h"
#include "trace/fields.h"

#include <inttypes.h>

#define INDENT "      "

static const char *string_of(const json_t *object, const char *key)
{
	const char *text = bh_traced_text(object, key).at;
	return text ? text : "?";
}

static struct bh_figure size_of(const json_t *object, const char *key)
{
	return bh_show_size(bh_traced_number(object, key));
}

static struct bh_figure time_of(const json_t *object, const char *key)
{
	struct bh_figure figure;
	snprintf(figure.text, sizeof(figure.text), "%.1f s",
		 (double)bh_known(bh_traced_number(object, key)) / 1000);
	return figure;
}

static bool is_set(const json_t *object, const char *key)
{
	return json_is_true(json_object_get(object, key));
}

static void put_line(bh_text *out, const json_t *frame)
{
	if (bh_traced_text(frame, "file").at && bh_traced_number(frame, "line") != BH_UNKNOWN)
		bh_text_printf(out, " (%s:%" PRIu64 ")", string_of(frame, "file"),
			       bh_traced_number(frame, "line"));
}

static void print_stack(const struct bh_trace_report *report, const json_t *stack,
			const char *indent)
{
	for (size_t i = 0; i < json_array_size(stack); i++) {
		const json_t *frame = json_array_get(stack, i);
		BH_AUTO_TEXT bh_text line = {0};
		bh_put_traced_frame(&line, report->syntax, frame);
		put_line(&line, frame);
		bh_page_line(&report->page, BH_PLAIN, "%s%s", indent, bh_text_string(&line));
	}
}

static void put_process(const struct bh_trace_report *report, bh_text *out, const json_t *process)
{
	struct bh_bytes name = bh_traced_text(process, "name");
	bh_text_add(out, string_of(process, "pid"));
	if (name.at) {
		BH_PUSH(*out, ' ');
		bh_put_atom_text(out, name, bh_traced_is_elixir(report->syntax, name));
	}
}

static void put_actor(const struct bh_trace_report *report, bh_text *out, const json_t *event)
{
	if (bh_traced_text(event, "pid").at)
		put_process(report, out, event);
	if (bh_traced_text(event, "port").at)
		bh_text_printf(out, "%s%s (%s, owned by %s)",
			       bh_traced_text(event, "pid").at ? " through " : "",
			       string_of(event, "port"), string_of(event, "driver"),
			       string_of(event, "port_owner"));
	else if (!bh_traced_text(event, "pid").at)
		bh_text_printf(out, "thread %s", string_of(event, "thread"));
}

// "binary", "heap (old_heap)", "native (malloc)".
static void put_type(bh_text *out, const json_t *event)
{
	const char *type = string_of(event, "type");
	const char *detail = string_of(event, bh_traced_text(event, "block_type").at ? "block_type"
										     : "allocator");
	bh_text_add(out, type);
	if (strcmp(type, detail) != 0)
		bh_text_printf(out, " (%s)", detail);
}

static void print_stacks(const struct bh_trace_report *report, const json_t *event)
{
	print_stack(report, json_object_get(event, "native_stack"), INDENT);
	print_stack(report, json_object_get(event, "stack"), INDENT);
	if (is_set(event, "stack_cut"))
		bh_page_line(&report->page, BH_DIM, INDENT "(the stack goes on)");
	if (!is_set(event, "by_file_server"))
		return;
	const json_t *caller = json_object_get(event, "caller");
	BH_AUTO_TEXT bh_text who = {0};
	if (json_is_object(caller))
		put_process(report, &who, caller);
	else
		bh_text_add(&who, "a process that could not be made out");
	bh_page_line(&report->page, BH_PLAIN, "    This is a file server, reading for %s%s",
		     bh_text_string(&who),
		     json_array_size(json_object_get(caller, "stack")) ? ":" : ".");
	print_stack(report, json_object_get(caller, "stack"), INDENT);
}

static void print_start(const struct bh_trace_report *report, const json_t *event)
{
	BH_AUTO_TEXT bh_text what = {0};
	if (bh_traced_number(event, "min_size_bytes") != BH_UNKNOWN)
		bh_text_printf(&what, "allocations of %s or more%s",
			       size_of(event, "min_size_bytes").text,
			       is_set(event, "leaks") ? ", and " : "");
	bh_text_add(&what, is_set(event, "leaks") ? "what stays allocated" : "");
	const json_t *types = json_object_get(event, "types");
	for (size_t i = 0; i < json_array_size(types); i++) {
		const char *type = json_string_value(json_array_get(types, i));
		bh_text_printf(&what, "%s%s", i ? ", " : ": ", type ? type : "?");
	}
	bh_page_line(&report->page, BH_BOLD, "Tracing pid %" PRIu64 " (OTP %s) for %s",
		     bh_known(bh_traced_number(event, "os_pid")),
		     bh_show_count(bh_traced_number(event, "otp_release")).text,
		     bh_text_string(&what));
}

static void print_allocation(const struct bh_trace_report *report, const json_t *event)
{
	bool has_failed = bh_bytes_are(bh_traced_text(event, "event"), "failed_allocation");
	BH_AUTO_TEXT bh_text line = {0};
	bh_text_printf(&line, "%s  %s%s ", time_of(event, "time_ms").text,
		       has_failed ? "FAILED to allocate " : "", size_of(event, "size_bytes").text);
	put_type(&line, event);
	bh_text_add(&line, is_set(event, "resized") ? ", resized by " : ", by ");
	put_actor(report, &line, event);
	if (report->folds_repeats && !has_failed)
		bh_text_printf(&line, " (site %zu)", report->folds.sites.count);
	bh_page_line(&report->page, has_failed ? BH_RED : BH_BOLD, "%s", bh_text_string(&line));
	print_stacks(report, event);
}

static void print_repeats(const struct bh_trace_report *report, const struct bh_folded_site *fold)
{
	BH_AUTO_TEXT bh_text line = {0};
	bh_text_printf(&line, "%.1f s  site %" PRIu64 " again: ", (double)fold->last_ms / 1000,
		       fold->number);
	if (fold->count > 1)
		bh_text_printf(&line, "%s in %s allocations; the largest was ",
			       bh_show_size(fold->total_bytes).text,
			       bh_show_count(fold->count).text);
	bh_text_printf(&line, "%s, by ", size_of(fold->largest, "size_bytes").text);
	put_actor(report, &line, fold->largest);
	bh_page_line(&report->page, BH_PLAIN, "%s", bh_text_string(&line));
}

void bh_report_repeats(struct bh_trace_report *report, uint64_t time_ms)
{
	BH_EACH(fold, report->folds.sites) {
		if (!bh_fold_is_due(fold, time_ms))
			continue;
		print_repeats(report, fold);
		bh_fold_note_told(fold, time_ms);
	}
}

static void print_site(const struct bh_trace_report *report, const json_t *event)
{
	BH_AUTO_TEXT bh_text line = {0};
	uint64_t count = bh_traced_number(event, "count");
	bh_text_printf(&line, "  %s in %s ", size_of(event, "total_bytes").text,
		       bh_show_count(count).text);
	put_type(&line, event);
	bh_text_printf(&line, " %s; the largest was %s, by ",
		       bh_plural(count, "allocation", "allocations"),
		       size_of(event, "largest_bytes").text);
	put_actor(report, &line, event);
	bh_page_line(&report->page, BH_BOLD, "%s", bh_text_string(&line));
	print_stacks(report, event);
}

static void print_live(const struct bh_trace_report *report, const json_t *event)
{
	BH_AUTO_TEXT bh_text line = {0};
	const json_t *growth = json_object_get(event, "growth_bytes_per_second");
	uint64_t rate = (uint64_t)json_integer_value(growth);
	bool is_falling = json_integer_value(growth) < 0;
	bh_text_printf(&line, "  %s ± %s", size_of(event, "live_bytes").text,
		       size_of(event, "error_bytes").text);
	if (growth)
		bh_text_printf(&line, ", %c%s/s,", is_falling ? '-' : '+',
			       bh_show_size(is_falling ? -rate : rate).text);
	bh_text_add(&line, " of ");
	put_type(&line, event);
	if (bh_traced_text(event, "library").at)
		bh_text_printf(&line, " from %s", string_of(event, "library"));
	if (bh_traced_text(event, "driver").at)
		bh_text_printf(&line, " in a %s port", string_of(event, "driver"));
	if (!bh_bytes_are(bh_traced_text(event, "thread"), "scheduler"))
		bh_text_printf(&line, " on thread %s", string_of(event, "thread"));
	bh_page_line(&report->page, BH_BOLD, "%s", bh_text_string(&line));
	print_stacks(report, event);
}

// The warning that goes with a miss says what the probe cannot see.
static void print_coverage(const struct bh_trace_report *report, const json_t *event)
{
	if (!json_is_integer(json_object_get(event, "native_growth_bytes")))
		return;
	bool has_missed = bh_known(bh_traced_number(event, "native_missed_bytes"));
	if (!bh_known(bh_traced_number(event, "native_growth_bytes"))) {
		bh_page_line(&report->page, BH_PLAIN, "The node's native memory did not grow.");
		return;
	}
	bh_page_line(
		&report->page, has_missed ? BH_YELLOW : BH_PLAIN,
		"The node's native memory grew by %s, and the trace saw %s stay allocated there.",
		size_of(event, "native_growth_bytes").text,
		size_of(event, "native_seen_bytes").text);
	if (has_missed)
		bh_page_line(&report->page, BH_YELLOW,
			     "At least %s is in none of the stacks below.",
			     size_of(event, "native_missed_bytes").text);
}

static void print_sampled(const struct bh_trace_report *report, const json_t *event)
{
	BH_AUTO_FREE char *text = bh_format(
		"Of what was allocated during the trace, %s ± %s is still alive. The peak was %s ± "
		"%s, at %s. %sGrowth is over the last %s.",
		size_of(event, "live_bytes").text, size_of(event, "error_bytes").text,
		size_of(event, "peak_bytes").text, size_of(event, "peak_error_bytes").text,
		time_of(event, "peak_time_ms").text,
		report->is_launched ? "" : "Older blocks are not seen. ",
		time_of(event, "growth_over_ms").text);
	bh_page_prose(&report->page, "", text);
	print_coverage(report, event);
}

static void print_dropped(const struct bh_trace_report *report, const json_t *event)
{
	bh_page_line(
		&report->page, BH_YELLOW, "%s  %s dropped", time_of(event, "time_ms").text,
		bh_show_many(bh_traced_number(event, "count"), "event was", "events were").text);
}

static void print_snapshot(const struct bh_trace_report *report, const json_t *event)
{
	bh_page_line(&report->page, BH_BOLD, "%s  The node was saved to %s",
		     time_of(event, "time_ms").text, string_of(event, "file"));
}

static void print_end(const struct bh_trace_report *report, const json_t *event)
{
	uint64_t count = bh_traced_number(event, "event_count");
	bh_page_line(&report->page, BH_PLAIN, "%s after %s: %s, %s dropped.",
		     bh_bytes_are(bh_traced_text(event, "reason"), "exited") ? "The node exited"
									     : "The trace ended",
		     time_of(event, "time_ms").text, bh_show_many(count, "event", "events").text,
		     bh_show_count(bh_traced_number(event, "dropped_count")).text);
}

static const struct {
	const char *kind;
	void (*print)(const struct bh_trace_report *report, const json_t *event);
	const char *heading; // of a run of them
} printers[] = {
	{"start", print_start},
	{"allocation", print_allocation},
	{"failed_allocation", print_allocation},
	{"dropped", print_dropped},
	{"snapshot", print_snapshot},
	{"site", print_site, "By call site"},
	{"sampled", print_sampled},
	{"leak", print_live, "Still allocated"},
	{"peak", print_live, "At the peak"},
	{"end", print_end},
};

void bh_trace_report_deinit(struct bh_trace_report *report)
{
	bh_folds_deinit(&report->folds);
}

// True if the event is a repeat, and needs nothing more.
static bool fold(struct bh_trace_report *report, json_t *event)
{
	struct bh_bytes kind = bh_traced_text(event, "event");
	uint64_t time_ms = bh_known(bh_traced_number(event, "time_ms"));
	bool is_allocation = bh_bytes_are(kind, "allocation");
	bh_report_repeats(report,
			  is_allocation || bh_bytes_are(kind, "dropped") ? time_ms : UINT64_MAX);
	bool is_repeat = is_allocation && bh_folds_add(&report->folds, event);
	if (is_repeat)
		bh_report_repeats(report, time_ms);
	if (bh_bytes_are(kind, "start"))
		bh_folds_deinit(&report->folds);
	return is_repeat;
}

void bh_report_event(struct bh_trace_report *report, json_t *event)
{
	if (bh_bytes_are(bh_traced_text(event, "event"), "start"))
		report->is_launched = is_set(event, "launched");
	if (report->folds_repeats && fold(report, event))
		return;
	for (size_t i = 0; i < BH_COUNT(printers); i++) {
		if (!bh_bytes_are(bh_traced_text(event, "event"), printers[i].kind))
			continue;
		if (report->last_kind && report->last_kind != printers[i].kind)
			fputc('\n', report->page.out);
		if (printers[i].heading && report->last_kind != printers[i].kind)
			bh_page_line(&report->page, BH_BOLD, "%s", printers[i].heading);
		report->last_kind = printers[i].kind;
		printers[i].print(report, event);
	}
}
