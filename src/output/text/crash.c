// What only a crash dump has: why the VM ended, and the process gap.
#include "output/text/reports.h"

void bh_report_death(const struct bh_report *report, const struct bh_death *death)
{
	const struct bh_page *page = &report->page;
	bh_report_section(report, "Why it died");
	bh_page_prose(page, "  ", death->explanation);
	if (!death->reason.count)
		bh_page_prose(page, "  Slogan: ", death->slogan);
	BH_EACH(line, death->reason)
		bh_page_line(page, BH_PLAIN, "    %s", *line);
}

void bh_report_gap(const struct bh_report *report, const struct bh_process_gap *gap)
{
	if (gap->ownerless_bytes == BH_UNKNOWN)
		return;
	uint64_t excess = bh_less(gap->listed_bytes + bh_known(gap->table_bytes), gap->used_bytes);
	BH_AUTO_TEXT bh_text line = {0};
	bh_text_printf(&line,
		       "processes_used, %s, is %s of listed processes, %s of process table, %s of "
		       "timers, %s of other fixed-size records and %s of ownerless heap.",
		       bh_show_size(gap->used_bytes).text,
		       bh_show_size(bh_less(gap->listed_bytes, excess)).text,
		       bh_show_size(gap->table_bytes).text, bh_show_size(gap->timer_bytes).text,
		       bh_show_size(gap->record_bytes).text,
		       bh_show_size(gap->ownerless_bytes).text);
	if (excess > gap->used_bytes / 1000)
		bh_text_printf(&line,
			       " The processes' own figures add up to %s more, since the VM "
			       "charges them more for small messages than those take.",
			       bh_show_size(excess).text);
	bh_page_prose(&report->page, "  ", bh_text_string(&line));
}
