// One thing that a verdict has to say. docs/findings.md gives the kinds.
#pragma once

#include "term/syntax.h"

#define BH_TRACE_NATIVE " --leaks --type native,binary --for 60s" // flags of `trace`

struct bh_finding {
	const char *kind;
	const char *severity;  // "problem" or "info"
	const char *certainty; // "measured" or "inferred"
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

// Takes the summary. The finding is measured until the caller says otherwise, and the pointer lasts
// until the next addition.
struct bh_finding *bh_findings_add(bh_findings *findings, const char *kind, bool is_problem,
				   uint64_t bytes, char *summary);
// `beamheap NAME SOURCE`, then `rest`, which is shell text already, and the flags of the style.
void bh_set_command(struct bh_finding *finding, struct bh_style style, const char *name,
		    const char *source, const char *rest);
// A failed allocation first, then problems, each by size. Returns the number of problems.
uint64_t bh_findings_rank(bh_findings *findings);
void bh_findings_deinit(bh_findings *findings);

static inline bool bh_is_problem(const struct bh_finding *finding)
{
	return !strcmp(finding->severity, "problem");
}
