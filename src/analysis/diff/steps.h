// The steps of a diff, and what they share.
#pragma once

#include "analysis/diff/changes.h"
#include "analysis/findings/rules.h"

#define BH_MOST_OPENED 12 // groups, and tables, whose paths and shapes are compared

// The bytes of a process, each in one part.
enum bh_part {
	BH_PART_HEAP, // the capacity, less the messages in it
	BH_PART_OVERHEAD,
	BH_PART_BACKLOG, // with its binaries
	BH_PART_TIES,
	BH_PART_BINARIES,
	BH_PART_PINNED,
	BH_PART_DEAD,
	BH_PARTS_OF_SIZE,
	// These are evidence.
	BH_PART_DATA = BH_PARTS_OF_SIZE, // what is live of the heap; all of it, if that is unknown
	BH_PART_MESSAGE_COUNT,
	BH_PART_TIE_COUNT,
	BH_PARTS_OF_ALL,
};

typedef BH_VEC(struct bh_process_row *) bh_members;

// Like processes, on both sides. A part that one side does not know counts on neither.
struct bh_kin {
	struct bh_change change;
	bh_members members[BH_SIDES];
	uint64_t parts[BH_SIDES][BH_PARTS_OF_ALL];
	struct bh_leader {
		struct bh_process_row *row; // of the new side
		uint64_t growth;
	} leaders[BH_PARTS_OF_ALL];
	bool has_unread_data, has_unread_terms; // some member's live data; all that it holds
	bool is_crowd; // a finding of process_count has its memory, links and monitors included
};
typedef BH_VEC(struct bh_kin) bh_kins;

// The paths and shapes inside one group or table, ranked.
struct bh_insides {
	bh_changes paths, shapes;
};

struct bh_source *bh_side_source(const struct bh_diff *diff, enum bh_side side);
bool bh_has_one_dump(const struct bh_diff *diff);
bool bh_lists_all(const struct bh_diff *diff, enum bh_side side, enum bh_owner_kind kind);
void bh_set_threshold(struct bh_diff *diff, uint64_t bytes);
uint64_t bh_table_key(const struct bh_inventory *inventory, const struct bh_table_row *table);

enum bh_truth bh_is_same_run(const struct bh_diff *diff);
void bh_diff_ledger(struct bh_diff *diff);
void bh_match_processes(struct bh_diff *diff, bh_kins *kins); // and lists those that changed
void bh_diff_groups(struct bh_diff *diff, bh_kins *kins);     // releases them
void bh_diff_tables(struct bh_diff *diff);
void bh_diff_stores(struct bh_diff *diff);
void bh_diff_pastes(struct bh_diff *diff);

// These leave `insides` empty if the sides cannot be compared in such detail.
void bh_look_into_kin(struct bh_diff *diff, struct bh_kin *kin, const char *subject,
		      struct bh_insides *insides);
void bh_look_into_tables(struct bh_diff *diff, const struct bh_change *tables,
			 struct bh_insides *insides);                   // those of one name
void bh_keep_insides(struct bh_diff *diff, struct bh_insides *insides); // moves them to its lists

// Adds a finding that says "SUBJECT grew by ...", if the growth is enough for one; else NULL.
// `bytes` is the size now. The result lasts until the next.
typedef struct bh_finding *bh_adder(struct bh_diff *diff, const char *kind, const char *subject,
				    int64_t growth, uint64_t bytes);
bh_adder bh_add_growth;
bh_adder bh_add_swing; // for what comes and goes by itself: it needs the threshold, and is no
		       // problem
void bh_cite_counts(struct bh_finding *finding, const char *what, const uint64_t counts[BH_SIDES]);
void bh_cite_change(struct bh_finding *finding, const char *lead, const struct bh_change *change);
// The paths and shapes that make up the growth. Returns the path, or NULL.
const char *bh_cite_insides(struct bh_finding *finding, const struct bh_insides *insides);
void bh_cite_messages(struct bh_finding *finding, const struct bh_insides *insides);
