#include "output/text/report.h"

#include <time.h>

static void put_hold(bh_text *line, const char *what, uint64_t longest_ns, uint64_t total_ns)
{
	if (!longest_ns)
		return;
	bh_text_printf(line, "; %s for %s", what, bh_show_time(longest_ns).text);
	if (total_ns != longest_ns)
		bh_text_add(line, " at most");
	if (total_ns != longest_ns && total_ns != BH_UNKNOWN)
		bh_text_printf(line, ", %s in all", bh_show_time(total_ns).text);
}

// "shop@host, pid 12, OTP 27"
static void put_node(bh_text *line, const struct bh_description *about)
{
	if (bh_is_distributed(about->node))
		bh_text_printf(line, "%s, ", about->node_name);
	if (!about->date)
		bh_text_printf(line, "pid %d, ", (int)about->facts.os_pid);
	bh_text_printf(line, "OTP %u", about->node->release);
}

// ", snapshot of 2026-01-02 03:04:05 UTC"
static void put_file(bh_text *line, const struct bh_description *about)
{
	const char *redacted = about->facts.is_redacted ? "redacted " : "";
	char date[32];
	struct tm parts;
	if (about->date)
		bh_text_printf(line, ", %s%s of %s", redacted, about->title, about->date);
	else if (about->title && gmtime_r(&(time_t){(time_t)about->facts.taken_at}, &parts) &&
		 strftime(date, sizeof(date), "%Y-%m-%d %H:%M:%S", &parts))
		bh_text_printf(line, ", %s%s of %s UTC", redacted, about->title, date);
}

void bh_say_source(bh_text *out, const struct bh_description *about)
{
	put_node(out, about);
	put_file(out, about);
}

void bh_say_holds(bh_text *out, const struct bh_description *about)
{
	const struct bh_facts *facts = &about->facts;
	if (!about->date && !facts->pause_ns && !facts->parked_ns)
		bh_text_add(out, "; read without a pause");
	put_hold(out, "paused", facts->pause_ns, facts->paused_total_ns);
	put_hold(out, "dirty schedulers held", facts->parked_ns, facts->parked_total_ns);
}

void bh_report_heading(const struct bh_report *report)
{
	const struct bh_description *about = &report->about;
	if (!about->node) {
		bh_page_line(&report->page, BH_DIM, "%s, %s", about->argument, about->title);
		return;
	}
	BH_AUTO_TEXT bh_text line = {0};
	bh_say_source(&line, about);
	bh_say_holds(&line, about);
	bh_page_line(&report->page, BH_DIM, "%s", bh_text_string(&line));
}

void bh_report_section(const struct bh_report *report, const char *title)
{
	bh_page_line(&report->page, BH_PLAIN, "%s", "");
	if (*title)
		bh_page_line(&report->page, BH_BOLD, "%s", title);
}

void bh_report_rest(const struct bh_report *report, uint64_t shown, uint64_t total)
{
	if (shown < total)
		bh_page_line(&report->page, BH_DIM, "  ... and %s more (--limit 0 shows all)",
			     bh_show_count(total - shown).text);
}

void bh_report_rows(const struct bh_report *report, const char *title,
		    const struct bh_row_kind *kind, const void *rows, size_t shown, uint64_t total)
{
	if (title && !shown)
		return;
	struct bh_table table;
	bh_table_init(&table, kind, UINT_MAX);
	for (size_t i = 0; i < shown; i++)
		bh_table_add(&table, &report->spelling, (const char *)rows + i * kind->stride);
	if (title)
		bh_report_section(report, title);
	bh_table_print(&table, &report->page);
	bh_report_rest(report, shown, total);
}
