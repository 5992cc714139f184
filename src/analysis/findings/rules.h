// One rule for each kind of finding, and what they share.
#pragma once

#include "analysis/phrases.h"
#include "analysis/verdict.h"

#define BH_VERY_MANY 1000 // like processes

typedef void bh_rule(struct bh_verdict *verdict);
bh_rule bh_find_mailboxes, bh_find_monitors, bh_find_duplicates, bh_find_garbage,
	bh_find_process_heaps, bh_find_process_counts;

// The processes to which a rule applies.
struct bh_suspects {
	bool are_alike;
	BH_VEC(struct bh_process_row *) rows;
	struct bh_process_row *largest;
	uint64_t bytes;
	bool is_exact;
};

// The bytes that a rule lays to one process, or 0.
typedef uint64_t bh_weigh(const struct bh_verdict *verdict, const struct bh_group_row *group,
			  const struct bh_process_row *row);
typedef void bh_report(struct bh_verdict *verdict, const struct bh_suspects *suspects);
// Reports each group whose members weigh enough together, and claims those bytes.
void bh_judge_groups(struct bh_verdict *verdict, bh_weigh *weigh, bh_report *report);

// Adds a finding whose summary begins with who the suspects are. The result lasts until the next.
struct bh_finding *bh_add_finding(struct bh_verdict *verdict, const struct bh_suspects *suspects,
				  const char *kind, bool is_problem, const char *predicate);
// Sets the command to `beamheap proc`, at `path` if that is not NULL.
void bh_point_at(struct bh_verdict *verdict, struct bh_finding *finding, const char *path);
// Adds "the largest is ...", if there are several.
void bh_cite_largest(struct bh_verdict *verdict, struct bh_finding *finding,
		     const struct bh_suspects *suspects);
void bh_cite_activity(struct bh_verdict *verdict, struct bh_finding *finding,
		      const struct bh_process_row *row);

// Reads the process again if need be. NULL if it has ended or has no terms.
const struct bh_detail *bh_detail_of(struct bh_verdict *verdict, struct bh_process_row *row);
// Visits the process again; it is not an error if it has ended.
void bh_revisit(struct bh_verdict *verdict, const struct bh_process_row *row, bh_visit *visit,
		void *context);
