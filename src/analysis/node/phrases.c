#include "analysis/node/phrases.h"

#include "analysis/node/ledger.h"

#include <stdio.h>
#include <time.h>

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
	if (minutes >= 2 * 24 * 60)
		snprintf(figure.text, sizeof(figure.text), "%.1f days", minutes / 60 / 24);
	else if (minutes >= 2)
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

// The compiler calls a fun in f/2 "-f/2-fun-0-", and a comprehension "-f/2-lc$^0/1-0-".
void bh_say_function(bh_text *out, struct bh_node *node, struct bh_style style,
		     const struct bh_site *site)
{
	bh_put_source_function(out, node, style, site);
}

// proc_lib notes a supervisor as supervisor:Module/1.
static bh_term module_of(const struct bh_process_row *row)
{
	return row->duty == &bh_supervisor_duty ? row->origin->function : row->origin->module;
}

// Elixir's Supervisor.Default only stands in for a module, and RabbitMQ's supervisor2 notes none.
static bool has_module(struct bh_node *node, const struct bh_process_row *row)
{
	if (row->duty != &bh_supervisor_duty)
		return row->duty->has_module;
	return bh_atom_is(node, row->origin->module, "supervisor") &&
	       !bh_atom_is(node, row->origin->function, "Elixir.Supervisor.Default");
}

static void say_duty(bh_text *out, struct bh_node *node, struct bh_style style,
		     const struct bh_process_row *row, uint64_t count)
{
	if (has_module(node, row)) {
		bh_put_name(out, node, style, module_of(row));
		BH_PUSH(*out, ' ');
	}
	bh_text_add(out, bh_plural(count, row->duty->one, row->duty->many));
	if (row->topic && (count == 1 || row->duty->has_sorts))
		bh_text_printf(out, " %s%s", row->duty->is_job ? "to " : "", row->topic);
	if (row->duty == &bh_task_duty || row->duty == &bh_agent_duty) {
		bh_text_add(out, " of ");
		bh_say_function(out, node, style, row->origin);
	}
}

bool bh_say_title(bh_text *out, struct bh_node *node, struct bh_style style,
		  const struct bh_process_row *row)
{
	bool is_own = bh_is_own(node, row->origin);
	if (row->topic)
		bh_text_add(out, row->topic);
	else if (row->duty ? has_module(node, row) : is_own && row->behaviour)
		bh_put_name(out, node, style, module_of(row));
	else if (is_own)
		bh_say_function(out, node, style, row->origin);
	else if (row->duty)
		bh_text_add(out, row->duty->one);
	return is_own || row->duty;
}

void bh_say_like_processes(bh_text *out, struct bh_node *node, struct bh_style style,
			   const struct bh_process_row *example, uint64_t count)
{
	bh_text_printf(out, "%s ", bh_show_count(count).text);
	if (example->duty) {
		say_duty(out, node, style, example, count);
		return;
	}
	bh_text_printf(out, "%s%s%s%s", example->behaviour ? example->behaviour : "",
		       example->behaviour ? " " : "", bh_plural(count, "process", "processes"),
		       example->origin ? " of " : "");
	if (example->origin)
		bh_say_function(out, node, style, example->origin);
}

void bh_say_process(bh_text *out, struct bh_node *node, struct bh_style style,
		    const struct bh_process_row *row)
{
	if (bh_is_crowd(row->vitals.pid)) {
		bh_text_printf(out, "%s small %s%s", bh_show_count(row->count).text,
			       bh_plural(row->count, "process", "processes"),
			       row->origin ? " of " : "");
		if (row->origin)
			bh_say_function(out, node, style, row->origin);
		return;
	}
	bool has_name = row->vitals.name || (row->label && !row->duty);
	if (row->vitals.name)
		bh_put_name(out, node, style, row->vitals.name);
	else if (has_name)
		bh_text_add(out, row->label);
	bh_text_printf(out, "%s%s", has_name ? " " : "", bh_show_pid(node, row->vitals.pid).text);
	if (has_name || !row->origin)
		return;
	bh_text_add(out, " (");
	if (row->duty)
		say_duty(out, node, style, row, 1);
	else
		bh_say_function(out, node, style, row->origin);
	BH_PUSH(*out, ')');
}

void bh_say_site(bh_text *out, struct bh_node *node, struct bh_style style,
		 const struct bh_site *site)
{
	bh_say_function(out, node, style, site);
	if (!site || !site->line)
		return;
	const char *slash = site->file.at ? strrchr(site->file.at, '/') : NULL;
	bh_text_printf(out, " (%s:%u)",
		       slash           ? slash + 1
		       : site->file.at ? site->file.at
				       : "line",
		       site->line);
}

void bh_say_pid(bh_text *out, struct bh_node *node, struct bh_style style,
		struct bh_directory directory, bh_term pid)
{
	const struct bh_process_row *row =
		directory.find ? directory.find(directory.context, pid) : NULL;
	if (row)
		bh_say_process(out, node, style, row);
	else
		bh_text_add(out, bh_show_pid(node, pid).text);
}

// A busy process is always copied between two time slices.
static const char *state_of(const struct bh_process_row *row)
{
	switch (row->doing) {
	case BH_ASLEEP:
		return "asleep";
	case BH_CALLING:
		return "blocked in a call";
	case BH_SENDING:
		return "blocked in a send";
	case BH_READING:
		return "waiting for a socket";
	case BH_PAUSED:
		return "suspended";
	default:
		return row->vitals.status == BH_RUNNABLE ? "running"
							 : bh_status_name(row->vitals.status);
	}
}

void bh_say_activity(bh_text *out, struct bh_node *node, struct bh_style style,
		     struct bh_directory directory, const struct bh_process_row *row)
{
	const struct bh_site *current = row->vitals.current;
	const struct bh_site *own = row->own_frame;
	bh_text_add(out, state_of(row));
	if (row->callee) {
		bh_text_add(out, " to ");
		bh_say_pid(out, node, style, directory, row->callee);
	}
	if (!current || row->vitals.status == BH_HIBERNATING)
		return;
	if (row->doing == BH_IDLE && !own) {
		bh_text_add(out, " for a message");
		return;
	}
	// The library's function says no more than the state did.
	bool is_plain = own && row->doing >= BH_ASLEEP;
	bh_text_add(out, is_plain && row->doing != BH_ASLEEP ? " from " : " in ");
	bh_say_site(out, node, style, is_plain ? own : current);
	if (own && !is_plain && !bh_is_own(node, current)) {
		bh_text_add(out, ", from ");
		bh_say_site(out, node, style, own);
	}
}

void bh_say_senders(bh_text *out, struct bh_node *node, struct bh_style style,
		    struct bh_directory directory, const struct bh_mailbox_row *row)
{
	size_t named = bh_min(row->senders.count, BH_NAMED_SENDERS);
	for (size_t i = 0; i < named; i++) {
		bh_text_add(out, i ? ", " : "");
		if (row->sender_pids[i])
			bh_say_pid(out, node, style, directory, row->sender_pids[i]);
		else
			bh_text_add(out, row->senders.at[i]);
	}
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
