// Rows of processes, and of what is in one.
#include "analysis/node/phrases.h"
#include "analysis/process/anatomy.h"
#include "tables/tables.h"

static void say_memory(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	const struct bh_process_row *row = data;
	bool is_bound = row->vitals.memory_bytes == BH_UNKNOWN && bh_least_bytes(&row->vitals);
	bh_text_printf(
		out, "%s%s", is_bound ? ">" : "",
		bh_show_size(is_bound ? bh_least_bytes(&row->vitals) : row->vitals.memory_bytes)
			.text);
}

static void say_name(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	const struct bh_process_row *row = data;
	if (row->vitals.name)
		bh_put_name(out, spelling->node, spelling->style, row->vitals.name);
	else if (row->label && !row->duty)
		bh_text_add(out, row->label);
	else if (!row->duty || !bh_say_title(out, spelling->node, spelling->style, row))
		bh_put_function(out, spelling->node, spelling->style, row->origin);
}

static void say_now(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	const struct bh_process_row *row = data;
	if (row->vitals.current && row->vitals.status != BH_HIBERNATING)
		bh_put_function(out, spelling->node, spelling->style,
				row->own_frame ? row->own_frame : row->vitals.current);
	else
		bh_text_add(out, row->unread ? row->unread : row->status);
}

#define ROW struct bh_process_row
static const struct bh_column process_columns[] = {
	BH_NAMED("pid", vitals.pid, BH_PID_TEXT, "", BH_SHOWN(1, "PID")),
	BH_NAMED("name", vitals.name, BH_ATOM_TEXT, "its registered name", BH_OR_NULL,
		 BH_SHOWN(7, "NAME OR START"), .say = say_name),
	BH_COLUMN(label, BH_TEXT, "from `proc_lib:set_label/1`", BH_OR_NULL),
	BH_COLUMN(behaviour, BH_TEXT, "`gen_server`, `gen_statem` or `gen_event`", BH_OR_NULL),
	BH_COLUMN(status, BH_TEXT,
		  "`waiting`, `runnable`, `running`, `suspended`, `hibernating`, `collecting` or "
		  "`exiting`. A busy process is copied between time slices, and so is `runnable`"),
	BH_NAMED("initial_call", vitals.initial_call, BH_FRAME,
		 "from `$initial_call`, where there is one", BH_OR_NULL),
	BH_NAMED("current", vitals.current, BH_FRAME, "", BH_OR_NULL, BH_SHOWN(8, "NOW"),
		 .say = say_now),
	BH_NAMED("memory_bytes", vitals.memory_bytes, BH_SIZE,
		 "as `process_info` says; see [sizes](commands.md#sizes)", BH_OR_NULL,
		 BH_SHOWN(2, "MEMORY"), .say = say_memory, .sort = "memory"),
	BH_NAMED("heap_bytes", vitals.heap_bytes, BH_SIZE,
		 "the capacity of its heaps and fragments", BH_OR_NULL),
	BH_COLUMN(live_bytes, BH_SIZE, "what a collection would keep", BH_OR_NULL,
		  BH_SHOWN(3, "LIVE"), BH_AT_LEAST(reached_bytes), .sort = "live"),
	BH_NAMED("stack_bytes", vitals.stack_bytes, BH_SIZE,
		 "the part of `heap_bytes` that is stack", BH_OR_NULL),
	BH_COLUMN(mailbox_bytes, BH_SIZE, "what only queued messages hold", BH_OR_NULL,
		  BH_SHOWN(4, "MAILBOX"), BH_AT_LEAST(backlog_bytes), .sort = "mailbox"),
	BH_COLUMN(binary_bytes, BH_SIZE, "the off-heap binaries that it refers to", BH_OR_NULL,
		  BH_SHOWN(6, "BINARIES"), BH_AT_LEAST(vitals.binary_bytes), .sort = "binary"),
	BH_COLUMN(message_count, BH_NUMBER, "", BH_OR_NULL, BH_SHOWN(5, "MESSAGES"),
		  BH_AT_LEAST(vitals.message_count), .sort = "messages"),
	BH_COLUMN(link_count, BH_NUMBER, "", BH_OR_NULL),
	BH_COLUMN(monitor_count, BH_NUMBER, "the monitors that it has set", BH_OR_NULL),
	BH_COLUMN(monitored_by_count, BH_NUMBER, "the monitors that others have set on it",
		  BH_OR_NULL),
	BH_COLUMN(unread, BH_TEXT,
		  "why some is missing: `partial`, `sensitive`, `busy`, `too_large`, `swapped` or "
		  "`damaged`; from a core or a crash dump also `collecting`, `in_runtime`, "
		  "`left_out` or `cut_off`",
		  BH_OR_NULL),
	BH_COLUMN(origin, BH_FRAME, "the `initial_call` of its group", BH_OR_NULL,
		  .is_only_in_sql = true),
	BH_COLUMN(own_frame, BH_FRAME,
		  "the innermost frame that is not OTP's, Elixir's or a known library's",
		  BH_OR_NULL),
	BH_NAMED("title", vitals, BH_TITLE,
		 "what its author would call it: its module, a request's route, a queue",
		 BH_OR_NULL),
	BH_COLUMN(application, BH_ATOM_TEXT, "", BH_OR_NULL),
	BH_NAMED("parent", vitals.parent, BH_PID_TEXT,
		 "the process that spawned it, which may have ended", BH_OR_NULL),
};
BH_ROW_KIND(process, "A process.");
#undef ROW

