// A node as the rules see it, and the findings that they add. judge.h applies them.
#pragma once

#include "analysis/diagnosis/death.h"
#include "analysis/diagnosis/finding.h"
#include "analysis/diagnosis/growth.h"

struct bh_verdict {
	struct bh_source *source;
	struct bh_node *node; // the source's
	struct bh_view view;
	uint64_t threshold_bytes; // what matters to this node
	struct bh_reading reading;
	bh_group_rows groups;

	const struct bh_sizes *before; // or NULL
	struct bh_sizes now;           // with that
	uint64_t elapsed_ns;

	struct bh_death death;         // for a crash dump
	uint64_t claimed_binary_bytes; // of those that it does not have

	unsigned wait_count;  // for second looks
	bh_findings findings; // problems first, then by size
	uint64_t problem_count;
	BH_VEC(const char *) unjudged; // kinds of finding, for which the source lacks the facts
};

// The first of two readings, for `before`.
struct bh_error *bh_take_baseline(struct bh_sizes *sizes, struct bh_source *source);

// How much of the reading a verdict keeps.
struct bh_verdict_plan {
	struct bh_reading_plan reading; // its detail_bytes is ignored
	// A process or a table gets its detail from this fraction of the threshold.
	uint64_t detail_share;
	bool only_processes; // as if the source had no stores
};

struct bh_view bh_verdict_view(struct bh_style style); // the one that `why` has
// Reads the node, and applies no rule.
struct bh_error *bh_verdict_init(struct bh_verdict *verdict, struct bh_source *source,
				 const struct bh_verdict_plan *plan);
void bh_verdict_deinit(struct bh_verdict *verdict);

int64_t bh_growth(const struct bh_verdict *verdict, uint64_t subject); // needs a baseline
