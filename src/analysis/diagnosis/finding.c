#include "analysis/diagnosis/finding.h"

#include "analysis/node/phrases.h"

struct bh_finding *bh_findings_add(bh_findings *findings, const struct bh_finding_kind *kind,
				   bool is_problem, uint64_t bytes, char *summary)
{
	BH_PUSH(*findings, (struct bh_finding){
				   .kind = kind,
				   .is_problem = is_problem,
				   .remedy = kind->remedy ? bh_format("%s", kind->remedy) : NULL,
				   .bytes = bytes,
				   .bytes_max = BH_UNKNOWN,
				   .sure_bytes_max = BH_UNKNOWN,
				   .growth_bytes_per_second = BH_UNKNOWN,
			   });
	BH_LAST(*findings).summary = summary;
	return &BH_LAST(*findings);
}

void bh_cite(struct bh_finding *finding, const char *format, ...)
{
	BH_PUSH(finding->evidence, BH_FORMATTED(format));
}

void bh_cite_text(struct bh_finding *finding, bh_text *line)
{
	BH_PUSH(finding->evidence, bh_text_take(line));
}

void bh_advise(struct bh_finding *finding, const char *format, ...)
{
	free(finding->remedy);
	finding->remedy = BH_FORMATTED(format);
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
	int by_kind = right->kind->leads - left->kind->leads;
	int by_severity = by_kind ? by_kind : right->is_problem - left->is_problem;
	return by_severity ? by_severity : bh_order(right->bytes, left->bytes);
}

uint64_t bh_findings_rank(bh_findings *findings)
{
	uint64_t problem_count = 0;
	BH_SORT(*findings, compare_findings);
	BH_EACH(finding, *findings)
		problem_count += finding->is_problem;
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
