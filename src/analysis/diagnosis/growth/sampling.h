// Takes the samples of a series. The counters of all tables, ports, allocators and mailboxes are
// cheap. What takes a copy is sampled only for the findings of the first reading, and less often.
#pragma once

#include "analysis/diagnosis/verdict.h"

struct bh_sampling {
	struct bh_series series;
	BH_VEC(struct bh_listing) processes; // that are followed
	bh_words tables;                     // likewise, by address
	bool follows_timers, follows_native;
};

// From the first reading, which need not outlast it.
void bh_sampling_init(struct bh_sampling *sampling, struct bh_verdict *first);
void bh_sampling_deinit(struct bh_sampling *sampling);

// Samples a running node for so long, and rests for at least half of the time. The source should
// have been opened with no right to pause the node.
struct bh_error *bh_sample_for(struct bh_sampling *sampling, struct bh_source *source, uint64_t ns);
