#include "paste/open.h"

#include <stdio.h>
#include <sys/mman.h>

static char *how_to_print(const struct bh_paste *paste, const char *function)
{
	return paste->is_elixir
		       ? bh_format("IO.inspect(:instrument.%s(), limit: :infinity)", function)
		       : bh_format("rp(instrument:%s()).", function);
}

static void warn_of_gaps(struct bh_paste *paste, const struct bh_pasted_result *result,
			 const char *function)
{
	BH_AUTO_FREE char *whole = how_to_print(paste, function);
	if (result->seen_count > 1)
		bh_strings_add(&paste->warnings,
			       "there are %s results of %s(); the last of the fullest is used, "
			       "from line %s",
			       bh_show_count(result->seen_count).text, function,
			       bh_show_count(result->line).text);
	if (result->is_elided)
		bh_strings_add(&paste->warnings,
			       "the shell elided part of %s() with `...`, so the largest may be "
			       "missing; to print it whole: %s",
			       function, whole);
	if (result->stop_line)
		bh_strings_add(&paste->warnings,
			       "the result of %s() is cut off or damaged at line %s, and the rest "
			       "is not counted; copy all that this prints: %s",
			       function, bh_show_count(result->stop_line).text, whole);
}

static void warn(struct bh_paste *paste)
{
	warn_of_gaps(paste, &paste->allocations, "allocations");
	warn_of_gaps(paste, &paste->carriers, "carriers");
	if (paste->has_refusal)
		bh_strings_add(&paste->warnings, "one call answered {error,not_enabled}: the "
						 "allocators that it asked about are off");
	if (paste->allocations.histograms.count && paste->buckets != BH_BUCKETS_DOCUMENTED)
		bh_strings_add(&paste->warnings,
			       "up to OTP 26 the VM's buckets are about twice as wide as its "
			       "manual says%s: the lower bounds hold, but take the upper ones from "
			       "the figures for OTP 21-26",
			       paste->buckets ? "" : ", and no banner gives the release");
}

// The file is mapped, so that only its cleaned copy counts against the budget.
struct bh_error *bh_paste_read(int fd, size_t size, const char *argument, struct bh_paste **paste)
{
	char *text = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (text == MAP_FAILED)
		return bh_error_system("cannot read it");
	struct bh_error *error = bh_paste_create((struct bh_bytes){text, size}, paste);
	munmap(text, size);
	if (*paste) {
		(*paste)->argument = argument;
		warn(*paste);
	}
	return error;
}

struct bh_description bh_describe_paste(const struct bh_paste *paste)
{
	struct bh_description about = {
		.kind = bh_input_names[BH_PASTE].key,
		.argument = paste->argument,
		.title = bh_input_names[BH_PASTE].title,
		.node_name = paste->node,
		.otp_release = paste->otp_release,
		.is_complete = bh_paste_is_whole(paste),
		.facts = {.os_pid = BH_UNKNOWN,
			  .rss_bytes = BH_UNKNOWN,
			  .taken_at = BH_UNKNOWN,
			  .is_elixir = paste->is_elixir},
		.warnings = &paste->warnings,
	};
	snprintf(about.facts.erts, sizeof(about.facts.erts), "%s", paste->erts ? paste->erts : "");
	return about;
}
