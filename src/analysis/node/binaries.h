// Every off-heap binary once, with all that hold it.
//
// A binary that one process or part has to itself is settled as soon as that is read. Only the
// shared ones wait to be joined, so memory follows their number.
#pragma once

#include "graph/holdings.h"

enum bh_truth {
	BH_NO,
	BH_YES,
	BH_MAYBE
};

struct bh_binary_holder {
	struct bh_owner owner;
	const char *path;
	enum bh_truth is_live;
	uint64_t used_bytes;
};

struct bh_binary_row {
	bh_addr address;
	uint64_t size_bytes;
	uint64_t used_bytes; // unknown if it may be used by something that we cannot see
	uint64_t spare_bytes;
	uint64_t reference_count,
		unseen_count; // the second are held by native code, or came and went
	enum bh_truth is_live;
	BH_VEC(struct bh_binary_holder) holders;
};
typedef BH_VEC(struct bh_binary_row) bh_binary_rows;

// The binaries of one owner, or of the node. A binary that several own goes to one of them: a
// store if there is one, and a holder that uses it rather than one that does not.
struct bh_binary_sum {
	struct bh_owner owner;
	uint64_t count, referred_bytes; // all that it refers to, whoever they go to
	uint64_t live_bytes, queued_bytes;
	uint64_t shared_bytes;  // of those two, what others use too
	struct bh_owner sharer; // one of those
	uint64_t dead_count, dead_bytes;
	uint64_t doubtful_bytes;
	uint64_t spare_bytes;
	uint64_t pinned_count, pinned_bytes, pinned_used_bytes; // the second is the waste
	// Of the one that wastes most, among those that have a path if any has.
	const char *pinned_path;
	uint64_t worst_bytes;
	bh_addr worst_binary;
};

struct bh_binary_plan {
	struct bh_style style;
	bool with_rows; // and with the paths of all holders
	size_t limit;   // on the rows; 0 for none
};

struct bh_binaries {
	struct bh_binary_plan plan;
	unsigned jobs;
	struct bh_binary_job *parts; // one for each job
	// Once joined:
	bh_binary_rows rows;               // largest first
	BH_VEC(struct bh_binary_sum) sums; // likewise
	struct bh_map sum_index;
	struct bh_binary_sum total;
	uint64_t unheld_count, unheld_bytes;
};

void bh_binaries_init(struct bh_binaries *binaries, const struct bh_binary_plan *plan,
		      unsigned jobs);
void bh_binaries_deinit(struct bh_binaries *binaries);
// False if it holds a binary of which it does not use every byte.
bool bh_binaries_add(struct bh_binaries *binaries, struct bh_marks *marks, unsigned worker);
// What this job has of the processes in `ids` goes to the owners that they map to.
void bh_binaries_rename(struct bh_binaries *binaries, const struct bh_map *ids, unsigned worker);
void bh_binaries_add_unheld(struct bh_binaries *binaries, const struct bh_binary *binary);
void bh_binaries_join(struct bh_binaries *binaries); // once, after the last addition
const struct bh_binary_sum *bh_binaries_of(const struct bh_binaries *binaries,
					   struct bh_owner owner);
void bh_binary_sum_add(struct bh_binary_sum *sum, const struct bh_binary_sum *more);
// For a process whose sum was given no path. NULL if it no longer uses the binary.
char *bh_path_to_binary(struct bh_marks *marks, struct bh_style style, bh_addr binary);
