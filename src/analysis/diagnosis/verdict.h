// A node as the rules see it, and the findings that they add. judge.h applies them.
#pragma once

#include "analysis/diagnosis/case.h"
#include "analysis/diagnosis/death.h"

struct bh_verdict {
	struct bh_source *source;
	struct bh_node *node; // the source's
	struct bh_view view;
	uint64_t threshold_bytes; // what matters to this node
	uint64_t node_bytes;      // its size, without what the VM has freed and keeps
	struct bh_reading reading;
	bh_group_rows groups;

	const struct bh_series *series; // that came before the reading, or NULL

	struct bh_death death;         // for a crash dump
	uint64_t claimed_binary_bytes; // of those that it does not have

	BH_VEC(struct bh_case *) cases;
	bh_findings findings;          // one for each of those, by grade and then by size
	BH_VEC(const char *) unjudged; // kinds of finding, for which the source lacks the facts
};

// How much of the reading a verdict keeps.
struct bh_verdict_plan {
	struct bh_reading_plan reading; // its detail_bytes is ignored
	// A process or a table gets its detail from this fraction of the threshold.
	uint64_t detail_share;
	uint64_t threshold_bytes; // or 0, for one by the size of the node
	bool is_first;            // of two readings: it has cases to follow, and no findings
	bool may_drop_minors;     // nobody will ask about each process
	bool only_processes;      // as if the source had no stores
};

struct bh_view bh_verdict_view(struct bh_style style); // the one that `why` has
// Reads the node, and applies no rule.
struct bh_error *bh_verdict_init(struct bh_verdict *verdict, struct bh_source *source,
				 const struct bh_verdict_plan *plan);
void bh_verdict_deinit(struct bh_verdict *verdict);

// Advice is in the language of the node, even where names are not.
bool bh_speaks_elixir(const struct bh_verdict *verdict);
// Between the starts of the two readings. It needs a series.
uint64_t bh_elapsed_ns(const struct bh_verdict *verdict);
