// Collects the fingerprints of large terms, from which copies in several processes are found.
//
// A node in trouble often has one large heap, and no other process with terms of that size. So the
// first large heap is put off. It is read again only if two other processes turn out to share a
// term that it could have too.
#pragma once

#include "analysis/process/row.h"
#include "source/source.h"

#include <stdatomic.h>

#define BH_LEAST_HOLDERS 3 // of a term, for its copies to be a finding

struct bh_put_off_heap {
	atomic_bool is_chosen;
	struct bh_listing listing;
	uint64_t bytes; // of its data
};

// The fingerprints that a table of processes takes of a process.
void bh_fingerprint_large_terms(struct bh_marks *marks, bh_fingerprints *prints);
// From any thread, each with its own `copies`. False if the process has no term to compare.
bool bh_add_copies(bh_copy_rows *copies, struct bh_marks *marks, struct bh_put_off_heap *put_off);
// Once `copies` has those of all other processes.
void bh_add_put_off_copies(bh_copy_rows *copies, struct bh_source *source,
			   const struct bh_put_off_heap *put_off);
