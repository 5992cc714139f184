#include "analysis/node/phrases.h"

#include "analysis/node/ledger.h"

#include <stdio.h>
#include <time.h>

#define NAMED_SENDERS 3

struct bh_figure bh_show_change(int64_t bytes)
{
	struct bh_figure figure = {"?"};
	if (bytes != BH_NO_CHANGE)
		snprintf(figure.text, sizeof(figure.text), "%s%.30s",
			 bytes < 0 ? "-"
			 : bytes   ? "+"
				   : "",
			 bh_show_size((uint64_t)llabs(bytes)).text);
	return figure;
}

struct bh_figure bh_show_instant(uint64_t time_ms, bool with_date)
{
	struct bh_figure figure = {"?"};
	struct tm parts;
	size_t length = gmtime_r(&(time_t){(time_t)(time_ms / 1000)}, &parts)
				? strftime(figure.text, sizeof(figure.text),
					   with_date ? "%Y-%m-%d %H:%M:%S" : "%H:%M:%S", &parts)
				: 0;
	if (length)
		snprintf(figure.text + length, sizeof(figure.text) - length, ".%u",
			 (unsigned)(time_ms / 100 % 10));
	return figure;
}

struct bh_figure bh_show_span(uint64_t ns)
{
	struct bh_figure figure = bh_show_time(ns);
	double minutes = (double)ns / BH_SECOND / 60;
	if (minutes >= 2)
		snprintf(figure.text, sizeof(figure.text), "%.1f %s",
			 minutes < 120 ? minutes : minutes / 60, minutes < 120 ? "min" : "h");
	return figure;
}

void bh_say_from_to(bh_text *out, const char *what, struct bh_figure from, bool is_exact,
		    struct bh_figure to)
{
	bh_text_printf(out, " %s from %s%s to %s", what, is_exact ? "" : "at most ", from.text,
		       to.text);
}

void bh_say_process(bh_text *out, struct bh_node *node, struct bh_style style,
		    const struct bh_process_row *row)
{
	if (bh_is_crowd(row->vitals.pid)) {
		bh_text_printf(out, "%s small %s%s", bh_show_count(row->count).text,
			       bh_plural(row->count, "process", "processes"),
			       row->origin ? " of " : "");
		if (row->origin)
			bh_put_function(out, node, style, row->origin);
		return;
	}
	if (row->vitals.name)
		bh_put_name(out, node, style, row->vitals.name);
	else if (row->label)
		bh_text_add(out, row->label);
	bh_text_printf(out, "%s%s", row->vitals.name || row->label ? " " : "",
		       bh_show_pid(node, row->vitals.pid).text);
	if (!row->vitals.name && !row->label && row->origin) {
		bh_text_add(out, " (");
		bh_put_function(out, node, style, row->origin);
		BH_PUSH(*out, ')');
	}
}

void bh_say_site(bh_text *out, struct bh_node *node, struct bh_style style,
		 const struct bh_site *site)
{
	bh_put_function(out, node, style, site);
	if (!site || !site->line)
		return;
	const char *slash = site->file.at ? strrchr(site->file.at, '/') : NULL;
	bh_text_printf(out, " (%s:%u)",
		       slash           ? slash + 1
		       : site->file.at ? site->file.at
				       : "line",
		       site->line);
}

void bh_say_activity(bh_text *out, struct bh_node *node, struct bh_style style,
		     const struct bh_vitals *vitals, const struct bh_detail *detail)
{
	if (detail && detail->is_in_call && vitals->status == BH_WAITING) {
		bh_text_add(out, "blocked in a call");
		if (detail->callee)
			bh_text_printf(out, " to %s", bh_show_pid(node, detail->callee).text);
		BH_EACH(frame, detail->stack) {
			if (frame->site && !bh_site_is(node, frame->site, "gen", NULL) &&
			    !bh_atom_is(node, frame->site->function, "call")) {
				bh_text_add(out, " from ");
				bh_say_site(out, node, style, frame->site);
				break;
			}
		}
		return;
	}
	// A busy process is always copied between two time slices.
	bh_text_add(out,
		    vitals->status == BH_RUNNABLE ? "running" : bh_status_name(vitals->status));
	if (vitals->current && vitals->status != BH_HIBERNATING) {
		bh_text_add(out, " in ");
		bh_say_site(out, node, style, vitals->current);
	}
}

void bh_say_senders(bh_text *out, const struct bh_mailbox_row *row)
{
	size_t named = bh_min(row->senders.count, NAMED_SENDERS);
	for (size_t i = 0; i < named; i++)
		bh_text_printf(out, "%s%s", i ? ", " : "", row->senders.at[i]);
	if (row->sender_count > named)
		bh_text_printf(out, " and %s%s more",
			       row->sender_count >= BH_MOST_SENDERS ? "at least " : "",
			       bh_show_count(row->sender_count - named).text);
}

void bh_say_word(bh_text *out, const char *word)
{
	static const char plain[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:@=+,";
	bool needs_quotes = !*word || word[strspn(word, plain)];
	bh_text_add(out, needs_quotes ? " '" : " ");
	for (; *word; word++) {
		if (*word == '\'')
			bh_text_add(out, "'\\''");
		else
			BH_PUSH(*out, *word);
	}
	bh_text_add(out, needs_quotes ? "'" : "");
}

void bh_say_blocks(bh_text *out, const struct bh_block_group *group)
{
	bh_text_printf(out, "%s: %s of %s%s", bh_show_size(group->bytes).text,
		       bh_show_many(group->count, "block", "blocks").text,
		       group->smallest_bytes == group->largest_bytes ? "" : "about ",
		       bh_show_size(group->bytes / group->count).text);
}
