#include "output/text/holders.h"

#define FIGURES_WIDTH 22 // of the two columns before the path, and the gaps
#define LEAST_PATH_WIDTH 36
#define WIDEST_PATH 56 // that leaves the shapes aligned
#define DEEPEST_INDENT 12
#define SHARED "shared by "

static const char *label_of(const struct bh_holder_row *row)
{
	return row->label ? row->label : row->path;
}

// What is under a shared holder goes by the first of its sharers.
static const char *after_prefix(const char *label, const char *above)
{
	bool is_shared = bh_starts_with(above, SHARED);
	above += is_shared ? strlen(SHARED) : 0;
	size_t same = 0;
	while (above[same] && above[same] == label[same])
		same++;
	bool is_whole = !above[same] || (is_shared && (bh_starts_with(above + same, ", ") ||
						       bh_starts_with(above + same, " and ")));
	return same && is_whole && label[same] && strchr(".[", label[same]) ? label + same : label;
}

static void put_relative(bh_text *out, const char *label, const char *above)
{
	if (!above || !bh_starts_with(label, SHARED)) {
		bh_text_add(out, above ? after_prefix(label, above) : label);
		return;
	}
	for (const char *at = label; *at;) {
		const char *rest = at > label && at[-1] == ' ' ? after_prefix(at, above) : at;
		BH_PUSH(*out, *rest);
		at = rest + 1;
	}
}

// The path is broken over lines and not cut, so that all of it can be given to --path.
static size_t line_length(const char *text, size_t width)
{
	size_t length = strlen(text);
	if (length <= width)
		return length;
	for (size_t at = width; at > 1; at--) {
		if (text[at - 1] == ' ' &&
		    (text[at - 2] == ',' || text[at] == '(' || bh_starts_with(text + at, "and ")))
			return at;
	}
	for (size_t at = width; at > width / 3; at--) {
		if (text[at] == '.' || text[at] == '[')
			return at;
	}
	while (width > 1 && (text[width] & 0xc0) == 0x80)
		width--;
	return width;
}

static void add_row(struct bh_table *table, const struct bh_report *report,
		    struct bh_holder_row row, const char *above, int indent)
{
	BH_AUTO_TEXT bh_text path = {0};
	put_relative(&path, label_of(&row), above);
	if (row.ends_in_slot && !row.variable && row.origin)
		bh_text_printf(&path, " (%s)", row.origin);
	row.shape = row.shape_label ? row.shape_label : row.shape;
	indent = (int)bh_min((unsigned)indent, DEEPEST_INDENT);
	size_t room =
		bh_less(report->page.width,
			FIGURES_WIDTH + bh_min(row.shape ? strlen(row.shape) : 0, WIDEST_PATH));
	size_t width = bh_max(room, LEAST_PATH_WIDTH) - (size_t)indent;
	const char *rest = bh_text_string(&path);
	size_t length = line_length(rest, width);
	char *sample = row.sample;
	BH_AUTO_FREE char *first = bh_format("%*s%.*s", indent, "", (int)length, rest);
	row.path = first;
	row.sample = rest[length] ? NULL : sample;
	bh_table_add(table, &report->spelling, &row);
	for (rest += length; *rest; rest += length) {
		length = line_length(rest, bh_max(bh_less(report->page.width, FIGURES_WIDTH + 2),
						  LEAST_PATH_WIDTH) -
						   (size_t)indent);
		BH_AUTO_FREE char *line = bh_format("%*s%.*s", indent + 2, "", (int)length, rest);
		bh_table_note(table, "PATH", line);
	}
	if (sample && !row.sample) {
		BH_AUTO_FREE char *line = bh_format("  e.g. %s", sample);
		bh_table_note(table, "PATH", line);
	}
}

// The path of what is inside a mere wrapper says all that the wrapper's row would.
static bool is_wrapper(const struct bh_holder_row *row, const struct bh_holder_row *inside)
{
	return row->above && row->count == 1 && row->shape && strchr("{[", row->shape[0]) &&
	       (!row->shape_label || strchr("#[", row->shape_label[0])) && inside &&
	       inside->count == 1 && inside->retained_bytes * 100 >= row->retained_bytes * 99;
}

// Rows are largest first; here each is followed by those that it contains.
void bh_report_holder_tree(const struct bh_report *report, const struct bh_detail *detail)
{
	struct bh_table table;
	bh_table_init(&table, &bh_holder_table, UINT_MAX);
	size_t count = detail->holders.count;
	struct bh_map first_child = {0}; // by id, 1 + the index
	BH_AUTO_FREE uint64_t *next_sibling = bh_alloc(count, sizeof(*next_sibling));
	for (size_t i = count; i--;) {
		uint64_t *first = bh_map_at(&first_child, detail->holders.at[i].above);
		next_sibling[i] = *first;
		*first = i + 1;
	}
	BH_VEC(struct level {
		uint64_t next;
		const char *above;
		int indent;
	}) levels = {0};
	BH_PUSH(levels, (struct level){.next = bh_map_get(&first_child, 0)});
	while (levels.count) {
		struct level level = BH_LAST(levels);
		if (!level.next) {
			levels.count--;
			continue;
		}
		const struct bh_holder_row *row = &detail->holders.at[level.next - 1];
		BH_LAST(levels).next = next_sibling[level.next - 1];
		level.next = bh_map_get(&first_child, row->id);
		if (!is_wrapper(row, level.next ? &detail->holders.at[level.next - 1] : NULL)) {
			add_row(&table, report, *row, level.above, level.indent++);
			level.above = label_of(row);
		}
		BH_PUSH(levels, level);
	}
	free(levels.at);
	bh_map_deinit(&first_child);
	bh_report_section(report, "Holders");
	bh_table_print(&table, &report->page);
	bh_report_rest(report, count, detail->holder_count);
}
