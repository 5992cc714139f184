#include "cli/top/draw.h"

#include "analysis/node/phrases.h"
#include "cli/top/terminal.h"

#include <curses.h>
#include <sys/param.h>

#define NAME_SHARE 4 // of the window, which a name keeps
#define GAP 2

static const char *const view_names[BH_VIEWS] = {"Ledger", "Processes", "Groups", "Tables"};

static const char help[] =
	"1 2 3 4, Tab, Left, Right   the ledger, processes, groups, tables\n"
	"Up, Down, j, k              move; also PgUp, PgDn, Home, End\n"
	"s                           sort by the next column\n"
	"/                           filter by pid, name, label, group or owner\n"
	"Enter                       look into a process, a table or a group\n"
	"t                           memory by application and by supervisor\n"
	"r                           look again\n"
	"Esc                         go back, or drop the filter\n"
	"q                           quit\n"
	"\n"
	"The SIZE of a process is its heap, the binaries that it refers to,\n"
	"live or dead, and 88 bytes for each message. Enter gives exact sizes.\n"
	"The MEMORY of a table leaves out its binaries, as ets:info does.\n"
	"? is what is not known yet.\n"
	"\n"
	"Only Enter may stop the node, and for no longer than --max-pause.\n";

// What does not fit is left out a clause at a time.
static void draw_line(int line, enum bh_ink ink, bh_text *text)
{
	for (size_t end = text->count;
	     end-- && bh_draw_text(-1, 0, COLS + 1, bh_text_string(text)) > COLS;) {
		if (end && text->at[end] == ' ' && strchr(",;", text->at[end - 1]))
			text->count = --end;
	}
	bh_set_ink(ink, false);
	bh_draw_text(line, 0, COLS, bh_text_string(text));
	text->count = 0;
}

static void draw_tabs(const struct bh_screen *screen, int line)
{
	const struct bh_top *top = screen->top;
	const struct bh_selection *selection = &top->selection;
	BH_AUTO_TEXT bh_text text = {0};
	int column = 0;
	for (enum bh_monitor_view view = 0; view < BH_VIEWS; view++) {
		bool is_shown = view == selection->view;
		text.count = 0;
		bh_text_printf(&text, is_shown ? "[%d %s]" : " %d %s ", view + 1, view_names[view]);
		bh_set_ink(is_shown ? BH_BOLD : BH_DIM, false);
		if (is_shown || COLS >= 76)
			column += bh_draw_text(line, column, COLS - column, bh_text_string(&text));
	}
	text.count = 0;
	bh_text_printf(&text, " by %s",
		       bh_order_key_name(bh_view_has_key(selection->view, selection->key)
						 ? selection->key
						 : BH_BY_MEMORY));
	if (selection->is_of_group)
		bh_text_printf(&text, ", of %s",
			       bh_monitor_group_name(&top->monitor, selection->group_key));
	if (*selection->filter)
		bh_text_printf(&text, ", matching \"%s\"", selection->filter);
	if (top->monitor.views[selection->view].window_ns)
		bh_text_printf(&text, "; over %s",
			       bh_show_span(top->monitor.views[selection->view].window_ns).text);
	bh_set_ink(BH_PLAIN, false);
	bh_draw_text(line, column, COLS - column, bh_text_string(&text));
}

static void draw_cells(const struct bh_table *table, const int *widths, int line,
		       char *const *cells)
{
	for (int i = 0, column = 0; table->headings[i] && column < COLS;
	     column += widths[i++] + GAP) {
		bool is_right = table->is_right[i];
		const char *text = cells ? cells[i] : table->headings[i];
		int room = MIN(widths[i], COLS - column);
		int padding = is_right ? widths[i] - bh_draw_text(-1, 0, widths[i], text) : 0;
		// Part of a number would be a wrong number.
		if (!is_right || room == widths[i])
			bh_draw_text(line, column + padding, room - padding, text);
	}
}

// Returns the number of columns. A long name gives way to what follows it.
static size_t measure_columns(const struct bh_table *table, int *widths)
{
	size_t count = 0;
	int total = -GAP;
	for (; table->headings[count]; count++)
		widths[count] = (int)strlen(table->headings[count]);
	for (size_t i = 0; count && i < table->cells.count; i++)
		widths[i % count] =
			MAX(widths[i % count], bh_draw_text(-1, 0, INT16_MAX, table->cells.at[i]));
	for (size_t i = 0; i < count; i++)
		total += widths[i] + GAP;
	if (count > 2 && total > COLS && !strcmp(table->headings[count - 2], "NAME"))
		widths[count - 2] = MIN(widths[count - 2],
					MAX(COLS / NAME_SHARE, widths[count - 2] + COLS - total));
	return count;
}

