// One request, task or job holds all of its input or its result at once.
#include "analysis/diagnosis/causes/common.h"

#define FEW_JOBS 32
#define LIKE_RATIO 20
#define HUGE_JOB (128 * BH_MIB)

static bool is_text(const struct bh_process_evidence *processes)
{
	return processes->text_bytes * 2 >= processes->data_bytes && processes->text_bytes;
}

static bool stands_out(const struct bh_process_evidence *processes)
{
	return processes->usual_bytes && processes->bytes >= LIKE_RATIO * processes->usual_bytes;
}

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	const struct bh_process_evidence *processes = &evidence->processes;
	if (evidence->kind != &bh_process_heap_kind || !processes->is_job ||
	    processes->count > FEW_JOBS || processes->bytes < BH_LEAST_LARGE / 2)
		return BH_NO_FIT;
	if (bh_is_most(evidence) && (processes->bytes >= HUGE_JOB || is_text(processes)))
		return BH_PROVES;
	bool is_spike = bh_rises(evidence) && bh_is_young(evidence);
	return bh_is_much(evidence) || stands_out(processes) || is_spike ? bh_by_growth(evidence)
									 : BH_NO_FIT;
}

static void tell(struct bh_case *found)
{
	const struct bh_process_evidence *processes = &found->evidence.processes;
	struct bh_finding *finding = &found->finding;
	BH_SAID frame = bh_frame_words(found);
	bh_headline(found, "%s %s %s for %s%s", found->who, bh_verb(found, "takes", "take"),
		    bh_show_size(finding->bytes).text,
		    bh_verb(found, "one piece of work", "one piece of work each"), frame);
	if (stands_out(processes))
		bh_cite(finding, "others like it take about %s",
			bh_show_size(processes->usual_bytes).text);
	if (is_text(processes))
		bh_cite(finding,
			"%s of its data is lists of characters, which take 16 bytes for each",
			bh_show_size(processes->text_bytes).text);
	bh_advise(finding,
		  "%s%s With max_heap_size set, the VM kills a job that is too large, and the "
		  "node lives.",
		  is_text(processes) ? "Keep the text in binaries. " : "",
		  processes->repeat >= 50 && processes->repeated_bytes * 2 >= processes->data_bytes
			  ? "Each level of the recursion keeps its data until it returns, so limit "
			    "the "
			    "depth and the size of the input."
			  : "Limit the size of the input, or work through it in pieces.");
}

const struct bh_cause bh_oversized_job_cause = {
	.name = "oversized_job",
	.weigh = weigh,
	.tell = tell,
};
