#include "paste/open.h"

#include "source/bare.h"

static char *how_to_print(const struct bh_paste *paste, const char *function)
{
	return paste->is_elixir
		       ? bh_format("IO.inspect(:instrument.%s(), limit: :infinity)", function)
		       : bh_format("rp(instrument:%s()).", function);
}

static void warn_of_gaps(struct bh_source *source, const struct bh_pasted_result *result,
			 const char *function)
{
	BH_AUTO_FREE char *whole = how_to_print(source->paste, function);
	if (result->seen_count > 1)
		bh_source_warn(source, bh_format("there are %s results of %s(); the last of the "
						 "fullest is used, from line %s",
						 bh_show_count(result->seen_count).text, function,
						 bh_show_count(result->line).text));
	if (result->is_elided)
		bh_source_warn(source,
			       bh_format("the shell elided part of %s() with `...`, so the largest "
					 "may be missing; to print it whole: %s",
					 function, whole));
	if (result->stop_line)
		bh_source_warn(source,
			       bh_format("the result of %s() is cut off or damaged at line %s, and "
					 "the rest is not counted; copy all that this prints: %s",
					 function, bh_show_count(result->stop_line).text, whole));
}

static void warn(struct bh_source *source)
{
	const struct bh_paste *paste = source->paste;
	warn_of_gaps(source, &paste->allocations, "allocations");
	warn_of_gaps(source, &paste->carriers, "carriers");
	if (paste->has_refusal)
		bh_source_warn(source, bh_format("one call answered {error,not_enabled}: the "
						 "allocators that it asked about are off"));
	if (paste->allocations.histograms.count && paste->buckets != BH_BUCKETS_DOCUMENTED)
		bh_source_warn(
			source,
			bh_format("up to OTP 26 the VM's buckets are about twice as wide as its "
				  "manual "
				  "says%s: the lower bounds hold, but take the upper ones from the "
				  "figures for OTP 21-26",
				  paste->buckets ? "" : ", and no banner gives the release"));
}

static void destroy(struct bh_source *source)
{
	bh_paste_destroy(source->paste);
	free(source);
}

struct bh_error *bh_pasted_open(struct bh_bytes text, const struct bh_options *options,
				struct bh_source **source)
{
	static const struct bh_source_operations operations = {bh_refuse_sweep, bh_refuse_list,
							       bh_refuse_load, destroy};
	struct bh_paste *paste = NULL;
	BH_TRY(bh_paste_create(text, &paste));
	if (!paste)
		return NULL;
	*source = bh_alloc(1, sizeof(**source));
	**source = (struct bh_source){
		.operations = &operations,
		.kind = "paste",
		.options = *options,
		.facts = {.os_pid = BH_UNKNOWN,
			  .rss_bytes = BH_UNKNOWN,
			  .taken_at = BH_UNKNOWN,
			  .is_elixir = paste->is_elixir},
		.paste = paste,
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	warn(*source);
	return NULL;
}
