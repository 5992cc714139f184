// One thing that a verdict has to say. docs/findings.md gives the kinds.
#pragma once

#include "analysis/diagnosis/kinds.h"
#include "term/syntax.h"

#define BH_TRACE_NATIVE " --leaks --type native,binary --for 60s" // flags of `trace`

struct bh_finding {
	const struct bh_finding_kind *kind;
	bool is_problem;
	bool is_inferred; // and not measured
	uint64_t bytes;
	uint64_t bytes_max;      // where `bytes` is the lower end of a range; else BH_UNKNOWN
	uint64_t sure_bytes_max; // the same, also if the buckets of a paste are wide
	char *summary;
	bh_strings evidence;
	char *remedy;
	char *command; // that digs deeper
	bh_term pid;   // the largest, of `process_count`
	uint64_t process_count;
	char *table;
	const struct bh_site *frame;
	char *path;
	uint64_t growth_bytes_per_second; // BH_UNKNOWN unless it was seen to grow
};
typedef BH_VEC(struct bh_finding) bh_findings;

// Takes the summary. The finding is measured, and has the remedy of its kind, until the caller says
// otherwise, and the pointer lasts until the next addition.
struct bh_finding *bh_findings_add(bh_findings *findings, const struct bh_finding_kind *kind,
				   bool is_problem, uint64_t bytes, char *summary);
// `beamheap NAME SOURCE`, then `rest`, which is shell text already, and the flags of the style.
void bh_set_command(struct bh_finding *finding, struct bh_style style, const char *name,
		    const char *source, const char *rest);
// A failed allocation first, then problems, each by size. Returns the number of problems.
uint64_t bh_findings_rank(bh_findings *findings);
void bh_findings_deinit(bh_findings *findings);

// These add a line of evidence. The second empties the text.
void bh_cite(struct bh_finding *finding, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void bh_cite_text(struct bh_finding *finding, bh_text *line);
// Replaces the remedy.
void bh_advise(struct bh_finding *finding, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
