// Rows of the supervision tree.
#include "analysis/tree/tree.h"

#include "tables/tables.h"

#define SUM_COLUMNS                                                                                \
	BH_NAMED("process_count", sum.process_count, BH_NUMBER, "", BH_SHOWN(5, "PROCESSES")),     \
		BH_NAMED("memory_bytes", sum.memory_bytes, BH_SIZE, "the memory of the processes", \
			 BH_OR_NULL, BH_AT_LEAST(sum.least_bytes), BH_SHOWN(2, "MEMORY")),         \
		BH_NAMED("table_count", sum.table_count, BH_NUMBER,                                \
			 "the number of tables that they own"),                                    \
		BH_NAMED("table_bytes", sum.table_bytes, BH_SIZE, "", BH_SHOWN(3, "TABLES")),      \
		BH_NAMED("binary_bytes", sum.binary_bytes, BH_SIZE,                                \
			 "the live off-heap binaries of those processes and tables; each counts "  \
			 "for one owner",                                                          \
			 BH_OR_NULL, BH_SHOWN(4, "BINARIES")),                                     \
		BH_NAMED("total_bytes", sum.total_bytes, BH_SIZE,                                  \
			 "the sum of the memory, the tables and the binaries, as far as they are " \
			 "known",                                                                  \
			 BH_SHOWN(1, "TOTAL"))

static void say_application(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	const struct bh_application_row *row = data;
	if (row->name)
		bh_put_name(out, spelling->node, spelling->style, row->name);
	else
		bh_text_add(out, "(none)");
}

#define ROW struct bh_application_row
static const struct bh_column application_columns[] = {
	BH_COLUMN(name, BH_ATOM_TEXT, "`null` for the processes that are in no application",
		  BH_OR_NULL, BH_SHOWN(6, "APPLICATION"), .say = say_application),
	SUM_COLUMNS,
};
BH_ROW_KIND(application, "The processes of one application, with their tables.");
#undef ROW

#define ROW struct bh_subtree_row
static const struct bh_column subtree_columns[] = {
	BH_COLUMN(pid, BH_PID_TEXT, ""),
	BH_COLUMN(name, BH_ATOM_TEXT, "", BH_OR_NULL),
	BH_NAMED("title", process, BH_TITLE_OF, "", BH_OR_NULL),
	BH_COLUMN(parent, BH_PID_TEXT, "the process that spawned it, which may have ended",
		  BH_OR_NULL),
	BH_COLUMN(application, BH_ATOM_TEXT, "", BH_OR_NULL),
	BH_NAMED("supervisor", is_supervisor, BH_FLAG, ""),
	SUM_COLUMNS,
};
BH_ROW_KIND(subtree,
	    "A supervisor, or another process that has children, with all that are under it.");
#undef ROW

static void say_branch(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	const struct bh_branch_row *row = data;
	bh_text_printf(out, "%*s", 2 * (int)bh_min(row->depth, 32), "");
	if (row->example->is_master) {
		bh_text_add(out, "application ");
		bh_put_name(out, spelling->node, spelling->style, row->example->application);
	} else if (row->count == 1) {
		bh_say_process(out, spelling->node, spelling->style, row->example);
	} else {
		bh_say_like_processes(out, spelling->node, spelling->style, row->example,
				      row->count);
		bh_text_printf(out, ", such as %s", bh_show_pid(spelling->node, row->pid).text);
	}
}

#define ROW struct bh_branch_row
static const struct bh_column branch_columns[] = {
	BH_COLUMN(id, BH_ID, ""),
	BH_COLUMN(above, BH_ID, "the id of the branch that it is under", BH_OR_NULL),
	BH_COLUMN(count, BH_NUMBER, "the number of similar children"),
	BH_COLUMN(pid, BH_PID_TEXT, "the largest of them", BH_SHOWN(6, "PROCESS"),
		  .say = say_branch),
	BH_COLUMN(name, BH_ATOM_TEXT, "the name of that process", BH_OR_NULL),
	BH_COLUMN(application, BH_ATOM_TEXT, "", BH_OR_NULL),
	BH_NAMED("master", is_master, BH_FLAG, "true if it is the master of that application"),
	BH_COLUMN(origin, BH_FRAME, "where they began", BH_OR_NULL),
	BH_NAMED("title", example, BH_TITLE_OF, "", BH_OR_NULL),
	SUM_COLUMNS,
};
BH_ROW_KIND(branch, "Similar children of one process, with all processes under them.");
#undef ROW
