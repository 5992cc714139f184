// A process collects only when it fills its heap. Until then it keeps its garbage, and the binaries
// and resources that only garbage refers to.
#include "analysis/diagnosis/causes/common.h"

#define HUGE_GARBAGE (64 * BH_MIB)

static enum bh_fit weigh_garbage(const struct bh_evidence *evidence)
{
	if (!bh_stays_idle(evidence) || bh_passes(evidence))
		return BH_NO_FIT;
	// OTP's own servers have some after every boot.
	if (evidence->processes.is_runtime && evidence->bytes < HUGE_GARBAGE)
		return BH_NO_FIT;
	bool is_sure = evidence->dead_bytes * 2 >= evidence->bytes &&
		       (evidence->look.is_taken ? bh_is_much(evidence) : bh_is_most(evidence));
	return is_sure ? BH_PROVES : bh_is_large(evidence) ? BH_FITS : BH_EXPLAINS;
}

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	if (evidence->kind == &bh_garbage_kind)
		return weigh_garbage(evidence);
	if (evidence->kind != &bh_dead_binaries_kind && !evidence->blocks.dead_resource_count)
		return BH_NO_FIT;
	if (bh_passes(evidence) || !(evidence->look.is_taken ? evidence->look.lasting_share > 0.5
							     : bh_stays_idle(evidence)))
		return BH_NO_FIT;
	// One that is at work may collect at any moment, unless it has let a great deal pile up.
	return bh_is_large(evidence) ||
			       (bh_stays_idle(evidence) && !evidence->processes.is_runtime &&
				evidence->kind == &bh_dead_binaries_kind)
		       ? BH_PROVES
		       : BH_EXPLAINS;
}

static const char *lasting_cure(const struct bh_case *found)
{
	const struct bh_process_row *row = found->suspects.largest;
	if (!bh_stays_idle(&found->evidence) || found->evidence.kind == &bh_native_kind)
		return "It fills its heap too slowly to collect by itself. Have it call "
		       "[[erlang:garbage_collect()|:erlang.garbage_collect()]] every so many "
		       "messages, or "
		       "do that work in a process that ends.";
	if (row->behaviour && row->doing == BH_IDLE && row->vitals.status == BH_WAITING)
		return "An idle process never collects. Start it with [[{hibernate_after, 15000}|"
		       "hibernate_after: 15_000]], or do the large work in a process that ends.";
	return "A process that waits never collects. Have it call [[erlang:garbage_collect()|"
	       ":erlang.garbage_collect()]] after the large work, or do that in a process that "
	       "ends.";
}

static void tell(struct bh_case *found)
{
	struct bh_finding *finding = &found->finding;
	uint64_t count = found->evidence.blocks.dead_resource_count;
	if (count) {
		BH_SAID holder = bh_pid_words(found->verdict, found->suspects.largest->vitals.pid);
		bh_headline(found, "%s %s have been dropped, and wait for a collection",
			    bh_show_count(count).text, found->what);
		bh_cite(finding, "most are in the garbage of processes like %s", holder);
		finding->pid = found->suspects.largest->vitals.pid;
		bh_point_at(found->verdict, finding, NULL);
	}
	BH_AUTO_FREE char *fix = bh_format(
		"%s%s [[erlang:garbage_collect(Pid)|:erlang.garbage_collect(pid)]] frees it now.",
		count ? "Close or release each one explicitly, if the library has a call for that. "
		      : "",
		lasting_cure(found));
	bh_advise_text(finding, fix);
}

const struct bh_cause bh_uncollected_cause = {
	.name = "uncollected",
	.weigh = weigh,
	.tell = tell,
	.needs_look = true,
};
