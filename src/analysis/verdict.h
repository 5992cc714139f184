// Why the node is as large as it is: ranked findings. docs/findings.md gives the rules.
#pragma once

#include "analysis/census.h"
#include "analysis/finding.h"

struct bh_verdict {
	struct bh_source *source;
	struct bh_view view;
	uint64_t threshold_bytes; // what matters to this node
	struct bh_census census;
	bh_group_rows groups;
	bh_findings findings; // problems first, then by size
	uint64_t problem_count;
};

struct bh_error *bh_verdict_init(struct bh_verdict *verdict, struct bh_source *source,
				 struct bh_style style);
void bh_verdict_deinit(struct bh_verdict *verdict);
