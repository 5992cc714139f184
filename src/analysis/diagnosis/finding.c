#include "analysis/diagnosis/finding.h"

#include "analysis/node/phrases.h"

struct bh_finding *bh_findings_add(bh_findings *findings, const char *kind, bool is_problem,
				   uint64_t bytes, char *summary)
{
	BH_PUSH(*findings, (struct bh_finding){
				   .kind = kind,
				   .severity = is_problem ? "problem" : "info",
				   .certainty = "measured",
				   .bytes = bytes,
				   .bytes_max = BH_UNKNOWN,
				   .sure_bytes_max = BH_UNKNOWN,
				   .growth_bytes_per_second = BH_UNKNOWN,
			   });
	BH_LAST(*findings).summary = summary;
	return &BH_LAST(*findings);
}

void bh_set_command(struct bh_finding *finding, struct bh_style style, const char *name,
		    const char *source, const char *rest)
{
	bh_text command = {0};
	bh_text_printf(&command, "beamheap %s", name);
	bh_say_word(&command, source);
	bh_text_printf(&command, "%s%s", rest, style.show_data ? " --show-data" : "");
	if (style.is_chosen)
		bh_text_printf(&command, " --syntax %s", style.is_elixir ? "elixir" : "erlang");
	free(finding->command);
	finding->command = bh_text_take(&command);
}

static int compare_findings(const void *a, const void *b)
{
	const struct bh_finding *left = a;
	const struct bh_finding *right = b;
	int by_kind = !strcmp(right->kind, "failed_allocation") -
		      !strcmp(left->kind, "failed_allocation");
	int by_severity = by_kind ? by_kind : bh_is_problem(right) - bh_is_problem(left);
	return by_severity ? by_severity : bh_order(right->bytes, left->bytes);
}

uint64_t bh_findings_rank(bh_findings *findings)
{
	uint64_t problem_count = 0;
	BH_SORT(*findings, compare_findings);
	BH_EACH(finding, *findings)
		problem_count += bh_is_problem(finding);
	return problem_count;
}

void bh_findings_deinit(bh_findings *findings)
{
	BH_EACH(finding, *findings) {
		free(finding->summary);
		bh_strings_deinit(&finding->evidence);
		free(finding->remedy);
		free(finding->command);
		free(finding->table);
		free(finding->path);
	}
	free(findings->at);
	*findings = (bh_findings){0};
}
