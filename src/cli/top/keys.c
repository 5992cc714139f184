#include "cli/top/keys.h"

#include "base/clock.h"
#include "cli/top/draw.h"

#include <curses.h>
#include <unistd.h>

#define ESCAPE 27
#define LONGEST_FILTER 200
#define SIDEWAYS_STEP 20

static void start_over(struct bh_screen *screen)
{
	screen->cursor = screen->first = 0;
	screen->follows_row = false;
	bh_screen_arrange(screen);
}

// Two descents are as far apart as two stops of one would be.
static void start_descent(struct bh_screen *screen)
{
	struct bh_top *top = screen->top;
	struct bh_invocation call = *top->call;
	if (!screen->is_descent_due ||
	    (top->descent.ended_ns &&
	     bh_now_ns() < top->descent.ended_ns + 9 * call.options.max_pause_ns))
		return;
	call.command = screen->command;
	call.operands[0] = top->os_pid;
	call.operands[1] = screen->command == &bh_tree_command ? NULL : screen->subject;
	screen->is_descent_due = false;
	bh_job_start(&top->descent, &call, screen->command->run);
}

static void show_view(struct bh_screen *screen, enum bh_monitor_view view, bool is_of_group)
{
	screen->top->selection.view = view;
	screen->top->selection.is_of_group = is_of_group;
	screen->filter.count = 0;
	start_over(screen);
}

static void show_descent(struct bh_screen *screen)
{
	screen->page = BH_DESCENT_PAGE;
	screen->is_descent_due = true;
	screen->first_line = screen->first_column = 0;
}

static void descend(struct bh_screen *screen)
{
	struct bh_selection *selection = &screen->top->selection;
	const struct bh_meter_row *row = bh_screen_row(screen, screen->cursor);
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
			 ? bh_show_pid(bh_source_node(screen->top->call->source), row->key).text
			 : "the node");
	show_descent(screen);
}

// Returns whether the key moves anything.
static bool move_by_key(size_t *place, int key, size_t last)
{
	switch (key) {
	case KEY_UP:
	case 'k':
	case KEY_PPAGE:
		*place = bh_less(*place, key == KEY_PPAGE ? bh_screen_list_lines() : 1);
		return true;
	case KEY_DOWN:
	case 'j':
	case KEY_NPAGE:
	case ' ':
		*place = bh_min(
			*place + (key == KEY_NPAGE || key == ' ' ? bh_screen_list_lines() : 1),
			last);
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

static void type_filter(struct bh_screen *screen, int key)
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

static void press_on_page(struct bh_screen *screen, int key)
{
	if (key == ESCAPE || is_backspace(key) || (key == KEY_LEFT && !screen->first_column)) {
		bh_job_stop(&screen->top->descent);
		screen->page = BH_NO_PAGE;
		screen->is_descent_due = false;
	} else if (key == KEY_LEFT) {
		screen->first_column -= SIDEWAYS_STEP;
	} else if (key == KEY_RIGHT) {
		screen->first_column += SIDEWAYS_STEP;
	} else if (key == 'r') {
		screen->is_descent_due |=
			screen->page == BH_DESCENT_PAGE && !screen->top->descent.pid;
	} else {
		move_by_key(&screen->first_line, key, INT32_MAX);
	}
}

static void press_on_list(struct bh_screen *screen, int key)
{
	struct bh_selection *selection = &screen->top->selection;
	if (move_by_key(&screen->cursor, key, bh_less(screen->indexes.count, 1))) {
		screen->follows_row = screen->cursor;
		screen->row_key = screen->cursor ? bh_screen_row(screen, screen->cursor)->key : 0;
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
	} else if (key == 't') {
		screen->command = &bh_tree_command;
		snprintf(screen->subject, sizeof(screen->subject), "the node");
		show_descent(screen);
	} else if (key == '/') {
		screen->is_typing = true;
	} else if (key == '?' || key == 'h') {
		screen->page = BH_HELP_PAGE;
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
	struct bh_screen screen = {.top = top};
	bool is_stale = true;
	bool has_quit = false;
	bool has_ended = false;
	bh_screen_arrange(&screen);
	do {
		is_stale |= top->has_changed || has_ended != (top->end != NULL);
		has_ended = top->end;
		if (top->has_changed)
			bh_screen_arrange(&screen);
		for (int key = 0; !has_quit && (key = getch()) != ERR; is_stale = true) {
			has_quit = key == 'q' && !screen.is_typing;
			if (key != KEY_RESIZE)
				(screen.is_typing ? type_filter
				 : screen.page    ? press_on_page
						  : press_on_list)(&screen, key);
		}
		start_descent(&screen);
		if (is_stale)
			bh_draw_screen(&screen);
		is_stale = false;
	} while (!has_quit && !(has_ended && top->call->duration_ns) &&
		 bh_top_advance(top, STDIN_FILENO));
	free(screen.indexes.at);
	bh_text_deinit(&screen.filter);
}
