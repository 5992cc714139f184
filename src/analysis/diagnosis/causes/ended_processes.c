// Entries are made for processes, and are not removed when those end.
#include "analysis/diagnosis/causes/common.h"

#define MANY_ENTRIES 100

static bool are_children(const struct bh_entry_evidence *entries)
{
	return entries->stopped_count * 2 > entries->sample_count;
}

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	const struct bh_entry_evidence *entries = &evidence->entries;
	if (entries->count < MANY_ENTRIES ||
	    (!are_children(entries) && entries->ended_count * 2 <= entries->sample_count))
		return BH_NO_FIT;
	if (bh_passes(evidence))
		return BH_NO_FIT;
	// A log names processes that have ended too, and may well be bounded.
	bool is_log = entries->is_timed && !(entries->is_pid_in_key && entries->is_pid_first);
	if (are_children(entries) || (entries->is_pid_in_key && !is_log))
		return BH_PROVES;
	return is_log && !entries->living_count && !entries->is_pid_first ? BH_NO_FIT
									  : bh_by_growth(evidence);
}

static struct bh_figure show_scaled(const struct bh_entry_evidence *entries, uint64_t count)
{
	return bh_show_count(entries->count * count / entries->sample_count);
}

static void tell_of_children(struct bh_case *found)
{
	const struct bh_entry_evidence *entries = &found->evidence.entries;
	bh_headline(found, "%s %s about %s children that are not running", found->who,
		    bh_verb(found, "keeps the specs of", "each keep the specs of"),
		    show_scaled(entries, entries->stopped_count).text);
	bh_advise(&found->finding, "A supervisor keeps the spec of a transient child that has "
				   "ended, with its arguments. "
				   "Start short-lived children with [[restart => "
				   "temporary|restart: :temporary]], or under "
				   "[[a simple_one_for_one supervisor|a DynamicSupervisor]]. "
				   "[[supervisor:delete_child/2|Supervisor.delete_child/2]] frees "
				   "those that are there.");
}

static void tell(struct bh_case *found)
{
	const struct bh_entry_evidence *entries = &found->evidence.entries;
	struct bh_finding *finding = &found->finding;
	if (are_children(entries)) {
		tell_of_children(found);
		return;
	}
	BH_SAID what = bh_entry_words(found);
	BH_SAID place = bh_place_words(entries->pid_place, entries->is_pid_in_key ? "the key"
							   : found->table         ? "the row"
										  : "the entry");
	const struct bh_process_row *owner =
		bh_reading_process(&found->verdict->reading, finding->pid);
	bh_headline(found, "%s %s about %s %s for processes that have ended", found->who,
		    bh_verb(found, "keeps", found->table ? "keep, in the largest," : "keep"),
		    show_scaled(entries, entries->ended_count).text, what);
	bh_cite(finding, "%s is a pid, and in %s of a sample of %s that process has ended", place,
		bh_show_count(entries->ended_count).text,
		bh_show_count(entries->sample_count).text);
	if (owner && bh_known(owner->monitor_count) > 1)
		bh_advise(finding,
			  "%s has set %s, so it probably hears of each end and misses this. Remove "
			  "a process's entries here too in the clause for [['DOWN'|:DOWN]].",
			  found->table ? "Its owner" : "It",
			  bh_show_many(owner->monitor_count, "monitor", "monitors").text);
	else
		bh_advise(finding,
			  "Monitor each process when its entry is added, and remove the entry "
			  "when the [['DOWN'|:DOWN]] message comes.");
}

const struct bh_cause bh_ended_processes_cause = {
	.name = "ended_processes",
	.weigh = weigh,
	.tell = tell,
	.changes_data = true,
};
