// Rows that answer a question about the user's own data: who holds it, and what it is.
#include "analysis/path/values.h"
#include "analysis/search/places.h"
#include "tables/tables.h"

static void say_count(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	const struct bh_match_row *row = data;
	bh_text_printf(out, "%s%s", row->is_exact ? "" : ">=", bh_show_count(row->count).text);
}

static void say_example(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	const struct bh_match_row *row = data;
	if (row->first_path && strcmp(row->first_path, row->path) != 0)
		bh_text_printf(out, "at %s: ", row->first_path);
	bh_text_add(out, row->sample ? row->sample : "");
}

#define ROW struct bh_match_row
static const struct bh_column match_columns[] = {
	BH_OWNER_COLUMNS(owner, BH_SHOWN(3, "HOLDER")),
	BH_COLUMN(path, BH_TEXT, "it ends in `...` if the matches are somewhere under that",
		  BH_SHOWN(4, "PATH")),
	BH_COLUMN(count, BH_NUMBER, "", BH_SHOWN(2, "COUNT"), .say = say_count),
	BH_NAMED("exact", is_exact, BH_FLAG, "false if `count` is only a lower bound"),
	BH_COLUMN(retained_bytes, BH_SIZE, "what the matches retain, with `--shape`", BH_OR_NULL,
		  BH_SHOWN(1, "RETAINED")),
	BH_COLUMN(shape, BH_TEXT, "the shape of the first match", BH_OR_NULL),
	BH_COLUMN(first_path, BH_TEXT, "with `--show-data`, the path of the first match, for `get`",
		  BH_OR_NULL),
	BH_COLUMN(sample, BH_TEXT, "with `--show-data`, the first match or the term around it",
		  BH_OR_NULL, .place = 4, .say = say_example),
};
BH_ROW_KIND(match, "What `find` found at one path of one owner.");
#undef ROW

#define ROW struct bh_value_row
static const struct bh_column value_columns[] = {
	BH_COLUMN(path, BH_TEXT, "the path of exactly this value"),
	BH_COLUMN(text, BH_TEXT, "on one line, in the node's language unless `--syntax` is given"),
	BH_NAMED("whole", is_whole, BH_FLAG, "true if nothing was cut off or unreadable"),
};
BH_ROW_KIND(value, "A value that `get` prints.");
#undef ROW
