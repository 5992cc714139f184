// Keeps few rows for a node with very many processes, without changing its verdict.
//
// A minor process is small and idle, and below the floor of every rule that judges single
// processes. Nothing needs its row, except to add it up with those of its kind. So of a kind with
// thousands of members, only the largest and a sample keep their rows. The others go to one crowd,
// whose sums are exact, and each leaves a short note from which its row can be made again.
//
// The sample goes by a hash of the pid, and does not depend on the order of reading.
#pragma once

#include "analysis/process/crowds.h"

#include <pthread.h>

struct bh_minor {
	bh_term pid, parent;
	uint64_t handle;
	bh_term crowd;
};
typedef BH_VEC(struct bh_minor) bh_minor_list;

struct bh_minors {
	pthread_mutex_t lock;
	BH_VEC(struct bh_minor_kind {
		uint64_t count;
		uint64_t most_bytes;
		bh_term largest;
	}) kinds;
	struct bh_map kind_index;
	struct bh_crowds crowds;
	bh_minor_list notes;
};

// As far as the process itself goes. `most_bytes` is the least that a rule cares about.
bool bh_is_minor(const struct bh_process_row *row, uint64_t most_bytes);

void bh_minors_init(struct bh_minors *minors);
// For a minor process, from any thread. True if its row has been used up.
bool bh_minors_take(struct bh_minors *minors, struct bh_process_row *row);
// Takes the rows that have fallen out of the sample, and hands over all that it has. The notes are
// sorted by pid.
void bh_minors_finish(struct bh_minors *minors, bh_process_rows *rows, struct bh_crowds *crowds,
		      bh_minor_list *notes);
const struct bh_minor *bh_find_minor(const bh_minor_list *notes, bh_term pid); // or NULL
