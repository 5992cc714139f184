#include "cli/top/screen.h"

#include <curses.h>
#include <sys/param.h>

// Small windows lose the headers first.
int bh_screen_header_lines(void)
{
	return LINES >= 12 ? 2 : LINES >= 5;
}

size_t bh_screen_list_lines(void)
{
	return (size_t)MAX(LINES - bh_screen_header_lines() - (LINES >= 7) - 2, 1);
}

const struct bh_meter_row *bh_screen_row(const struct bh_screen *screen, size_t place)
{
	const struct bh_top *top = screen->top;
	return place < screen->indexes.count ? bh_meter_at(&top->monitor.views[top->selection.view],
							   screen->indexes.at[place])
					     : NULL;
}

void bh_screen_arrange(struct bh_screen *screen)
{
	struct bh_top *top = screen->top;
	top->selection.filter = bh_text_string(&screen->filter);
	top->wants_ledger = top->selection.view == BH_VIEW_LEDGER;
	top->has_changed = false;
	bh_monitor_select(&top->monitor, &top->selection, &screen->indexes);
	for (size_t i = 0; screen->follows_row && i < screen->indexes.count; i++)
		screen->cursor =
			bh_screen_row(screen, i)->key == screen->row_key ? i : screen->cursor;
	screen->cursor = bh_min(screen->cursor, bh_less(screen->indexes.count, 1));
}
