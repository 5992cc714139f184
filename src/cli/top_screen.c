// The screen of `top`: what it shows, and what the keys do.
#include "analysis/phrases.h"
#include "cli/top.h"

#include <curses.h>
#include <sys/param.h>
#include <unistd.h>

#define ESCAPE 27
#define LONGEST_FILTER 200
#define SIDEWAYS_STEP 20
#define NAME_SHARE 4 // of the window, which a name keeps
#define GAP 2

static const char *const view_names[BH_VIEWS] = {"Ledger", "Processes", "Groups", "Tables"};

static const char help[] =
	"1 2 3 4, Tab, Left, Right   the ledger, processes, groups, tables\n"
	"Up, Down, j, k              move; also PgUp, PgDn, Home, End\n"
	"s                           sort by the next column\n"
	"/                           filter by pid, name, label, group or owner\n"
	"Enter                       look into a process, a table or a group\n"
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

struct screen {
	struct bh_top *top;
	bh_ids indexes; // of the view's rows, as shown
	size_t cursor, first;
	bool follows_row; // the cursor has been moved, and stays with this row
	uint64_t row_key;
	bh_text filter;
	bool is_typing;

	// A page of text, in place of the list:
	enum {
		NO_PAGE,
		HELP_PAGE,
		DESCENT_PAGE
	} page;
	const struct bh_command *command; // of a descent
	char subject[sizeof(((struct bh_ets *)0)->id)];
	bool is_descent_due;
	size_t first_line, first_column;
};

// Small windows lose the headers first.
static int header_lines(void)
{
	return LINES >= 12 ? 2 : LINES >= 5;
}

static size_t list_lines(void)
{
	return (size_t)MAX(LINES - header_lines() - (LINES >= 7) - 2, 1);
}

static const struct bh_meter_row *row_at(const struct screen *screen, size_t place)
{
	const struct bh_top *top = screen->top;
	return place < screen->indexes.count ? bh_meter_at(&top->monitor.views[top->selection.view],
							   screen->indexes.at[place])
					     : NULL;
}

static void arrange(struct screen *screen)
{
	struct bh_top *top = screen->top;
	top->selection.filter = bh_text_string(&screen->filter);
	top->wants_ledger = top->selection.view == BH_VIEW_LEDGER;
	top->has_changed = false;
	bh_monitor_select(&top->monitor, &top->selection, &screen->indexes);
	for (size_t i = 0; screen->follows_row && i < screen->indexes.count; i++)
		screen->cursor = row_at(screen, i)->key == screen->row_key ? i : screen->cursor;
	screen->cursor = bh_min(screen->cursor, bh_less(screen->indexes.count, 1));
}

static void start_over(struct screen *screen)
{
	screen->cursor = screen->first = 0;
	screen->follows_row = false;
	arrange(screen);
}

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

static void draw_tabs(const struct screen *screen, int line)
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
		bool is_right = table->headings[i][0] == '>';
		const char *text = cells ? cells[i] : table->headings[i] + is_right;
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
		widths[count] =
			(int)strlen(table->headings[count]) - (table->headings[count][0] == '>');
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

static void draw_table(const struct screen *screen, const struct bh_table *table, int line)
{
	int widths[BH_MOST_COLUMNS] = {0};
	size_t count = measure_columns(table, widths);
	bh_set_ink(BH_DIM, false);
	if (LINES > 2)
		draw_cells(table, widths, line++, NULL);
	for (size_t i = 0; count && i < table->cells.count / count; i++, line++) {
		bool is_chosen = screen->first + i == screen->cursor;
		bool grows = row_at(screen, screen->first + i)->bytes_per_second > 0;
		bh_set_ink(grows ? BH_YELLOW : BH_PLAIN, is_chosen);
		for (int column = 0; is_chosen && column < COLS; column++)
			mvaddch(line, column, ' ');
		draw_cells(table, widths, line, table->cells.at + i * count);
	}
}

