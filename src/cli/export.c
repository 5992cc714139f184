#include "output/terms/export.h"

#include "base/utf8.h"
#include "cli/cli.h"
#include "output/pprof/profiles.h"
#include "output/sql/sheets.h"

#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define UNNAMED_NODE "nonode@nohost"

struct written {
	uint64_t size_bytes;
	const char *use;            // "for file:consult/1"
	const bh_strings *warnings; // if there is no source
	const bh_sheets *sheets;    // or NULL
};

static bool is_format(const struct bh_invocation *call, const char *format)
{
	return !strcmp(call->format, format);
}

static json_t *make_sheet(const struct bh_spelling *spelling, void *sheets, size_t index)
{
	(void)spelling;
	const struct bh_sheet *sheet = &((const bh_sheets *)sheets)->at[index];
	return json_pack("{s:s, s:o}", "name", sheet->relation->name, "row_count",
			 bh_json_number(sheet->row_count));
}

static void print(struct bh_invocation *call, const struct written *written)
{
	struct bh_report report =
		call->source ? bh_begin_report(call)
			     : bh_begin_report_about(
				       call, (struct bh_description){.warnings = written->warnings},
				       bh_chosen_style(call));
	if (call->is_json) {
		struct bh_json json = bh_begin_json(&report);
		bh_json_string(&json, "file", call->output);
		bh_json_count(&json, "file_bytes", written->size_bytes);
		if (written->sheets)
			bh_json_list(&json, "tables", written->sheets->count, make_sheet,
				     (void *)written->sheets);
		bh_json_end(&json);
	} else if (!bh_is_standard_output(call->output)) {
		bh_page_line(&report.page, BH_PLAIN, "Wrote %s to %s, %s.",
			     bh_show_size(written->size_bytes).text, call->output, written->use);
	}
}

static struct bh_error *export_process(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	if (bh_has_terms(&process->vitals))
		return bh_export_process(context, process);
	return bh_error_create(BH_FAILED, "cannot export %s: %s",
			       bh_show_pid(process->node, process->vitals.pid).text,
			       bh_gap_reason(process->vitals.gap));
}

static struct bh_error *write_terms(struct bh_invocation *call, struct bh_path *path,
				    struct bh_output *output)
{
	if (call->path)
		BH_TRY(bh_path_init(path, call->path));
	call->options.with_contents = true;
	BH_TRY(bh_open_source(call));
	struct bh_source *source = call->source;
	if (!call->process && bh_source_has(source, BH_HAS_NODE))
		return bh_error_create(BH_USAGE,
				       "--format %s writes one process: name it with --process",
				       call->format);
	struct bh_listing listing;
	struct bh_export export = {.output = output,
				   .is_etf = is_format(call, "etf"),
				   .path = call->path ? path : NULL,
				   .style = bh_style_of(call),
				   .max_flat_bytes = call->max_size_bytes};
	BH_TRY(bh_source_find(source, call->process, &listing));
	BH_TRY(bh_output_init(output, call->output));
	BH_TRY(bh_source_load(source, listing, export_process, &export));
	BH_TRY(bh_output_commit(output));
	if (export.unreadable_count)
		bh_source_warn(source, "%s written as '$unreadable'",
			       bh_show_many(export.unreadable_count,
					    "term could not be read, and was",
					    "terms could not be read, and were")
				       .text);
	print(call, &(struct written){.size_bytes = output->size_bytes,
				      .use = export.is_etf ? "for binary_to_term/1"
							   : "for file:consult/1"});
	return NULL;
}

static struct bh_error *finish_profile(struct bh_invocation *call, struct bh_pprof *profile,
				       const bh_strings *warnings, struct bh_output *output)
{
	BH_EACH(warning, *warnings)
		bh_pprof_comment(profile, *warning);
	BH_TRY(bh_pprof_write(profile, output));
	BH_TRY(bh_output_commit(output));
	print(call, &(struct written){.size_bytes = output->size_bytes,
				      .use = "for pprof, Pyroscope or speedscope",
				      .warnings = warnings});
	return NULL;
}

static struct bh_error *write_trace_profile(struct bh_invocation *call, const char *path,
					    struct bh_output *output)
{
	if (call->process)
		return bh_error_create(BH_USAGE, "--process needs a node, and %s is a trace", path);
	BH_TRY(bh_output_init(output, call->output));
	struct bh_pprof profile;
	bh_strings warnings = {0};
	struct bh_error *error = bh_profile_trace(&profile, path, call->syntax, &warnings);
	error = error ? bh_error_wrap(error, "%s", path)
		      : finish_profile(call, &profile, &warnings, output);
	bh_pprof_deinit(&profile);
	bh_strings_deinit(&warnings);
	return error;
}

static struct bh_error *write_profile(struct bh_invocation *call, struct bh_output *output)
{
	const char *path = bh_operand_path(call->operands[0]);
	bool is_trace = false;
	BH_TRY(bh_look_for_trace(call->operands[0], &is_trace));
	if (is_trace)
		return write_trace_profile(call, path, output);
	BH_TRY(bh_open_source(call));
	struct bh_listing only;
	if (call->process)
		BH_TRY(bh_source_find(call->source, call->process, &only));
	BH_TRY(bh_output_init(output, call->output));
	struct bh_retention retention;
	struct bh_pprof profile = {0};
	struct bh_error *error = bh_retention_init(&retention, call->source, bh_style_of(call),
						   call->process ? &only : NULL);
	if (!error) {
		bh_source_conclude(call->source);
		bh_profile_retention(&profile, &retention);
		error = finish_profile(call, &profile, bh_source_warnings(call->source), output);
	}
	bh_pprof_deinit(&profile);
	bh_retention_deinit(&retention);
	return error;
}

