#include "output/text/stack.h"

#define LONGEST_CYCLE 32

// Calls on one line have different sites, and look the same.
static bool look_alike(const struct bh_stack_row *one, const struct bh_stack_row *other)
{
	const struct bh_site *a = one->site;
	const struct bh_site *b = other->site;
	return a == b || (a && b && a->module == b->module && a->function == b->function &&
			  a->arity == b->arity && a->line == b->line);
}

static void add_up(struct bh_stack_row *into, const struct bh_stack_row *row)
{
	into->repeat += row->repeat;
	into->retained_bytes += row->retained_bytes;
}

// The cycle at the start of `rows` that saves most of them. Without one, both figures are 1.
static size_t find_cycle(const struct bh_stack_row *rows, size_t count, size_t *turns)
{
	size_t best = 1;
	*turns = 1;
	for (size_t length = 2; length <= bh_min(LONGEST_CYCLE, count / 2); length++) {
		size_t end = length;
		while (end < count && look_alike(&rows[end], &rows[end - length]))
			end++;
		if ((end / length - 1) * length > (*turns - 1) * best) {
			best = length;
			*turns = end / length;
		}
	}
	return best;
}

void bh_report_stack(const struct bh_report *report, const struct bh_detail *detail)
{
	BH_VEC(struct bh_stack_row) rows = {0};
	BH_EACH(row, detail->stack) {
		if (rows.count && look_alike(&BH_LAST(rows), row))
			add_up(&BH_LAST(rows), row);
		else
			BH_PUSH(rows, *row);
	}
	if (!rows.count)
		return;
	struct bh_table table;
	bh_table_init(&table, &bh_frame_table, report->page.width);
	for (size_t at = 0, turns = 0; at < rows.count;) {
		size_t length = find_cycle(rows.at + at, rows.count - at, &turns);
		for (size_t i = at; i < at + length; i++) {
			for (size_t turn = 1; turn < turns; turn++)
				add_up(&rows.at[i], &rows.at[i + turn * length]);
			bh_table_add(&table, &report->spelling, &rows.at[i]);
		}
		BH_AUTO_FREE char *note = bh_format(
			"  (the %zu rows above are a cycle, %zu times over)", length, turns);
		if (turns > 1)
			bh_table_note(&table, "FUNCTION", note);
		at += length * turns;
	}
	free(rows.at);
	bh_report_section(report, "Stack, innermost first");
	bh_table_print(&table, &report->page);
}