static void draw_list(struct screen *screen, int line)
{
	struct bh_top *top = screen->top;
	size_t room = list_lines();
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

static void draw_page(struct screen *screen, int line)
{
	struct bh_job *job = &screen->top->descent;
	bool is_reading = job->pid || screen->is_descent_due;
	BH_AUTO_FREE char *waiting = bh_format("Reading %s...", screen->subject);
	const char *text = screen->page == HELP_PAGE ? help
			   : is_reading              ? waiting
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

static void draw_footer(const struct screen *screen)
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
	} else if (COLS < 64) {
		bh_text_add(&text, screen->page ? "Esc back  q quit" : "? keys  q quit");
	} else {
		bh_text_add(
			&text,
			screen->page
				? "Esc back  arrows scroll  r look again  q quit"
				: "1-4 views  s sort  / filter  Enter look inside  ? keys  q quit");
	}
	if (LINES > 1)
		draw_line(LINES - 1, ink, &text);
}

static void draw(struct screen *screen)
{
	const struct bh_monitor *monitor = &screen->top->monitor;
	bool has_ledger = screen->top->wants_ledger && monitor->views[BH_VIEW_LEDGER].reading_count;
	BH_AUTO_TEXT bh_text text = {0};
	erase();
	bh_say_monitored_node(&text, monitor);
	if (header_lines() > 0)
		draw_line(0, BH_BOLD, &text);
	(has_ledger ? bh_say_monitored_ledger : bh_say_monitored_blocks)(&text, monitor);
	if (header_lines() > 1)
		draw_line(1, BH_PLAIN, &text);
	(screen->page ? draw_page : draw_list)(screen, header_lines());
	draw_footer(screen);
	refresh();
}

// Two descents are as far apart as two stops of one would be.
static void start_descent(struct screen *screen)
{
	struct bh_top *top = screen->top;
	struct bh_invocation call = *top->call;
	if (!screen->is_descent_due ||
	    (top->descent.ended_ns &&
	     bh_now_ns() < top->descent.ended_ns + 9 * call.options.max_pause_ns))
		return;
	call.command = screen->command;
	call.operands[0] = top->os_pid;
	call.operands[1] = screen->subject;
	screen->is_descent_due = false;
	bh_job_start(&top->descent, &call, screen->command->run);
}

static void show_view(struct screen *screen, enum bh_monitor_view view, bool is_of_group)
{
	screen->top->selection.view = view;
	screen->top->selection.is_of_group = is_of_group;
	screen->filter.count = 0;
	start_over(screen);
}

static void descend(struct screen *screen)
{
	struct bh_selection *selection = &screen->top->selection;
	const struct bh_meter_row *row = row_at(screen, screen->cursor);
	if (!row)
		return;
	if (selection->view == BH_VIEW_GROUPS) {
		selection->group_key = row->key;
		show_view(screen, BH_VIEW_PROCESSES, true);
		return;
	}
	bool is_table = selection->view == BH_VIEW_TABLES;
	if (selection->view == BH_VIEW_LEDGER && (row->key == BH_ETS || row->key <= BH_MAILBOXES)) {
		show_view(screen, row->key == BH_ETS ? BH_VIEW_TABLES : BH_VIEW_PROCESSES, false);
		return;
	}
	screen->command = is_table                               ? &bh_ets_command
			  : selection->view == BH_VIEW_PROCESSES ? &bh_proc_command
			  : row->key == BH_BINARIES              ? &bh_bins_command
								 : &bh_memory_command;
	snprintf(screen->subject, sizeof(screen->subject), "%s",
		 is_table ? ((const struct bh_monitored_table *)row)->ets.id
		 : selection->view == BH_VIEW_PROCESSES
			 ? bh_show_pid(screen->top->call->source->node, row->key).text
			 : "the node");
	screen->page = DESCENT_PAGE;
	screen->is_descent_due = true;
	screen->first_line = screen->first_column = 0;
}

// Returns whether the key moves anything.
static bool move_by_key(size_t *place, int key, size_t last)
{
	switch (key) {
	case KEY_UP:
	case 'k':
	case KEY_PPAGE:
		*place = bh_less(*place, key == KEY_PPAGE ? list_lines() : 1);
		return true;
	case KEY_DOWN:
	case 'j':
	case KEY_NPAGE:
	case ' ':
		*place = bh_min(*place + (key == KEY_NPAGE || key == ' ' ? list_lines() : 1), last);
		return true;
	case KEY_HOME:
	case KEY_END:
		*place = key == KEY_END ? last : 0;
		return true;
	default:
		return false;
	}
}

