// One owner has a great many things that last until they are given up.
#include "analysis/diagnosis/causes/common.h"

#define MANY_THINGS 200
#define MANY_PROCESSES 1000

static enum bh_fit weigh_processes(const struct bh_evidence *evidence)
{
	const struct bh_process_evidence *processes = &evidence->processes;
	if (!bh_is_of_heaps(evidence) || processes->count < MANY_PROCESSES || !processes->opener ||
	    processes->idle_share < 0.5)
		return BH_NO_FIT;
	// It is a supervisor's job to have children, and they are wrong only if they keep coming.
	bool are_more = bh_rises(evidence) && evidence->growth.unit;
	if (!are_more && (processes->is_supervised || bh_rises(evidence)))
		return BH_NO_FIT;
	return evidence->kind == &bh_duplicates_kind ? BH_NO_FIT : bh_by_growth(evidence);
}

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	const struct bh_hoard_evidence *hoard = &evidence->hoard;
	if (!hoard->what)
		return weigh_processes(evidence);
	if (hoard->count < MANY_THINGS)
		return BH_NO_FIT;
	// Timers also go by firing, so that a great many can be a steady state.
	bool turns_over =
		hoard->what == BH_TIMER_HOARD
			? evidence->growth.trend.lowest < evidence->growth.trend.highest &&
				  bh_is_bounded(evidence)
			: bh_passes(evidence);
	if (hoard->useless_count * 2 > hoard->count && !turns_over)
		return BH_PROVES;
	// A registry has a monitor for each of its members, and a sharded store a table for each
	// shard.
	if ((hoard->what == BH_MONITOR_HOARD || hoard->what == BH_TABLE_HOARD) &&
	    !bh_rises(evidence))
		return BH_NO_FIT;
	return bh_by_growth(evidence);
}

static void tell_of_processes(struct bh_case *found)
{
	BH_SAID opener = bh_pid_words(found->verdict, found->evidence.processes.opener);
	bh_headline(found, "%s that %s started are still there", found->who, opener);
	bh_advise(&found->finding,
		  "If each has one piece of work, stop it when that is done, on every "
		  "path out, or have it stop itself after a time without messages.");
}

static void tell_of_tables(struct bh_case *found, const char *owner)
{
	const struct bh_hoard_evidence *hoard = &found->evidence.hoard;
	bool are_graphs = bh_is_among(bh_atom_text(found->verdict->node, found->table->ets.name),
				      "vertices edges neighbours");
	bh_headline(found, "%s has %s, and does not delete them", owner, found->who);
	if (hoard->useless_count)
		bh_cite(&found->finding, "nothing refers to %s of them any more",
			bh_show_count(hoard->useless_count).text);
	bh_advise_text(
		&found->finding,
		are_graphs
			? "These are the tables of digraphs, which no collection frees. Call "
			  "[[digraph:delete/1|:digraph.delete/1]] in an `after` clause, or build "
			  "each graph in a process that ends."
			: "A table lasts until it is deleted or its owner ends, also if nothing "
			  "refers to it. Call [[ets:delete/1|:ets.delete/1]] in an `after` "
			  "clause, or make each in a process that ends.");
}

static void tell_of_ports(struct bh_case *found, const char *owner)
{
	const struct bh_hoard_evidence *hoard = &found->evidence.hoard;
	bool are_closed = hoard->useless_count * 2 > hoard->count;
	if (are_closed)
		bh_headline(found, "%s sockets are still open although their peers have closed",
			    bh_show_count(hoard->useless_count).text);
	else
		bh_headline(found, "%s keeps %s ports open", owner,
			    bh_show_count(hoard->count).text);
	bh_advise(&found->finding,
		  "A port lasts until it is closed or its owner ends. Close each when its work is "
		  "done, on "
		  "errors too.%s",
		  are_closed
			  ? " A passive socket does not notice that its peer has closed; one that "
			    "waits in a pool should be active, so that it does."
			  : "");
}

static void tell_of_ties(struct bh_case *found)
{
	enum bh_hoard what = found->evidence.hoard.what;
	bh_headline(found, "%s %s %s %s that were never given up", found->who,
		    bh_verb(found, "has", "have"), bh_show_count(found->evidence.hoard.count).text,
		    what == BH_ALIAS_HOARD     ? "aliases"
		    : what == BH_MONITOR_HOARD ? "monitors"
					       : "monitors, set by others,");
	bh_advise_text(
		&found->finding,
		what == BH_ALIAS_HOARD ? "Call [[unalias/1|Process.unalias/1]] when the reply has "
					 "come or has timed "
					 "out, or create the alias with the option `reply`."
		: what == BH_MONITOR_HOARD
			? "A monitor lasts until its target ends. Call [[demonitor(Ref, "
			  "[flush])|Process.demonitor(ref, [:flush])]] when the request is over, "
			  "or "
			  "keep one monitor for each target."
			: "Its clients, perhaps on other nodes, should call [[demonitor(Ref, "
			  "[flush])|Process.demonitor(ref, [:flush])]] when a request is over.");
}

static void tell(struct bh_case *found)
{
	struct bh_finding *finding = &found->finding;
	const struct bh_hoard_evidence *hoard = &found->evidence.hoard;
	struct bh_figure count = bh_show_count(hoard->count);
	BH_SAID owner =
		finding->pid ? bh_pid_words(found->verdict, finding->pid) : bh_format("the node");
	switch (hoard->what) {
	case BH_NO_HOARD:
		tell_of_processes(found);
		break;
	case BH_TABLE_HOARD:
		tell_of_tables(found, owner);
		break;
	case BH_PORT_HOARD:
		tell_of_ports(found, owner);
		break;
	case BH_TIMER_HOARD:
		bh_headline(found, "%s has %s timers with %s pending", owner, count.text,
			    found->what);
		if (hoard->useless_count)
			bh_cite(finding,
				"that is far more than there are processes, rows and entries for "
				"them to guard");
		bh_advise(finding, "A timer lasts until it fires. Call [[erlang:cancel_timer/1|"
				   "Process.cancel_timer/1]] before a timer is set again, and when "
				   "the work that it guards is done.");
		break;
	case BH_TERM_HOARD:
		bh_headline(found, "%s persistent terms have keys like %s", count.text,
			    found->what);
		bh_advise(finding,
			  "A persistent term lasts until it is erased, and each erasing scans "
			  "every process. Keep data that is per user or per request in ETS.");
		break;
	case BH_RESOURCE_HOARD:
		bh_headline(found, "%s holds %s %s", owner, count.text, found->what);
		bh_advise(finding,
			  "A resource, and all that native code keeps for it, lasts while "
			  "anything refers to it. Close each when its work is done, and drop the "
			  "reference.");
		if (finding->pid)
			bh_point_at(found->verdict, finding, NULL);
		break;
	default:
		tell_of_ties(found);
	}
}

const struct bh_cause bh_never_released_cause = {
	.name = "never_released",
	.weigh = weigh,
	.tell = tell,
	.changes_data = true,
};