static void say_each(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	const struct bh_group_row *row = data;
	bool is_bound = row->memory_bytes == BH_UNKNOWN;
	bh_text_printf(out, "%s%s", is_bound ? ">" : "",
		       bh_show_size(row->least_bytes / row->count).text);
}

static void say_origin(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	const struct bh_group_row *row = data;
	bh_put_function(out, spelling->node, spelling->style, row->origin);
	const struct bh_process_row *example = row->example;
	if (example->duty && example->duty->has_sorts)
		bh_text_printf(out, " (%s)", example->topic ? example->topic : example->duty->many);
	else if (row->behaviour)
		bh_text_printf(out, " (%s)", row->behaviour);
}

#define ROW struct bh_group_row
static const struct bh_column group_columns[] = {
	BH_NAMED("initial_call", origin, BH_FRAME, "", BH_OR_NULL, BH_SHOWN(8, "STARTED AS"),
		 .say = say_origin),
	BH_COLUMN(behaviour, BH_TEXT, "", BH_OR_NULL),
	BH_COLUMN(count, BH_NUMBER, "", BH_SHOWN(1, "COUNT"), .sort = "count"),
	BH_NAMED("pid", largest, BH_PID_TEXT, "the largest process", BH_OR_NULL,
		 BH_SHOWN(7, "LARGEST")),
	BH_COLUMN(memory_bytes, BH_SIZE, "", BH_OR_NULL, BH_SHOWN(2, "MEMORY"),
		  BH_AT_LEAST(least_bytes), .sort = "memory"),
	BH_ONLY_TEXT(BH_SIZE, say_each, BH_SHOWN(3, "EACH")),
	BH_COLUMN(live_bytes, BH_SIZE, "", BH_OR_NULL, BH_SHOWN(4, "LIVE"), .sort = "live"),
	BH_COLUMN(mailbox_bytes, BH_SIZE, "", BH_OR_NULL, BH_SHOWN(5, "MAILBOX"),
		  .sort = "mailbox"),
	BH_COLUMN(message_count, BH_NUMBER, "", BH_OR_NULL, BH_SHOWN(6, "MESSAGES"),
		  .sort = "messages"),
	BH_NAMED("title", example, BH_TITLE_OF, "the title of the largest process", BH_OR_NULL),
};
BH_ROW_KIND(group, "[Similar processes](commands.md#groups), with the sums of their figures.");
#undef ROW

static void say_site(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	const struct bh_stack_row *row = data;
	bh_say_site(out, spelling->node, spelling->style, row->site);
}

#define ROW struct bh_stack_row
static const struct bh_column frame_columns[] = {
	BH_NAMED("module", site, BH_FRAME_MODULE, "", BH_OR_NULL),
	BH_NAMED("function", site, BH_FRAME_FUNCTION, "", BH_OR_NULL, BH_SHOWN(3, "FUNCTION"),
		 .say = say_site),
	BH_NAMED("arity", site, BH_FRAME_ARITY, "", BH_OR_NULL),
	BH_NAMED("file", site, BH_FRAME_FILE, "", BH_OR_NULL),
	BH_NAMED("line", site, BH_FRAME_LINE, "", BH_OR_NULL),
	BH_COLUMN(repeat, BH_NUMBER, "how many frames", BH_SHOWN(2, "FRAMES")),
	BH_COLUMN(retained_bytes, BH_SIZE, "what would be freed with them",
		  BH_SHOWN(1, "RETAINED")),
};
BH_ROW_KIND(frame, "The frames of one call site on a stack.");
#undef ROW