static bool is_enter(int key)
{
	return key == '\r' || key == '\n' || key == KEY_ENTER;
}

static bool is_backspace(int key)
{
	return key == KEY_BACKSPACE || key == '\b' || key == 127;
}

static void type_filter(struct screen *screen, int key)
{
	bh_text *filter = &screen->filter;
	screen->is_typing = !is_enter(key) && key != ESCAPE;
	if (key == ESCAPE)
		filter->count = 0;
	else if (is_backspace(key))
		while (filter->count && (filter->at[--filter->count] & 0xc0) == 0x80)
			continue;
	else if (key >= ' ' && key <= UINT8_MAX && filter->count < LONGEST_FILTER)
		BH_PUSH(*filter, (char)key);
	start_over(screen);
}

static void press_on_page(struct screen *screen, int key)
{
	if (key == ESCAPE || is_backspace(key) || (key == KEY_LEFT && !screen->first_column)) {
		bh_job_stop(&screen->top->descent);
		screen->page = NO_PAGE;
		screen->is_descent_due = false;
	} else if (key == KEY_LEFT) {
		screen->first_column -= SIDEWAYS_STEP;
	} else if (key == KEY_RIGHT) {
		screen->first_column += SIDEWAYS_STEP;
	} else if (key == 'r') {
		screen->is_descent_due |= screen->page == DESCENT_PAGE && !screen->top->descent.pid;
	} else {
		move_by_key(&screen->first_line, key, INT32_MAX);
	}
}

static void press_on_list(struct screen *screen, int key)
{
	struct bh_selection *selection = &screen->top->selection;
	if (move_by_key(&screen->cursor, key, bh_less(screen->indexes.count, 1))) {
		screen->follows_row = screen->cursor;
		screen->row_key = screen->cursor ? row_at(screen, screen->cursor)->key : 0;
	} else if (key >= '1' && key < '1' + BH_VIEWS) {
		show_view(screen, (enum bh_monitor_view)(key - '1'), false);
	} else if (key == '\t' || key == KEY_RIGHT || key == KEY_BTAB || key == KEY_LEFT) {
		unsigned step = key == '\t' || key == KEY_RIGHT ? 1 : BH_VIEWS - 1;
		show_view(screen, (selection->view + step) % BH_VIEWS, false);
	} else if (key == 's') {
		if (!bh_view_has_key(selection->view, selection->key))
			selection->key = BH_BY_MEMORY;
		do
			selection->key = (selection->key + 1) % BH_ORDER_KEYS;
		while (!bh_view_has_key(selection->view, selection->key));
		start_over(screen);
	} else if (key == '/') {
		screen->is_typing = true;
	} else if (key == '?' || key == 'h') {
		screen->page = HELP_PAGE;
		screen->first_line = screen->first_column = 0;
	} else if (is_enter(key)) {
		descend(screen);
	} else if (key == ESCAPE || is_backspace(key)) {
		bool leaves_group = selection->is_of_group && !screen->filter.count;
		show_view(screen, leaves_group ? BH_VIEW_GROUPS : selection->view,
			  selection->is_of_group && !leaves_group);
	}
}

// When the node ends, its last figures stay on the screen, unless the run has a time limit.
void bh_run_screen(struct bh_top *top)
{
	struct screen screen = {top};
	bool is_stale = true;
	bool has_quit = false;
	bool has_ended = false;
	arrange(&screen);
	do {
		is_stale |= top->has_changed || has_ended != (top->end != NULL);
		has_ended = top->end;
		if (top->has_changed)
			arrange(&screen);
		for (int key = 0; !has_quit && (key = getch()) != ERR; is_stale = true) {
			has_quit = key == 'q' && !screen.is_typing;
			if (key != KEY_RESIZE)
				(screen.is_typing ? type_filter
				 : screen.page    ? press_on_page
						  : press_on_list)(&screen, key);
		}
		start_descent(&screen);
		if (is_stale)
			draw(&screen);
		is_stale = false;
	} while (!has_quit && !(has_ended && top->call->duration_ns) &&
		 bh_top_advance(top, STDIN_FILENO));
	free(screen.indexes.at);
	bh_text_deinit(&screen.filter);
}
