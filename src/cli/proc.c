#include "analysis/node/neighbours.h"
#include "analysis/path/narrow.h"
#include "analysis/process/kept.h"
#include "cli/cli.h"

struct request {
	struct bh_invocation *call;
	struct bh_process_row row;
	struct bh_kept kept;
};

// A holder's path is taken as that. Any other is followed, which also tells where it goes astray.
static struct bh_error *find_detail(struct bh_invocation *call, struct bh_detail *detail,
				    struct bh_marks *marks, const struct bh_view *view)
{
	if (!view->path || bh_starts_with(view->path, "shared by "))
		return bh_detail_init(detail, marks, view);
	struct bh_path path;
	struct bh_error *malformed = bh_path_init(&path, view->path);
	bool has_key = !malformed && bh_path_has_step(&path, BH_KEY_STEP, 1);
	struct bh_error *error = has_key ? NULL : bh_detail_init(detail, marks, view);
	if (has_key || (error && error->kind == BH_FAILED)) {
		bh_error_destroy(error);
		bh_detail_deinit(detail);
		error = malformed ? malformed : bh_detail_init_at(detail, marks, view, &path);
		if (!error && !detail->holders.count)
			bh_source_warn(
				call->source,
				"what is at that path is an atom, a small integer or a literal, "
				"which takes no room in the process; `beamheap get` prints it");
	} else {
		bh_error_destroy(malformed);
	}
	bh_path_deinit(&path);
	return error;
}

static struct bh_error *examine(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	struct request *request = context;
	struct bh_invocation *call = request->call;
	struct bh_observer *observer = call->options.observer;
	struct bh_view view = {.style = bh_style_of(call),
			       .limit = call->limit,
			       .depth = (unsigned)bh_min(call->depth, UINT32_MAX),
			       .path = call->path,
			       .with_builders = !call->is_json,
			       .is_for_people = !call->is_json};
	struct bh_marks marks;
	observer->progress(observer, "finding live terms", 1, 3);
	bh_marks_init(&marks, process);
	bh_process_row_init(&request->row, process, bh_has_terms(&process->vitals) ? &marks : NULL,
			    view.style);
	request->row.detail = bh_alloc(1, sizeof(*request->row.detail));
	observer->progress(observer, "finding holders", 2, 3);
	struct bh_error *error = bh_has_terms(&process->vitals)
					 ? find_detail(call, request->row.detail, &marks, &view)
					 : NULL;
	if (!error && call->wants_kept && bh_has_terms(&process->vitals))
		bh_kept_init(&request->kept, &marks, &request->row, view.style);
	if (bh_has_faults(&marks))
		bh_source_note_faults(call->source, process->vitals.pid, 1);
	bh_marks_deinit(&marks);
	return error;
}

static void print(struct bh_invocation *call, const struct bh_process_row *row,
		  const struct bh_kept *kept, bh_process_rows *neighbours)
{
	struct bh_report report = bh_begin_report(call);
	report.spelling.directory = bh_directory_of_neighbours(neighbours);
	if (!call->is_json) {
		bh_report_process(&report, row, call->path);
		return;
	}
	struct bh_json json = bh_begin_json(&report);
	bh_json_object(&json, "process", &bh_process_table, row);
	if (call->wants_kept) {
		bh_json_count(&json, "kept_bytes", kept->bytes);
		bh_json_count(&json, "kept_binary_bytes", kept->binary_bytes);
		bh_json_string(&json, "kept_binary_path", kept->binary_path);
	}
	BH_JSON_ROWS(&json, "stack", frame, row->detail->stack, 0);
	BH_JSON_ROWS(&json, "holders", holder, row->detail->holders, 0);
	BH_JSON_ROWS(&json, "shapes", shape, row->detail->shapes, 0);
	BH_JSON_ROWS(&json, "mailbox", mailbox, row->detail->mailbox, 0);
	bh_json_end(&json);
}

static struct bh_error *run(struct bh_invocation *call)
{
	if (!call->depth)
		return bh_error_create(BH_USAGE, "--depth takes a number from 1");
	if (call->wants_kept && (!call->is_json || call->path))
		return bh_error_create(BH_USAGE, "--kept needs --json, and takes no --path");
	call->options.with_contents = call->show_data;
	BH_TRY(bh_open_source(call));
	struct bh_listing listing;
	BH_TRY(bh_source_find(call->source, call->operands[1], &listing));
	struct request request = {.call = call,
				  .kept = {.bytes = BH_UNKNOWN, .binary_bytes = BH_UNKNOWN}};
	struct bh_error *error = bh_source_load(call->source, listing, examine, &request);
	bh_process_rows neighbours = {0};
	if (!error) {
		bh_find_neighbours(&neighbours, call->source, bh_style_of(call), &request.row);
		print(call, &request.row, &request.kept, &neighbours);
	}
	free(request.kept.binary_path);
	bh_neighbours_deinit(&neighbours);
	bh_process_row_deinit(&request.row);
	return error;
}

const struct bh_command bh_proc_command = {
	.name = "proc",
	.usage = "SOURCE PROCESS",
	.summary = "what one process holds: frames, holders, shapes, mailbox",
	.details =
		"PROCESS is <0.123.0>, #PID<0.123.0>, 0.123.0, a registered name, a label, or a\n"
		"module, for the largest process that began in it. RETAINED is\n"
		"what would be freed with a frame, with the terms at a path, or with those of a "
		"shape.\n"
		"In a path, [*] is every element or value, .2 the second element of a tuple, "
		"and .y0 a\n"
		"slot of a frame.\n\n"
		"Examples:\n"
		"  beamheap proc 4121 '<0.105.0>'\n"
		"  beamheap proc myapp MyApp.Cache --path 'state.entries[*]'\n"
		"  beamheap proc node.snap event_sink --show-data\n",
	.operand_count = 2,
	.flag_sets = BH_FOR_ALL | BH_FOR_READING | BH_FOR_SHOWING | BH_FOR_PROC,
	.run = run,
};
