#include "output/export.h"

#include "base/utf8.h"
#include "cli/cli.h"

static struct bh_error *export_process(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	if (bh_has_terms(&process->vitals))
		return bh_export_process(context, process);
	return bh_error_create(BH_FAILED, "cannot export %s: %s",
			       bh_show_pid(process->node, process->vitals.pid).text,
			       bh_gap_reason(process->vitals.gap));
}

static void print(struct bh_invocation *call, const struct bh_export *export)
{
	if (export->unreadable_count)
		bh_source_warn(
			call->source,
			bh_format("%s terms could not be read, and were written as '$unreadable'",
				  bh_show_count(export->unreadable_count).text));
	struct bh_report report = bh_begin_report(call);
	if (call->is_json) {
		struct bh_json json;
		bh_json_begin(&json, stdout, call->source, report.style);
		bh_json_value(&json, "file", bh_json_text(bh_bytes_of(call->output)));
		bh_json_value(&json, "file_bytes", bh_json_number(export->output->size_bytes));
		bh_json_end(&json);
	} else if (!export->output->is_stream) {
		bh_page_line(&report.page, BH_PLAIN, "Wrote %s to %s, for %s.",
			     bh_show_size(export->output->size_bytes).text, call->output,
			     export->is_etf ? "binary_to_term/1" : "file:consult/1");
	}
}

static struct bh_error *write_file(struct bh_invocation *call, struct bh_listing listing,
				   struct bh_output *output)
{
	struct bh_export export = {output, !strcmp(call->format, "etf"), call->max_size_bytes};
	BH_TRY(bh_output_init(output, call->output));
	BH_TRY(bh_source_load(call->source, listing, export_process, &export));
	BH_TRY(bh_output_commit(output));
	print(call, &export);
	return NULL;
}

static struct bh_error *run(struct bh_invocation *call)
{
	if (!call->format)
		return bh_error_create(BH_USAGE, "export needs --format terms or --format etf");
	BH_TRY(bh_check_output(call, !strcmp(call->format, "etf")));
	call->options.with_contents = true;
	BH_TRY(bh_open_source(call));
	struct bh_listing listing;
	if (!call->process && !call->source->facts.is_one_process)
		return bh_error_create(BH_USAGE,
				       "--format %s writes one process: name it with --process",
				       call->format);
	BH_TRY(bh_source_find(call->source, call->process, &listing));
	struct bh_output output;
	struct bh_error *error = write_file(call, listing, &output);
	bh_output_deinit(&output);
	return error;
}

const struct bh_command bh_export_command = {
	"export",
	"SOURCE --format terms|etf --process PROCESS -o FILE",
	"writes a process's stack, dictionary and mailbox as Erlang terms",
	"Writes one map, data included:\n"
	"  #{pid, name, stack => [#{module, function, arity, line, slots}], arguments,\n"
	"    dictionary => [{Key, Value}], messages}\n"
	"The node does no work for it, however large the process is.\n\n"
	"Examples:\n"
	"  beamheap export 4121 --process '<0.105.0>' --format etf -o handler.etf\n"
	"  beamheap export handler.snap --format terms -o handler.terms\n",
	1,
	BH_FOR_ALL | BH_FOR_READING | BH_FOR_WRITING | BH_FOR_EXPORT,
	run,
};
