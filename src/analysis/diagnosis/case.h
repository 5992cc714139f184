// A finding while it is being made: what its kind found, and the evidence for its cause.
#pragma once

#include "analysis/diagnosis/evidence.h"
#include "analysis/diagnosis/growth/series.h"

struct bh_verdict;

typedef BH_VEC(struct bh_process_row *) bh_row_list;

// The processes to which a rule applies.
struct bh_suspects {
	bool are_alike;
	bh_row_list rows;
	struct bh_process_row *largest;   // never a crowd
	const struct bh_group_row *group; // that they are all in, or NULL
	uint64_t count;                   // of processes
	uint64_t added_count;             // of those, in crowds
	uint64_t bytes, most_bytes;       // of all, and of the largest
	bool is_exact;
};

// On the number of things that a node may have.
struct bh_limit {
	const char *what; // "processes"; NULL if there is none
	uint64_t most, used;
	uint64_t own;     // the subject's part of that
	const char *flag; // that raises it
};

struct bh_case {
	struct bh_verdict *verdict;
	struct bh_finding finding; // its facts; the cause is told in a copy
	struct bh_evidence evidence;
	char *who; // "table sessions", "300 ShopWeb.CartLive LiveViews"
	bool is_plural;
	struct bh_subject subject; // by which its growth is sampled
	struct bh_limit limit;
	enum bh_line line;       // of the ledger, where it lies
	uint64_t binary_bytes;   // of its bytes, which lie in the line of binaries instead
	uint64_t indirect_bytes; // beside them: room that heaps have only because of it

	struct bh_suspects suspects;
	bh_row_list examples;         // a few of those, the largest first
	const struct bh_clues *clues; // of the largest, or NULL
	struct bh_table_row *table;   // the largest, or NULL
	struct bh_entries sample;     // of a store that has no other
	bool is_usual;                // its size alone makes no suspect of it
	bool is_cut_back;             // now and then, by its library
	bool is_settled;              // its kind has said what to do if no cause fits
	char *what; // that the cause is about: the shape of a copy, the pattern of names; or NULL
};

void bh_case_destroy(struct bh_case *found);

// The same in two readings of one node.
static inline uint64_t bh_holder_id(const struct bh_case *found)
{
	return found->table ? found->table->ets.address : found->finding.pid;
}

// "keeps" or "keep", by `who`.
static inline const char *bh_verb(const struct bh_case *found, const char *one, const char *many)
{
	return found->is_plural ? many : one;
}