static struct bh_error *create_ndjson_writer(struct bh_invocation *call,
					     struct bh_sheet_writer **writer)
{
	struct bh_source *source = call->source;
	const char *own = bh_describe_source(source, bh_style_of(call)).node_name;
	const char *node = call->node_name ? call->node_name : own ? own : UNNAMED_NODE;
	if (!call->node_name && !strcmp(node, UNNAMED_NODE))
		bh_source_warn(source, "the node is written as " UNNAMED_NODE
				       ", like any other without a name; --node-name gives it one");
	uint64_t taken_at = bh_source_facts(source)->taken_at;
	if (taken_at == BH_UNKNOWN) {
		struct stat status;
		const char *path = bh_operand_path(bh_source_argument(source));
		bool is_file = path && !stat(path, &status) && S_ISREG(status.st_mode);
		taken_at = (uint64_t)(is_file ? status.st_mtime : time(NULL));
		bh_source_warn(source, "the source gives no time with a zone, so `time` is %s",
			       is_file ? "when its file was last written" : "now");
	}
	return bh_ndjson_writer_create(call->output, node, taken_at, writer);
}

static struct bh_error *write_tables(struct bh_invocation *call)
{
	call->options.with_contents = call->show_data;
	BH_TRY(bh_open_source(call));
	// The rows of different nodes have to match, whatever each runs.
	call->syntax = call->syntax ? call->syntax : "erlang";
	struct bh_catalog catalog = {.source = call->source,
				     .style = bh_style_of(call),
				     .lock = PTHREAD_MUTEX_INITIALIZER};
	if (call->process)
		BH_TRY(bh_source_find(call->source, call->process, &catalog.only));
	bh_sheets sheets;
	struct bh_sheet_writer *writer = NULL;
	struct bh_error *error = bh_sheets_init(&sheets, &catalog, call->tables);
	if (!error)
		error = is_format(call, "sqlite") ? bh_sqlite_writer_create(call->output, &writer)
						  : create_ndjson_writer(call, &writer);
	if (!error)
		error = bh_write_sheets(&sheets, &catalog, writer);
	if (!error) {
		BH_AUTO_FREE char *use = bh_format(
			"%s %zu %s", is_format(call, "sqlite") ? "for sqlite3, with" : "in",
			sheets.count,
			is_format(call, "sqlite") ? bh_plural(sheets.count, "table", "tables")
						  : bh_plural(sheets.count, "file", "files"));
		print(call, &(struct written){.size_bytes = writer->size_bytes,
					      .use = use,
					      .sheets = &sheets});
	}
	if (writer)
		writer->destroy(writer, &sheets);
	bh_sheets_deinit(&sheets);
	bh_catalog_deinit(&catalog);
	return error;
}

static struct bh_error *run(struct bh_invocation *call)
{
	if (!call->format)
		return bh_error_create(BH_USAGE,
				       "export needs --format terms, etf, pprof, sqlite or ndjson");
	bool is_ndjson = is_format(call, "ndjson");
	bool has_tables = is_ndjson || is_format(call, "sqlite");
	if (call->tables && !has_tables)
		return bh_error_create(BH_USAGE, "--tables is for --format sqlite or ndjson");
	if (call->path && !is_format(call, "terms") && !is_format(call, "etf"))
		return bh_error_create(BH_USAGE, "--path is for --format terms or etf");
	if (call->node_name && (!is_ndjson || !*call->node_name))
		return bh_error_create(BH_USAGE, "--node-name takes a name, for --format ndjson");
	if (is_ndjson && (!call->output || !strcmp(call->output, "-")))
		return bh_error_create(
			BH_USAGE, "--format ndjson writes a file for each table: give -o FOLDER");
	BH_TRY(bh_check_output(call, !is_format(call, "terms")));
	if (has_tables)
		return write_tables(call);
	struct bh_output output = {0};
	struct bh_path path = {0};
	struct bh_error *error = is_format(call, "pprof") ? write_profile(call, &output)
							  : write_terms(call, &path, &output);
	bh_path_deinit(&path);
	bh_output_deinit(&output);
	return error;
}

const struct bh_command bh_export_command = {
	.name = "export",
	.usage = "SOURCE --format FORMAT [--process PROCESS] -o PATH",
	.summary = "writes Erlang terms, a pprof profile, a SQLite database or JSON lines",
	.details = "  terms, etf  one process as one map, data included, for file:consult/1 or\n"
		   "              binary_to_term/1: its state, stack, arguments, dictionary and\n"
		   "              messages; or with --path, only the terms there\n"
		   "  pprof       retained memory by path; or the stacks of a file from `beamheap "
		   "trace -o`\n"
		   "  sqlite      the tables of `beamheap sql`; with --process, that one's, and "
		   "its terms\n"
		   "  ndjson      the same, as a folder with a file for each, whose rows have node "
		   "and time\n"
		   "The last two have data only with --show-data, and pprof has none. Rows are "
		   "never cut by\n"
		   "--limit.\n\n"
		   "Examples:\n"
		   "  beamheap export 4121 --process '<0.105.0>' --format etf -o handler.etf\n"
		   "  beamheap export 4121 --format pprof -o heap.pb.gz\n"
		   "  beamheap export leaks.trace --format pprof -o leaks.pb.gz\n"
		   "  beamheap export node.snap --format sqlite -o node.db\n"
		   "  beamheap export myapp --format ndjson --tables ledger,groups -o rows\n",
	.operand_count = 1,
	.flag_sets = BH_FOR_ALL | BH_FOR_READING | BH_FOR_SHOWING | BH_FOR_WRITING | BH_FOR_EXPORT,
	.run = run,
};
