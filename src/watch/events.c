#include "watch/events.h"

#include "analysis/node/phrases.h"
#include "base/utf8.h"
#include "os/procfs.h"
#include "watch/incidents/incident.h"

#include <signal.h>

static json_t *text_value(const char *text)
{
	return bh_json_text(bh_bytes_of(text));
}

json_t *bh_event_create(const char *kind, uint64_t time_ms, char *summary)
{
	json_t *event = json_pack("{s:s, s:I, s:o}", "event", kind, "time_ms", (json_int_t)time_ms,
				  "summary", text_value(summary));
	free(summary);
	return event;
}

static json_t *extend(json_t *event, json_t *more)
{
	json_object_update_new(event, more);
	return event;
}

static json_t *pid_value(struct bh_node *node, bh_term pid)
{
	return pid ? json_string(bh_show_pid(node, pid).text) : json_null();
}

json_t *bh_start_event(uint64_t time_ms, struct bh_source *source, const char *folder)
{
	struct bh_node *node = bh_source_node(source);
	const struct bh_facts *facts = bh_source_facts(source);
	char *summary =
		bh_format("recording pid %d (OTP %u, %s resident) in %s", (int)facts->os_pid,
			  node->release, bh_show_size(facts->rss_bytes).text, folder);
	return extend(
		bh_event_create("start", time_ms, summary),
		json_pack("{s:i, s:I, s:I, s:o, s:i, s:s, s:b}", "version", BH_SEGMENT_VERSION,
			  "os_pid", (json_int_t)facts->os_pid, "started_ticks",
			  (json_int_t)bh_procfs_started_ticks((pid_t)facts->os_pid), "node",
			  bh_name_to_json(node, (struct bh_style){0}, node->name), "otp_release",
			  (int)node->release, "erts", facts->erts, "elixir", facts->is_elixir));
}

static void say_cause(bh_text *out, const struct bh_alarm *alarm, const struct bh_sample *sample,
		      enum bh_cause cause)
{
	bh_text_printf(out, "trigger (%s): %s resident", bh_cause_name(cause),
		       bh_show_size(sample->rss_bytes).text);
	if (cause == BH_NEAR_LIMIT)
		bh_text_printf(out, ", with %s left of the limit of %s",
			       bh_show_size(sample->room_bytes).text,
			       bh_show_size(sample->limit_bytes).text);
	else if (cause == BH_CREEP)
		bh_text_printf(out, ", and its floor has risen to %s",
			       bh_show_size(alarm->floor.bytes).text);
	else if (alarm->is_rising)
		bh_text_printf(
			out, ", up %s in %s", bh_show_size(alarm->rise_bytes).text,
			bh_show_span(BH_LAST(alarm->polls).time_ns - alarm->foot.time_ns).text);
}

static void say_process(bh_text *out, struct bh_node *node, struct bh_style style,
			const struct bh_sampled_process *process)
{
	bh_say_sampled(out, node, style, process);
	bh_text_printf(out, " has %s of heap", bh_show_size(process->heap_bytes).text);
	if (bh_known(process->binary_bytes) >= BH_MIB)
		bh_text_printf(out, ", %s of binaries", bh_show_size(process->binary_bytes).text);
	if (bh_known(process->message_count) > 1)
		bh_text_printf(out, ", %s messages", bh_show_count(process->message_count).text);
	if (process->stack) {
		bh_text_add(out, ", in ");
		bh_say_site(out, node, style, process->stack->frames[0]);
	}
}

