#include "analysis/node/doubts.h"

#include "analysis/node/owners.h"

static void warn_of_cut_lists(struct bh_reading *reading)
{
	BH_EACH(table, reading->tables) {
		if (!table->contents || !table->contents->is_cut_short)
			continue;
		BH_AUTO_TEXT bh_text name = {0};
		bh_say_owner(&name, reading,
			     (struct bh_owner){.kind = BH_OF_TABLE, .id = table->index});
		bh_source_warn(reading->source,
			       "%s has too many different shapes or paths to list them all, so its "
			       "lists may lack large ones; its size is whole",
			       bh_text_string(&name));
	}
}

void bh_warn_of_estimates(struct bh_reading *reading, bool for_binaries)
{
	warn_of_cut_lists(reading);
	BH_AUTO_TEXT bh_text names = {0};
	uint64_t count = 0;
	BH_EACH(table, reading->tables) {
		if (table->ets.is_estimate && (!for_binaries || table->binary_bytes) && !count++)
			bh_say_owner(&names, reading, (struct bh_owner){BH_OF_TABLE, table->index});
	}
	if (count > 1)
		bh_text_printf(&names, " (and %s more)", bh_show_count(count - 1).text);
	if (count)
		bh_source_warn(reading->source,
			       "%s changed while it was read, or could not be read whole, so only "
			       "its size and its number of rows are exact; --freeze reads "
			       "the node at one instant",
			       bh_text_string(&names));
}

void bh_warn_of_timers(struct bh_reading *reading)
{
	// A crash dump's are an estimate for another reason.
	if (reading->stores && reading->stores->are_timers_estimate &&
	    bh_source_has(reading->source, BH_HAS_STORED_TERMS))
		bh_source_warn(reading->source,
			       "timers changed while they were read, so some may be missing; "
			       "--freeze reads the node at one instant");
}

void bh_warn_of_unwritten(struct bh_reading *reading)
{
	const struct bh_crash *crash = bh_source_crash(reading->source);
	if (crash)
		bh_source_warn(reading->source,
			       "the VM counted %s of binaries; a crash dump has only those that "
			       "processes and persistent terms reach, and no other holders",
			       bh_show_size(crash->vm.binary).text);
}