#define ROW struct bh_holder_row
static const struct bh_column holder_columns[] = {
	BH_COLUMN(path, BH_TEXT, "", BH_SHOWN(3, "PATH")),
	BH_COLUMN(shape, BH_TEXT, "", BH_OR_NULL, BH_SHOWN(4, "SHAPE")),
	BH_COLUMN(retained_bytes, BH_SIZE, "what would be freed with them",
		  BH_SHOWN(1, "RETAINED")),
	BH_COLUMN(count, BH_NUMBER, "", BH_SHOWN(2, "COUNT")),
	BH_COLUMN(depth, BH_NUMBER, "steps below the first row that has terms"),
	BH_COLUMN(sample, BH_TEXT, "an example, with `--show-data`", BH_OR_NULL, .place = 3),
	BH_COLUMN(id, BH_ID, "", BH_OR_NULL, .is_only_in_sql = true),
	BH_NAMED("parent", above, BH_ID, "the `id` of the row that includes it", BH_OR_NULL,
		 .is_only_in_sql = true),
	BH_COLUMN(variable, BH_TEXT, "the [source variable](names.md) that the path goes through",
		  BH_OR_NULL),
	BH_COLUMN(origin, BH_TEXT, "where the value came from, in words", BH_OR_NULL),
};
BH_ROW_KIND(holder, "The terms at one [path](paths.md#paths).");
#undef ROW

static void say_shape(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	const struct bh_shape_row *row = data;
	bh_text_add(out, row->label ? row->label : row->shape);
}

#define ROW struct bh_shape_row
static const struct bh_column shape_columns[] = {
	BH_COLUMN(shape, BH_TEXT, "", BH_SHOWN(4, "SHAPE"), .say = say_shape),
	BH_COLUMN(count, BH_NUMBER, "", BH_SHOWN(3, "COUNT")),
	BH_COLUMN(shallow_bytes, BH_SIZE,
		  "the size of the terms without the terms that they contain",
		  BH_SHOWN(2, "SHALLOW")),
	BH_COLUMN(retained_bytes, BH_SIZE, "what would be freed with them",
		  BH_SHOWN(1, "RETAINED")),
};
BH_ROW_KIND(shape, "The terms of one [shape](paths.md#shapes).");
#undef ROW

static void say_senders(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	bh_say_senders(out, spelling->node, spelling->style, spelling->directory, data);
}

#define ROW struct bh_mailbox_row
static const struct bh_column mailbox_columns[] = {
	BH_COLUMN(shape, BH_TEXT, "", BH_SHOWN(3, "SHAPE")),
	BH_COLUMN(count, BH_NUMBER, "", BH_SHOWN(2, "COUNT")),
	BH_COLUMN(retained_bytes, BH_SIZE, "", BH_SHOWN(1, "RETAINED")),
	BH_COLUMN(senders, BH_SENDERS,
		  "pids, ports, node names or the VM's own atoms, the busiest first. A crash dump "
		  "has none",
		  BH_OR_NULL, BH_SHOWN(4, "FROM"), .say = say_senders),
	BH_COLUMN(sample, BH_TEXT, "an example, with `--show-data`", BH_OR_NULL, .place = 3),
};
BH_ROW_KIND(mailbox, "The messages of one shape.");
#undef ROW

#define ROW struct bh_message_row
static const struct bh_column message_columns[] = {
	BH_COLUMN(shape, BH_TEXT, ""),
	BH_COLUMN(sender, BH_TEXT, "", BH_OR_NULL),
	BH_COLUMN(retained_bytes, BH_SIZE, ""),
	BH_COLUMN(term, BH_ID, "the `id` of its term", BH_OR_NULL),
	BH_COLUMN(sample, BH_TEXT, "an example, with `--show-data`", BH_OR_NULL),
};
BH_ROW_KIND(message, "One message.");
#undef ROW

#define ROW struct bh_heap_term
static const struct bh_column term_columns[] = {
	BH_COLUMN(id, BH_ID, ""),
	BH_COLUMN(shape, BH_TEXT, ""),
	BH_COLUMN(path, BH_TEXT, ""),
	BH_COLUMN(shallow_bytes, BH_SIZE, ""),
	BH_COLUMN(retained_bytes, BH_SIZE, ""),
	BH_COLUMN(dominator, BH_ID, "", BH_OR_NULL),
	BH_COLUMN(referrer_count, BH_NUMBER, ""),
	BH_COLUMN(sample, BH_TEXT, "an example, with `--show-data`", BH_OR_NULL),
};
BH_ROW_KIND(term, "One live [term](sql.md#terms-and-edges).");
#undef ROW

#define ROW struct bh_edge
static const struct bh_column edge_columns[] = {
	BH_COLUMN(parent, BH_ID, "", BH_OR_NULL),
	BH_COLUMN(child, BH_ID, ""),
	BH_COLUMN(position, BH_ID, "", BH_OR_NULL),
	BH_COLUMN(root, BH_TEXT, "", BH_OR_NULL),
};
BH_ROW_KIND(edge, "A [reference](sql.md#terms-and-edges) to a term.");
#undef ROW
