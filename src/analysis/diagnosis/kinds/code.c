#include "analysis/diagnosis/rules.h"

#define MUCH_CODE (256 * BH_MIB) // a large system has half of this

static void find(struct bh_verdict *verdict)
{
	const struct bh_reading *reading = &verdict->reading;
	uint64_t bytes = bh_known(reading->ledger.rows[BH_CODE].bytes);
	if (bytes < bh_max(MUCH_CODE, verdict->threshold_bytes) ||
	    !reading->summaries.modules.count)
		return;
	const struct bh_module_row *largest = reading->summaries.modules.at;
	uint64_t count = reading->summaries.modules.count;
	struct bh_finding *finding = bh_findings_add(
		&verdict->findings, &bh_code_kind, false, bytes,
		bh_format("%s literals take %s",
			  bh_show_many(count, "module and its", "modules and their").text,
			  bh_show_size(bytes).text));
	bh_text line = {0};
	bh_text_add(&line, "the largest is ");
	bh_put_name(&line, verdict->node, verdict->view.style, largest->name);
	bh_text_printf(&line, ", with %s of code and %s of literals",
		       bh_show_size(largest->code_bytes).text,
		       bh_show_size(largest->literal_bytes).text);
	bh_cite_text(finding, &line);
	bh_cite(finding, "%s old code",
		bh_show_many(reading->stores->modules.count - count, "module still has",
			     "modules still have")
			.text);
	bh_point_to(verdict, finding, "memory", NULL);
	bh_cite_growth(verdict, finding, bh_subject(BH_LEDGER_LINE, BH_CODE));
}

const struct bh_finding_kind bh_code_kind = {
	.name = "code",
	.rules = {{.apply = find, .needs = BH_HAS_NODE}},
	.remedy = "Code stays until it is deleted and purged. If modules are generated at run time "
		  "(templates, Code.eval with defmodule, mocks), reuse their names or call "
		  "code:delete/1 and code:purge/1.",
};
