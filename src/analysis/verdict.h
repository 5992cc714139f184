// Why the node is as large as it is: ranked findings. docs/findings.md gives the rules.
#pragma once

#include "analysis/census.h"

struct bh_finding {
	const char *kind;
	const char *severity;  // "problem" or "info"
	const char *certainty; // "measured" or "inferred"
	uint64_t bytes;
	char *summary;
	bh_strings evidence;
	char *remedy;
	char *command; // that digs deeper
	bh_term pid;   // the largest, of `process_count`
	uint64_t process_count;
	const struct bh_site *frame;
	char *path;
};

struct bh_verdict {
	struct bh_source *source;
	struct bh_view view;
	uint64_t threshold_bytes; // what matters to this node
	struct bh_census census;
	bh_group_rows groups;
	BH_VEC(struct bh_finding) findings; // problems first, then by size
	uint64_t problem_count;
};

struct bh_error *bh_verdict_init(struct bh_verdict *verdict, struct bh_source *source,
				 struct bh_style style);
void bh_verdict_deinit(struct bh_verdict *verdict);
