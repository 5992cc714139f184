// What only a crash dump has: why the VM ended, and the process gap.
#include "output/reports.h"

void bh_report_death(const struct bh_report *report, const struct bh_death *death)
{
	const struct bh_page *page = &report->page;
	bh_page_line(page, BH_BOLD, "Why it died");
	bh_page_prose(page, "  ", death->explanation);
	if (!death->reason.count)
		bh_page_prose(page, "  Slogan: ", death->slogan);
	BH_EACH(line, death->reason)
		bh_page_line(page, BH_PLAIN, "    %s", *line);
	bh_page_line(page, BH_PLAIN, "%s", "");
}

void bh_report_gap(const struct bh_report *report, const struct bh_process_gap *gap)
{
	if (gap->ownerless_bytes == BH_UNKNOWN)
		return;
	BH_AUTO_FREE char *line = bh_format(
		"processes_used, %s, is %s of listed processes, %s of process table, %s of timers, "
		"%s of other fixed-size records and %s of ownerless heap.",
		bh_show_size(gap->used_bytes).text, bh_show_size(gap->listed_bytes).text,
		bh_show_size(gap->table_bytes).text, bh_show_size(gap->timer_bytes).text,
		bh_show_size(gap->record_bytes).text, bh_show_size(gap->ownerless_bytes).text);
	bh_page_prose(&report->page, "  ", line);
	uint64_t excess = bh_less(gap->listed_bytes + bh_known(gap->table_bytes), gap->used_bytes);
	if (excess > gap->used_bytes / 1000)
		bh_page_line(&report->page, BH_PLAIN,
			     "  That is %s too much: the VM charges processes more for small "
			     "messages than they take.",
			     bh_show_size(excess).text);
}
