// What holds each live byte of one process: by frame, by path, by shape and by kind of message.
#pragma once

#include "graph/state.h"
#include "graph/walk.h"

// Frames of one call site, folded.
struct bh_fold {
	const struct bh_site *site;
	uint64_t repeat;
	uint32_t holder;
};

#define BH_MOST_SENDERS 10000 // that are told apart, for each shape

struct bh_message_group {
	char *shape;
	uint64_t count;
	uint32_t holder;
	const struct bh_message *sample;
	struct bh_map senders; // to their counts
	uint64_t overhead_bytes;
};

struct bh_graph {
	struct bh_process *process;
	struct bh_marks *marks;
	struct bh_holders holders;
	BH_VEC(struct bh_fold) folds; // innermost first
	bh_ids frame_folds;
	BH_VEC(struct bh_message_group) groups;
	bh_ids message_groups;
	bh_aliases aliases;
	uint32_t arguments, dictionary, mailbox, vm; // holders
	uint64_t wide_count;                         // see graph/walk.h
	bool has_ring;
	bool lacks_room; // the walk did not fit in the budget, and its figures are too low
};

void bh_graph_init(struct bh_graph *graph, struct bh_marks *marks, struct bh_style style);
void bh_graph_deinit(struct bh_graph *graph);
// Fills in the figures, for the holders in focus. May be repeated.
void bh_graph_walk(struct bh_graph *graph, bh_term_observer *observer, void *context);