json_t *bh_trigger_event(struct bh_source *source, const struct bh_alarm *alarm,
			 const struct bh_sample *sample, const struct bh_trigger *trigger)
{
	struct bh_node *node = bh_source_node(source);
	struct bh_style style = {.is_elixir = bh_source_facts(source)->is_elixir};
	const struct bh_sampled_process *process = trigger->process;
	const struct bh_sampled_table *table = trigger->table;
	bh_text summary = {0};
	say_cause(&summary, alarm, sample, trigger->cause);
	bh_text_add(&summary, process ? "; "
			      : table ? "; table "
				      : "; no one process or table accounts for it");
	if (process)
		say_process(&summary, node, style, process);
	if (table) {
		bh_put_name(&summary, node, style, table->name);
		bh_text_printf(&summary, " has %s in %s", bh_show_size(table->memory_bytes).text,
			       bh_show_many(table->row_count, "row", "rows").text);
	}
	return extend(bh_event_create("trigger", sample->time_ms, bh_text_take(&summary)),
		      json_pack("{s:s, s:I, s:o, s:o, s:o}", "cause", bh_cause_name(trigger->cause),
				"rss_bytes", (json_int_t)sample->rss_bytes, "pid",
				pid_value(node, process ? process->pid : BH_NONE), "name",
				bh_name_to_json(node, style, process ? process->name : BH_NONE),
				"table",
				bh_name_to_json(node, style, table ? table->name : BH_NONE)));
}

json_t *bh_save_event(uint64_t time_ms, struct bh_source *source, const struct bh_save_order *order,
		      const struct bh_save_result *result)
{
	BH_AUTO_FREE char *file = bh_folder_path("", order->kind, order->time_ms);
	json_t *pid = pid_value(bh_source_node(source), order->process.pid);
	const char *what = order->process.pid ? json_string_value(pid) : "the node";
	if (!result->is_saved)
		return extend(
			bh_event_create("unsaved", time_ms,
					bh_format("%s was not saved: %s", what, result->problem)),
			json_pack("{s:o}", "pid", pid));
	bh_text summary = {0};
	bh_text_printf(&summary, "saved %s%s as %s (%s",
		       result->has_terms ? "" : "only the sizes of ", what, file,
		       bh_show_size(result->file_bytes).text);
	if (result->pause_ns)
		bh_text_printf(&summary, "; paused for %s at most",
			       bh_show_time(result->pause_ns).text);
	bh_text_printf(&summary, ")%s%s", result->has_terms ? "" : ": ", result->problem);
	return extend(bh_event_create("saved", time_ms, bh_text_take(&summary)),
		      json_pack("{s:o, s:s, s:I, s:f}", "pid", pid, "file", file, "file_bytes",
				(json_int_t)result->file_bytes, "pause_ms",
				(double)result->pause_ns / BH_MS));
}

json_t *bh_dumping_event(uint64_t time_ms, const char *path)
{
	char *summary = bh_format("the node is writing its crash dump%s%s", path ? " to " : "",
				  path ? path : "");
	return extend(bh_event_create("dumping", time_ms, summary),
		      json_pack("{s:o}", "crash_dump", text_value(path)));
}

static json_t *known_value(int number)
{
	return number < 0 ? json_null() : json_integer(number);
}

json_t *bh_end_event(uint64_t time_ms, const struct bh_ending *ending, uint64_t rss_bytes,
		     bool redacts)
{
	bh_text summary = {0};
	// It comes from the node's environment.
	const char *dump_path = redacts ? NULL : ending->dump_path;
	const char *signal_name = ending->signal < 0 ? NULL : sigabbrev_np(ending->signal);
	if (ending->signal >= 0)
		bh_text_printf(&summary, "the node was killed by signal %d (SIG%s)", ending->signal,
			       signal_name ? signal_name : "RT");
	else if (ending->status >= 0)
		bh_text_printf(&summary, "the node exited with status %d", ending->status);
	else
		bh_text_add(&summary, "the node ended (the kernel told only its parent how)");
	bh_text_printf(&summary, ", at %s resident", bh_show_size(rss_bytes).text);
	if (!strcmp(ending->cause, "oom"))
		bh_text_add(&summary, "; the OOM killer struck at that moment");
	if (ending->dump_path)
		bh_text_printf(&summary, "; it wrote %s", dump_path ? dump_path : "a crash dump");
	return extend(bh_event_create("end", time_ms, bh_text_take(&summary)),
		      json_pack("{s:s, s:o, s:o, s:o}", "cause", ending->cause, "signal",
				known_value(ending->signal), "status", known_value(ending->status),
				"crash_dump", text_value(dump_path)));
}
