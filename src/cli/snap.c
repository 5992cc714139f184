#include "base/utf8.h"
#include "cli/saving.h"
#include "redact/redact.h"

static void print(struct bh_invocation *call, const struct bh_saved *saved)
{
	struct bh_report report = bh_begin_report(call);
	if (call->is_json) {
		struct bh_json json = bh_begin_json(&report);
		bh_json_string(&json, "file", call->output);
		bh_json_count(&json, "file_bytes", saved->file_bytes);
		bh_json_count(&json, "process_count", saved->process_count);
		bh_json_end(&json);
		return;
	}
	if (bh_is_standard_output(call->output))
		report.page = call->console.page;
	bh_report_heading(&report);
	BH_AUTO_FREE char *what =
		bh_format("Saved %s to %s: %s",
			  bh_show_many(saved->process_count, "process", "processes").text,
			  call->output, bh_show_size(saved->file_bytes).text);
	if (call->redact)
		bh_page_line(
			&report.page, BH_PLAIN,
			"%s, without the contents of binaries, strings and numbers. Atoms remain.",
			what);
	else
		bh_page_line(&report.page, BH_PLAIN,
			     "%s, from %s of memory. It holds the node's data; keep it private.",
			     what, bh_show_size(saved->copied_bytes).text);
}

struct bh_error *bh_save_source(struct bh_invocation *call)
{
	BH_TRY(bh_check_output(call, true));
	call->options.keeps_off_disk = call->redact;
	BH_TRY(bh_open_source(call));
	if (!bh_source_has(call->source, BH_HAS_PRESENT) && !call->redact)
		return bh_error_create(BH_FAILED, "snap needs a running node, and %s is a %s",
				       call->operands[0],
				       bh_describe_source(call->source, bh_style_of(call)).title);
	struct bh_listing found;
	const struct bh_listing *only = call->process ? &found : NULL;
	if (only)
		BH_TRY(bh_source_find(call->source, call->process, &found));
	struct bh_saved saved;
	BH_TRY(call->redact ? bh_redact(call->source, only, call->output, &saved)
			    : bh_save(call->source, only, call->output, &saved));
	print(call, &saved);
	return NULL;
}

const struct bh_command bh_snap_command = {
	.name = "snap",
	.usage = "TARGET [--process PROCESS] [--redact] -o FILE",
	.summary = "saves the node, or one process with all that it refers to",
	.details = "Writes a compressed snapshot that every other command can read, on any machine "
		   "and\n"
		   "without Erlang. It holds the node's data and secrets, so only its owner may "
		   "read it.\n"
		   "With --redact it holds the sizes and shapes alone; `beamheap redact --help` "
		   "says more.\n\n"
		   "Examples:\n"
		   "  beamheap snap 4121 -o node.snap\n"
		   "  beamheap snap myapp --process '<0.105.0>' -o handler.snap\n"
		   "  beamheap snap 4121 --freeze -o node.snap\n",
	.operand_count = 1,
	.flag_sets = BH_FOR_ALL | BH_FOR_READING | BH_FOR_WRITING | BH_FOR_SNAP,
	.run = bh_save_source,
};
