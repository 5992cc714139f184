#include "analysis/node/phrases.h"
#include "base/path.h"
#include "cli/cli.h"
#include "cli/max_memory.h"
#include "output/prometheus/metrics.h"
#include "tables/cell.h"

#include <sys/stat.h>

#define DEFAULT_QUOTA (2 * BH_GIB)
#define DEFAULT_COOL_DOWN (300 * BH_SECOND)
#define SHORTEST_EVERY (100 * BH_MS)

struct printer {
	struct bh_invocation *call;
	struct bh_page page;
	char *metrics_path; // or NULL
	bool has_recorded, has_published, is_failing;
};

static void print_event(void *context, const json_t *event)
{
	struct printer *printer = context;
	const char *kind = json_string_value(json_object_get(event, "event"));
	uint64_t time_ms = (uint64_t)json_integer_value(json_object_get(event, "time_ms"));
	printer->has_recorded |= !strcmp(kind, "start");
	if (printer->call->is_json) {
		BH_AUTO_TEXT bh_text line = {0};
		bh_put_json(&line, event, JSON_COMPACT);
		puts(bh_text_string(&line));
	} else {
		bh_page_line(&printer->page, strcmp(kind, "trigger") ? BH_PLAIN : BH_RED,
			     "%s UTC  %s", bh_show_instant(time_ms, true).text,
			     json_string_value(json_object_get(event, "summary")));
	}
	// The recording matters more than whoever was reading along.
	fflush(stdout);
	clearerr(stdout);
}

// A wrong path shows at once. A later failure is no reason to stop recording.
static struct bh_error *publish(void *context, const char *node, const struct bh_sample *sample,
				const struct bh_watch_counts *counts)
{
	struct printer *printer = context;
	struct bh_invocation *call = printer->call;
	if (!printer->metrics_path)
		return NULL;
	struct bh_error *error = bh_metrics_write(
		&(struct bh_metrics){
			.node = node, .folder = call->output, .sample = sample, .counts = counts},
		printer->metrics_path);
	if (error && !printer->has_published)
		return error;
	if (error && !printer->is_failing)
		bh_console_warning(&call->console, error->message);
	printer->has_published = true;
	printer->is_failing = error;
	bh_error_destroy(error);
	return NULL;
}

static bool is_cancelled(void *unused)
{
	(void)unused;
	return bh_caught_signal();
}

static struct bh_error *check_flags(const struct bh_invocation *call)
{
	const struct bh_watch_flags *flags = &call->watch;
	if (!call->output || !*call->output || !strcmp(call->output, "-"))
		return bh_error_create(BH_USAGE, "watch needs --out DIR, a folder to record in");
	if (strchr(call->operands[0], '/'))
		return bh_error_create(BH_FAILED, "watch needs a running node, and %s is a path",
				       call->operands[0]);
	if (call->every_ns && call->every_ns < SHORTEST_EVERY)
		return bh_error_create(BH_USAGE, "--every takes 100ms or more");
	if (flags->quota_bytes < BH_LEAST_QUOTA)
		return bh_error_create(BH_USAGE, "--quota takes 1M or more");
	if (bh_known(flags->thresholds.limit_percent) > 99)
		return bh_error_create(BH_USAGE, "--near-limit takes a percentage below 100");
	return NULL;
}

// A link is followed once, now. One that takes the file's place later is not the user's. The file
// may be in the recording's folder, so that has to be there meanwhile.
static struct bh_error *find_metrics_file(const char *given, const char *folder, char **path)
{
	struct bh_location place;
	bool is_new = false;
	BH_TRY(bh_path_make_folder(folder, &is_new));
	struct bh_error *error = bh_location_init(&place, given, BH_FOLLOW_LINK);
	if (is_new)
		bh_path_remove_folder(folder);
	if (error)
		return bh_error_wrap(error, "cannot write %s", given);
	if (!strcmp(given, "-") || place.is_descriptor ||
	    (place.file >= 0 && !S_ISREG(place.status.st_mode)))
		error = bh_error_create(BH_USAGE, "--metrics takes a file, such as beamheap.prom");
	else
		*path = bh_format("%s", place.path);
	bh_location_deinit(&place);
	return error;
}

static struct bh_error *run(struct bh_invocation *call)
{
	const struct bh_watch_flags *flags = &call->watch;
	BH_TRY(check_flags(call));
	BH_AUTO_FREE char *metrics_path = NULL;
	if (flags->metrics)
		BH_TRY(find_metrics_file(flags->metrics, call->output, &metrics_path));
	struct printer printer = {
		.call = call, .page = bh_console_page(stdout), .metrics_path = metrics_path};
	struct bh_watch_plan plan = {
		.target = call->operands[0],
		.folder = call->output,
		.options = call->options,
		.thresholds = flags->thresholds,
		.every_ns = call->every_ns,
		.duration_ns = call->duration_ns,
		.quota_bytes =
			flags->quota_bytes == BH_UNKNOWN ? DEFAULT_QUOTA : flags->quota_bytes,
		.follows = flags->follows,
		.redacts = call->redact,
		.command = flags->command,
		.tell = print_event,
		.publish = publish,
		.is_cancelled = is_cancelled,
		.context = &printer,
		.enter_child = bh_volunteer_for_oom,
	};
	if (plan.thresholds.cool_down_ns == BH_UNKNOWN)
		plan.thresholds.cool_down_ns = DEFAULT_COOL_DOWN;
	bh_catch_signals();
	BH_TRY(bh_watch(&plan));
	BH_AUTO_TEXT bh_text folder = {0};
	bh_say_word(&folder, call->output);
	if (printer.has_recorded && !call->is_json)
		bh_page_line(&call->console.page, BH_PLAIN, "Next: beamheap why%s",
			     bh_text_string(&folder));
	return NULL;
}

const struct bh_command bh_watch_command = {
	.name = "watch",
	.usage = "TARGET --out DIR",
	.summary = "the flight recorder: catches a spike, and saves the culprit",
	.details =
		"Samples the node's size, its allocators and its largest processes, mailboxes and "
		"tables,\n"
		"without stopping it. On a trigger it saves the culprit and then, if time and room "
		"allow,\n"
		"the node. It ends when the node does, saying why; `beamheap why DIR` then tells "
		"the "
		"summary.\n\n"
		"The triggers need no tuning. A value of 0 turns one off. The snapshots hold the "
		"node's\n"
		"data, unless --redact is given. A quiet node is sampled every 5s, or --every.\n\n"
		"Examples:\n"
		"  beamheap watch 4121 --out recording\n"
		"  beamheap watch myapp --out /var/lib/beamheap/myapp --follow --redact\n"
		"  beamheap watch 4121 --out recording --growth 20M/s --run 'logger "
		"\"$BEAMHEAP_SUMMARY\"'\n",
	.operand_count = 1,
	.flag_sets = BH_FOR_ALL | BH_FOR_READING | BH_FOR_WATCH,
	.run = run,
};
