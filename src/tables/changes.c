// Rows of a diff. All are changes, whose name, owner and count mean what their list says.
#include "tables/changes.h"

#include "analysis/node/phrases.h"

static void say_growth(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	const struct bh_change *row = data;
	bh_text_printf(out, "%s%s",
		       row->growth_bytes != BH_NO_CHANGE && row->is_inferred ? "~" : "",
		       bh_show_change(row->growth_bytes).text);
}

static void say_side(bh_text *out, const struct bh_change *row, enum bh_side side)
{
	bh_text_add(out, !row->is_seen[side] && row->presence
				 ? "-"
				 : bh_show_size(row->bytes[side]).text);
}

static void say_old(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	say_side(out, data, BH_OLD);
}

static void say_new(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	say_side(out, data, BH_NEW);
}

static void say_counts(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	const struct bh_change *row = data;
	if (row->counts[BH_OLD] != row->counts[BH_NEW])
		bh_text_printf(out, "%s -> ", bh_show_count(row->counts[BH_OLD]).text);
	bh_text_add(out, bh_show_count(row->counts[BH_NEW]).text);
}

static void say_process(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	const struct bh_change *row = data;
	const char *old = row->pids[BH_OLD].text;
	const char *new = row->pids[BH_NEW].text;
	bh_text_printf(out, "%s%s%s", row->name ? row->name : "", row->name ? " " : "",
		       *new ? new : old);
	if (*old && *new &&strcmp(old, new) != 0)
		bh_text_printf(out, ", was %s", old);
}

#define ROW struct bh_change
#define SIZES                                                                                      \
	BH_COLUMN(growth_bytes, BH_CHANGE, "", BH_OR_NULL, BH_SHOWN(1, "CHANGE"),                  \
		  .say = say_growth),                                                              \
		BH_NAMED("old_bytes", bytes[BH_OLD], BH_SIZE, "", BH_OR_NULL, BH_SHOWN(2, "OLD"),  \
			 .say = say_old),                                                          \
		BH_NAMED("new_bytes", bytes[BH_NEW], BH_SIZE, "", BH_OR_NULL, BH_SHOWN(3, "NEW"),  \
			 .say = say_new)
#define CHANGE                                                                                     \
	SIZES, BH_COLUMN(presence, BH_TEXT, "`both`, `new` or `gone`", BH_OR_NULL),                \
		BH_NAMED("certainty", is_inferred, BH_CERTAINTY, "`measured` or `inferred`")
#define COUNTS(what, heading)                                                                      \
	BH_NAMED("old_" what, counts[BH_OLD], BH_NUMBER, "", BH_OR_NULL),                          \
		BH_NAMED("new_" what, counts[BH_NEW], BH_NUMBER, "", BH_OR_NULL,                   \
			 BH_SHOWN(4, heading), .say = say_counts)
#define NAME(key, heading) BH_NAMED(key, name, BH_TEXT, "", BH_SHOWN(5, heading))
#define PID(key, about) BH_NAMED(key, pids[BH_NEW], BH_CHARS, about, BH_OR_NULL)
#define HOLDER                                                                                     \
	BH_COLUMN(owner, BH_TEXT, "the group or table, in words", BH_SHOWN(6, "IN")),              \
		PID("pid", ""), BH_COLUMN(table, BH_TEXT, "", BH_OR_NULL)
#define LIST(kind, about, ...)                                                                     \
	static const struct bh_column kind##_columns[] = {__VA_ARGS__};                            \
	BH_ROW_KIND(kind, about)

LIST(total_change, "The change of the whole node.", SIZES, COUNTS("process_count", ""));
LIST(line_change, "The change of a line of the ledger.", NAME("name", "LINE"), CHANGE);
LIST(group_change, "The change of a group.", NAME("name", "STARTED AS"),
     PID("pid", "the one that grew most"), CHANGE, COUNTS("count", "PROCESSES"));
LIST(process_change, "The change of a process.",
     BH_COLUMN(name, BH_TEXT, "its name, or else its label", BH_OR_NULL, BH_SHOWN(5, "PROCESS"),
	       .say = say_process),
     PID("pid", ""), BH_NAMED("old_pid", pids[BH_OLD], BH_CHARS, "", BH_OR_NULL),
     BH_NAMED("group", owner, BH_TEXT, "", BH_SHOWN(6, "STARTED AS")), CHANGE,
     COUNTS("message_count", "MESSAGES"));
LIST(table_change, "The change of the ETS tables with one name.", NAME("name", "NAME"),
     PID("owner", ""), CHANGE, COUNTS("row_count", "ROWS"));
LIST(store_change, "The change of a part of another store.",
     BH_NAMED("kind", owner, BH_TEXT, "`persistent_terms`, `timers`, `ports` or `code`",
	      BH_SHOWN(6, "STORE")),
     NAME("name", "NAME"), CHANGE, COUNTS("count", "COUNT"));
LIST(path_change, "The change at a path.", NAME("path", "PATH"), HOLDER, CHANGE,
     COUNTS("count", "TERMS"));
LIST(shape_change, "The change of a shape.", NAME("shape", "SHAPE"), HOLDER, CHANGE,
     COUNTS("count", "TERMS"));
LIST(allocation_change, "The change of a type of block, between two pastes.", NAME("name", "TYPE"),
     CHANGE, COUNTS("block_count", "BLOCKS"));

#define CHANGES(member, row, text)                                                                 \
	{                                                                                          \
		.key = #member, .title = (text), .offset = offsetof(struct bh_diff, member),       \
		.kind = &bh_##row##_change_table                                                   \
	}
const struct bh_change_list bh_change_lists[] = {
	CHANGES(groups, group, "Groups"),
	CHANGES(processes, process, "Processes"),
	CHANGES(tables, table, "Tables"),
	CHANGES(stores, store, "Other stores"),
	CHANGES(paths, path, "Paths"),
	CHANGES(shapes, shape, "Shapes"),
	CHANGES(allocations, allocation, "Blocks, by their least sizes"),
	{0},
};
