// The steps that commands share: opening the source, checking -o, and beginning a report.
#include "base/file.h"
#include "cli/cli.h"
#include "paste/open.h"

#include <sys/stat.h>
#include <unistd.h>

struct bh_error *bh_open_source_or_paste(struct bh_invocation *call)
{
	struct bh_operand operand;
	struct bh_error *error = bh_operand_init(&operand, call->operands[0], &call->options);
	call->source = operand.source;
	call->paste = operand.paste;
	return error;
}

struct bh_error *bh_open_source(struct bh_invocation *call)
{
	BH_TRY(bh_open_source_or_paste(call));
	if (!call->paste)
		return NULL;
	return bh_error_hint(
		bh_error_create(
			BH_FAILED,
			"%s cannot use %s: pasted instrument output has only the sizes of blocks",
			call->command->name, call->operands[0]),
		"Give it a running node%s. `beamheap why` reads a paste.",
		call->command->flag_sets & BH_FOR_SNAP ? ""
						       : ", or a snapshot from `beamheap snap`");
}

struct bh_error *bh_check_output(const struct bh_invocation *call, bool is_binary)
{
	struct stat input;
	struct stat output;
	if (!call->output || !*call->output)
		return bh_error_create(BH_USAGE, "%s needs -o FILE", call->command->name);
	if (bh_is_standard_output(call->output) &&
	    (call->is_json || (is_binary && isatty(STDOUT_FILENO))))
		return bh_error_create(BH_USAGE, "-o %s cannot write to %s", call->output,
				       call->is_json ? "where --json does" : "a terminal");
	if (call->operands[0] && !stat(call->operands[0], &input) && !stat(call->output, &output) &&
	    input.st_dev == output.st_dev && input.st_ino == output.st_ino)
		return bh_error_create(BH_USAGE, "-o %s would replace the source", call->output);
	return NULL;
}

struct bh_style bh_chosen_style(const struct bh_invocation *call)
{
	return (struct bh_style){.is_elixir = call->syntax && !strcmp(call->syntax, "elixir"),
				 .show_data = call->show_data,
				 .is_chosen = call->syntax != NULL};
}

// Programs get one notation whatever the node runs, unless they ask for another.
struct bh_style bh_style_of(const struct bh_invocation *call)
{
	struct bh_style style = bh_chosen_style(call);
	style.is_elixir |=
		!style.is_chosen &&
		(call->paste ? call->paste->is_elixir : bh_source_facts(call->source)->is_elixir) &&
		!call->is_json;
	return style;
}

void bh_conclude_old_source(struct bh_invocation *call, struct bh_source *old)
{
	bh_source_conclude(old);
	BH_EACH(warning, *bh_source_warnings(old))
		bh_source_warn(call->source, "in the old source, %s", *warning);
}

struct bh_report bh_begin_report_about(struct bh_invocation *call, struct bh_description about,
				       struct bh_style style)
{
	bh_console_clear(&call->console);
	BH_EACH(warning, *about.warnings)
		bh_console_warning(&call->console, *warning);
	return (struct bh_report){.page = bh_console_page(stdout),
				  .about = about,
				  .source = call->source,
				  .spelling = {.node = about.node, .style = style},
				  .limit = call->limit,
				  .left_out_count = call->left_out_count};
}

struct bh_report bh_begin_report(struct bh_invocation *call)
{
	struct bh_style style = bh_style_of(call);
	if (call->paste)
		return bh_begin_report_about(call, bh_describe_paste(call->paste), style);
	bh_source_conclude(call->source);
	return bh_begin_report_about(call, bh_describe_source(call->source, style), style);
}

struct bh_json bh_begin_json(const struct bh_report *report)
{
	struct bh_json json;
	bh_json_begin(&json, stdout, &report->about, report->spelling.style);
	if (report->left_out_count)
		bh_json_count(&json, "left_out_count", report->left_out_count);
	return json;
}

struct bh_error *bh_with_reading(struct bh_invocation *call, const struct bh_reading_plan *plan,
				 void (*print)(struct bh_invocation *call,
					       struct bh_reading *reading))
{
	struct bh_reading reading;
	struct bh_error *error = bh_reading_init(&reading, call->source, plan, false);
	if (!error)
		print(call, &reading);
	bh_reading_deinit(&reading);
	return error;
}