static void draw_table(const struct bh_screen *screen, const struct bh_table *table, int line)
{
	int widths[BH_MOST_COLUMNS] = {0};
	size_t count = measure_columns(table, widths);
	bh_set_ink(BH_DIM, false);
	if (LINES > 2)
		draw_cells(table, widths, line++, NULL);
	for (size_t i = 0; count && i < table->cells.count / count; i++, line++) {
		bool is_chosen = screen->first + i == screen->cursor;
		bool grows = bh_screen_row(screen, screen->first + i)->bytes_per_second > 0;
		bh_set_ink(grows ? BH_YELLOW : BH_PLAIN, is_chosen);
		for (int column = 0; is_chosen && column < COLS; column++)
			mvaddch(line, column, ' ');
		draw_cells(table, widths, line, table->cells.at + i * count);
	}
}

static void draw_list(struct bh_screen *screen, int line)
{
	struct bh_top *top = screen->top;
	size_t room = bh_screen_list_lines();
	screen->first =
		bh_min(bh_min(screen->first, screen->cursor), bh_less(screen->indexes.count, room));
	screen->first = bh_max(screen->first, bh_less(screen->cursor + 1, room));
	if (LINES >= 7)
		draw_tabs(screen, line++);
	if (!screen->indexes.count) {
		bh_set_ink(BH_PLAIN, false);
		bh_draw_text(line, 0, COLS,
			     top->monitor.views[top->selection.view].reading_count
				     ? "Nothing matches."
			     : top->end ? "It was not read."
					: "Reading...");
		return;
	}
	struct bh_table table;
	bh_tabulate_monitor(&table, &top->monitor, top->selection.view,
			    screen->indexes.at + screen->first,
			    bh_min(room, screen->indexes.count - screen->first), (unsigned)COLS);
	draw_table(screen, &table, line);
	bh_strings_deinit(&table.cells);
}

static void draw_page(struct bh_screen *screen, int line)
{
	struct bh_job *job = &screen->top->descent;
	bool is_reading = job->pid || screen->is_descent_due;
	BH_AUTO_FREE char *waiting = bh_format("Reading %s...", screen->subject);
	const char *text = screen->page == BH_HELP_PAGE ? help
			   : is_reading                 ? waiting
							: bh_text_string(&job->output);
	size_t count = 0;
	for (const char *at = text; (at = strchr(at, '\n')); at++)
		count++;
	size_t room = (size_t)MAX(LINES - line - 1, 1);
	if (!is_reading)
		screen->first_line = bh_min(screen->first_line, bh_less(count, room));
	size_t first = is_reading ? 0 : screen->first_line;
	bh_set_ink(BH_PLAIN, false);
	for (size_t i = 0; *text && i < first + room; i++) {
		size_t size = strcspn(text, "\n");
		size_t skipped = bh_min(size, screen->first_column);
		while (skipped < size && (text[skipped] & 0xc0) == 0x80)
			skipped++;
		if (i >= first) {
			BH_AUTO_FREE char *part =
				bh_format("%.*s", (int)(size - skipped), text + skipped);
			bh_draw_text(line++, 0, COLS, part);
		}
		text += size + (text[size] == '\n');
	}
}

static void draw_footer(const struct bh_screen *screen)
{
	const struct bh_top *top = screen->top;
	bool is_ledger = top->selection.view == BH_VIEW_LEDGER && !screen->page;
	BH_AUTO_TEXT bh_text text = {0};
	enum bh_ink ink = BH_DIM;
	if (screen->is_typing) {
		bh_text_printf(&text, "/%s_", top->selection.filter);
		ink = BH_BOLD;
	} else if (top->end) {
		bh_text_printf(&text, "%s; q quits", top->end->message);
		ink = BH_RED;
	} else if (is_ledger && top->ledger_problem) {
		bh_text_add(&text, top->ledger_problem);
		ink = BH_RED;
	} else if (COLS < 72) {
		bh_text_add(&text, screen->page ? "Esc back  q quit" : "? keys  q quit");
	} else {
		bh_text_add(&text, screen->page ? "Esc back  arrows scroll  r look again  q quit"
						: "1-4 views  s sort  / filter  Enter look inside  "
						  "t tree  ? keys  q quit");
	}
	if (LINES > 1)
		draw_line(LINES - 1, ink, &text);
}

void bh_draw_screen(struct bh_screen *screen)
{
	const struct bh_monitor *monitor = &screen->top->monitor;
	bool has_ledger = screen->top->wants_ledger && monitor->views[BH_VIEW_LEDGER].reading_count;
	BH_AUTO_TEXT bh_text text = {0};
	erase();
	bh_say_monitored_node(&text, monitor);
	if (bh_screen_header_lines() > 0)
		draw_line(0, BH_BOLD, &text);
	(has_ledger ? bh_say_monitored_ledger : bh_say_monitored_blocks)(&text, monitor);
	if (bh_screen_header_lines() > 1)
		draw_line(1, BH_PLAIN, &text);
	(screen->page ? draw_page : draw_list)(screen, bh_screen_header_lines());
	draw_footer(screen);
	refresh();
}
