// A process is turning a large term into text, which takes many times the room of the term.
#include "analysis/diagnosis/causes/common.h"

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	if (evidence->kind != &bh_process_heap_kind || !evidence->processes.is_formatting)
		return BH_NO_FIT;
	return bh_is_large(evidence) ? BH_PROVES : BH_EXPLAINS;
}

// A behaviour reports its own end, with all of its state.
static bool is_crashing(const struct bh_case *found)
{
	BH_EACH(frame, found->suspects.largest->detail->stack) {
		if (frame->site && !bh_is_own(found->verdict->node, frame->site) &&
		    bh_is_among(bh_atom_text(found->verdict->node, frame->site->function),
				"terminate* error_info report_error crash_report"))
			return true;
	}
	return false;
}

static void tell(struct bh_case *found)
{
	struct bh_finding *finding = &found->finding;
	BH_SAID site = bh_site_words(found->verdict, found->clues->formatter);
	BH_SAID frame = bh_frame_words(found);
	bool has_crashed = is_crashing(found);
	bh_headline(found, "%s %s %s%s", found->who,
		    has_crashed ? bh_verb(found, "has crashed, and is", "have crashed, and are")
				: bh_verb(found, "is", "are"),
		    has_crashed ? "formatting the report" : "formatting a large term as text",
		    frame);
	bh_cite(finding, "%s is on its stack, and text in lists takes 16 bytes a character", site);
	bh_advise(
		finding,
		"%s To bound every report, set [[chars_limit and depth in the formatter of each "
		"logger handler|:truncate and :translator_inspect_opts for Logger, and "
		"chars_limit in any Erlang handler's formatter]].",
		has_crashed
			? "The report has its whole state and its last message. Find out why it "
			  "crashes, and leave the large parts out with the callback format_status."
			: "Log a size or an id, and not the whole term.");
}

const struct bh_cause bh_formatting_a_report_cause = {
	.name = "formatting_a_report",
	.weigh = weigh,
	.tell = tell,
};
