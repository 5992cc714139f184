#include "analysis/diagnosis/finding.h"

#include "analysis/node/phrases.h"

#define NO_CAUSE "The cause is not known. `beamheap why` looks for one in the running node."

struct bh_finding bh_make_finding(const struct bh_finding_kind *kind, uint64_t bytes, char *summary)
{
	struct bh_finding finding = {
		.kind = kind,
		.remedy = bh_format("%s", kind->remedy ? kind->remedy : NO_CAUSE),
		.bytes = bytes,
		.bytes_max = BH_UNKNOWN,
		.sure_bytes_max = BH_UNKNOWN,
		.growth_bytes_per_second = BH_UNKNOWN,
	};
	finding.summary = summary;
	return finding;
}

static char *copy_text(const char *text)
{
	return text ? bh_format("%s", text) : NULL;
}

struct bh_finding bh_copy_finding(const struct bh_finding *finding)
{
	struct bh_finding copy = *finding;
	copy.summary = copy_text(finding->summary);
	copy.remedy = copy_text(finding->remedy);
	copy.command = copy_text(finding->command);
	copy.table = copy_text(finding->table);
	copy.path = copy_text(finding->path);
	copy.evidence = (bh_strings){0};
	BH_EACH(line, finding->evidence)
		bh_cite(&copy, "%s", *line);
	return copy;
}

struct bh_finding *bh_findings_add(bh_findings *findings, const struct bh_finding_kind *kind,
				   bool is_problem, uint64_t bytes, char *summary)
{
	BH_PUSH(*findings, bh_make_finding(kind, bytes, summary));
	BH_LAST(*findings).grade = is_problem ? BH_PROBLEM : BH_INFO;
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

static char *in_language(const char *text, bool is_elixir)
{
	bh_text out = {0};
	for (const char *open; (open = strstr(text, "[["));) {
		const char *bar = strchr(open, '|');
		const char *close = strstr(bar, "]]");
		const char *start = is_elixir ? bar + 1 : open + 2;
		bh_text_append(&out, text, (size_t)(open - text));
		bh_text_append(&out, start, (size_t)((is_elixir ? close : bar) - start));
		text = close + 2;
	}
	bh_text_add(&out, text);
	return bh_text_take(&out);
}

void bh_advise(struct bh_finding *finding, const char *format, ...)
{
	BH_AUTO_FREE char *chosen = in_language(format, finding->is_elixir);
	va_list arguments;
	va_start(arguments, format);
	free(finding->remedy);
	// The language is chosen first, so that brackets in the node's own names stay as they are.
	// NOLINTNEXTLINE(clang-diagnostic-format-nonliteral)
	finding->remedy = bh_vformat(chosen, arguments);
	finding->has_fix = true;
	va_end(arguments);
}

void bh_suggest(struct bh_finding *finding, const char *text)
{
	free(finding->remedy);
	finding->remedy = in_language(text, finding->is_elixir);
	finding->has_fix = false;
}

void bh_advise_text(struct bh_finding *finding, const char *text)
{
	bh_suggest(finding, text);
	finding->has_fix = true;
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
	int by_grade = by_kind ? by_kind : bh_order(right->grade, left->grade);
	by_grade = by_grade ? by_grade : left->kind->trails - right->kind->trails;
	return by_grade ? by_grade : bh_order(right->bytes, left->bytes);
}

uint64_t bh_findings_rank(bh_findings *findings)
{
	BH_SORT(*findings, compare_findings);
	return bh_count_grade(findings, BH_PROBLEM);
}

uint64_t bh_count_grade(const bh_findings *findings, enum bh_grade grade)
{
	uint64_t count = 0;
	BH_EACH(finding, *findings)
		count += finding->grade == grade;
	return count;
}

void bh_finding_deinit(struct bh_finding *finding)
{
	free(finding->summary);
	bh_strings_deinit(&finding->evidence);
	free(finding->remedy);
	free(finding->command);
	free(finding->table);
	free(finding->path);
}

void bh_findings_deinit(bh_findings *findings)
{
	BH_EACH(finding, *findings)
		bh_finding_deinit(finding);
	free(findings->at);
	*findings = (bh_findings){0};
}
