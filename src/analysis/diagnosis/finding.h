// One thing that a verdict has to say. docs/reference/findings.md gives the kinds.
#pragma once

#include "analysis/diagnosis/kinds.h"
#include "term/syntax.h"

#define BH_TRACE_NATIVE " --leaks --type native,binary --for 60s" // flags of `trace`

enum bh_grade {
	BH_INFO,
	BH_SUSPECT,
	BH_PROBLEM,
};

struct bh_finding {
	const struct bh_finding_kind *kind;
	const char *cause; // its name, or NULL
	enum bh_grade grade;
	bool is_inferred;   // and not measured
	bool is_near_limit; // so that it matters at any size
	uint64_t bytes;
	uint64_t bytes_max;      // where `bytes` is the lower end of a range; else BH_UNKNOWN
	uint64_t sure_bytes_max; // the same, also if the buckets of a paste are wide
	char *summary;
	bh_strings evidence;
	char *remedy;
	bool has_fix;   // in `remedy`, which otherwise says what would settle the matter
	bool is_elixir; // the language of that
	char *command;  // that digs deeper
	bh_term pid;    // the largest, of `process_count`
	uint64_t process_count;
	bh_term root_pid; // at the end of the calls that they wait for
	char *table;
	const struct bh_site *frame;
	char *path;
	uint64_t growth_bytes_per_second; // BH_UNKNOWN unless it was seen to grow
};
typedef BH_VEC(struct bh_finding) bh_findings;

struct bh_finding bh_make_finding(const struct bh_finding_kind *kind, uint64_t bytes,
				  char *summary);
struct bh_finding bh_copy_finding(const struct bh_finding *finding);
// Takes the summary. The finding is measured and has no fix, until the caller says otherwise, and
// the pointer lasts until the next addition.
struct bh_finding *bh_findings_add(bh_findings *findings, const struct bh_finding_kind *kind,
				   bool is_problem, uint64_t bytes, char *summary);
// `beamheap NAME SOURCE`, then `rest`, which is shell text already, and the flags of the style.
void bh_set_command(struct bh_finding *finding, struct bh_style style, const char *name,
		    const char *source, const char *rest);
// A failed allocation first, then by grade and by size. Returns the number of problems.
uint64_t bh_findings_rank(bh_findings *findings);
uint64_t bh_count_grade(const bh_findings *findings, enum bh_grade grade);
void bh_finding_deinit(struct bh_finding *finding);
void bh_findings_deinit(bh_findings *findings);

// These add a line of evidence. The second empties the text.
void bh_cite(struct bh_finding *finding, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void bh_cite_text(struct bh_finding *finding, bh_text *line);
// These replace the remedy: by a fix, or by what would settle the matter. In `format` and `text`,
// [[this|that]] is the first for Erlang and the second for Elixir.
void bh_advise(struct bh_finding *finding, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void bh_advise_text(struct bh_finding *finding, const char *text);
void bh_suggest(struct bh_finding *finding, const char *text);
