// What the rules for the kinds of finding share.
#pragma once

#include "analysis/diagnosis/citing.h"
#include "analysis/diagnosis/gather/gather.h"

#define BH_VERY_MANY 1000 // like processes

void bh_find_unlisted_heaps(struct bh_verdict *verdict); // ownerless ones, in a crash dump
void bh_find_slow_connections(struct bh_verdict *verdict);
void bh_report_code(struct bh_verdict *verdict, uint64_t bytes);
bool bh_are_generated(const struct bh_atom_row *atoms); // most of the newest share a pattern
bool bh_is_near(uint64_t use, uint64_t limit);

// These take `who` and the predicate, which make the summary. Either may be NULL.
struct bh_case *bh_open_case(struct bh_verdict *verdict, const struct bh_finding_kind *kind,
			     uint64_t bytes, char *who, char *predicate);
struct bh_case *bh_open_process_case(struct bh_verdict *verdict, const struct bh_finding_kind *kind,
				     const struct bh_suspects *suspects, char *predicate);
// The case is near the limit if the node is, and the subject has a quarter of what is used.
void bh_set_limit(struct bh_case *found, struct bh_limit limit);

// The bytes that a rule lays to one process or to a crowd, or 0.
typedef uint64_t bh_weigh(const struct bh_verdict *verdict, const struct bh_group_row *group,
			  const struct bh_process_row *row);
typedef void bh_report(struct bh_verdict *verdict, const struct bh_suspects *suspects);
struct bh_judge {
	bh_weigh *weigh;
	bh_report *report;
	bool with_leftovers; // the groups that are too small alone are judged together
};
// Reports each group whose members weigh enough together, and claims those bytes.
void bh_judge_groups(struct bh_verdict *verdict, const struct bh_judge *judge);
// Adds a process or a crowd.
void bh_accuse(struct bh_suspects *suspects, struct bh_process_row *row, uint64_t bytes);

// A heap has room in proportion to what is on it. Claims the room that so many of its bytes cause.
void bh_claim_room(struct bh_case *found, struct bh_process_row *row, uint64_t heap_bytes);
void bh_cite_room(struct bh_case *found);
