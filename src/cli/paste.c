#include "cli/paste.h"

#include "cli/gate.h"
#include "output/json/paste.h"
#include "output/text/paste.h"

static struct bh_error *answer(struct bh_invocation *call, struct bh_estimate *estimate,
			       bool with_findings)
{
	if (with_findings) {
		bh_estimate_judge(estimate, bh_style_of(call));
		BH_TRY(bh_choose_findings(call, &estimate->findings, NULL));
	}
	struct bh_report report = bh_begin_report(call);
	if (call->is_json) {
		struct bh_json json = bh_begin_json(&report);
		bh_json_estimate(&json, estimate, call->limit);
		if (with_findings)
			BH_JSON_ROWS(&json, "findings", finding, estimate->findings, call->limit);
		bh_json_end(&json);
	} else {
		bh_report_estimate(&report, estimate);
		if (with_findings)
			bh_report_estimate_findings(&report, estimate);
	}
	return bh_conclude_check(call, &estimate->findings);
}

struct bh_error *bh_answer_paste(struct bh_invocation *call, bool with_findings)
{
	struct bh_estimate estimate;
	bh_estimate_init(&estimate, call->paste);
	struct bh_error *error = answer(call, &estimate, with_findings);
	bh_estimate_deinit(&estimate);
	return error;
}
