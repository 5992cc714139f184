// What the rules for the kinds of finding share.
#pragma once

#include "analysis/diagnosis/verdict.h"
#include "analysis/node/owners.h"
#include "analysis/node/phrases.h"

#define BH_VERY_MANY 1000 // like processes

void bh_find_unlisted_heaps(struct bh_verdict *verdict); // ownerless ones, in a crash dump

enum bh_ownerless_cause {
	BH_ZOMBIES,
	BH_DELAYED_FREE,
	BH_COPY_IN_PROGRESS,
	BH_NIF_ENVIRONMENTS,
	BH_NO_CLUE,
};
const char *bh_ownerless_remedy(enum bh_ownerless_cause cause);
const char *bh_mailbox_remedy(const struct bh_process_row *row);
const char *bh_heap_remedy(const struct bh_detail *detail, bool is_stack);

bool bh_are_generated(const struct bh_atom_row *atoms); // most of the newest share a pattern
bool bh_is_near(uint64_t use, uint64_t limit);
bool bh_is_much(const struct bh_verdict *verdict, uint64_t bytes); // of the node's size
// Sets the command. `operand` may be NULL.
void bh_point_to(struct bh_verdict *verdict, struct bh_finding *finding, const char *command,
		 const char *operand);
void bh_point_to_binaries(struct bh_verdict *verdict, struct bh_finding *finding);
void bh_point_to_trace(struct bh_verdict *verdict, struct bh_finding *finding);
void bh_name_table(struct bh_verdict *verdict, struct bh_finding *finding,
		   const struct bh_table_row *table);
void bh_cite_sharing(struct bh_verdict *verdict, struct bh_finding *finding,
		     const struct bh_binary_sum *binaries); // which may be NULL
void bh_cite_libraries(struct bh_verdict *verdict, struct bh_finding *finding);
// Whether something of `bytes` grew by enough, and at a rate that passes the threshold in an hour.
bool bh_grows_fast(uint64_t growth, uint64_t bytes, uint64_t elapsed_ns, uint64_t threshold_bytes);
void bh_cite_rate(struct bh_finding *finding, uint64_t growth, uint64_t elapsed_ns);
// With a baseline, says how the subject changed, and makes the finding a problem if it grew.
// Returns whether it did.
bool bh_cite_growth(struct bh_verdict *verdict, struct bh_finding *finding, uint64_t subject);

// The processes to which a rule applies.
struct bh_suspects {
	bool are_alike;
	BH_VEC(struct bh_process_row *) rows;
	struct bh_process_row *largest; // never a crowd
	uint64_t count;                 // of processes
	uint64_t added_count;           // of those, in crowds
	uint64_t bytes;
	bool is_exact;
};

// The bytes that a rule lays to one process or to a crowd, or 0.
typedef uint64_t bh_weigh(const struct bh_verdict *verdict, const struct bh_group_row *group,
			  const struct bh_process_row *row);
typedef void bh_report(struct bh_verdict *verdict, const struct bh_suspects *suspects);
struct bh_judge {
	bh_weigh *weigh;
	bh_report *report;
	enum bh_measure measure; // by which growth is judged
	bool with_leftovers;     // the groups that are too small alone are judged together
};
// Reports each group whose members weigh enough together, and claims those bytes.
void bh_judge_groups(struct bh_verdict *verdict, const struct bh_judge *judge);

// In a running node these take half a second. Elsewhere they go by what the process was doing.
bool bh_stays_idle(struct bh_verdict *verdict, const struct bh_process_row *row);
bool bh_keeps_dead_binaries(struct bh_verdict *verdict, const struct bh_process_row *row,
			    bool is_idle);

static inline bool bh_is_idle(const struct bh_process_row *row)
{
	return row->vitals.status == BH_WAITING || row->vitals.status == BH_SUSPENDED ||
	       row->vitals.status == BH_HIBERNATING;
}

// Adds a finding whose summary begins with who the suspects are. The result lasts until the next.
struct bh_finding *bh_add_finding(struct bh_verdict *verdict, const struct bh_suspects *suspects,
				  const struct bh_finding_kind *kind, bool is_problem,
				  const char *predicate);
// Sets the command to `beamheap proc`, at `path` if that is not NULL.
void bh_point_at(struct bh_verdict *verdict, struct bh_finding *finding, const char *path);
// Adds "the largest is ...", if there are several.
void bh_cite_largest(struct bh_verdict *verdict, struct bh_finding *finding,
		     const struct bh_suspects *suspects);
void bh_cite_activity(struct bh_verdict *verdict, struct bh_finding *finding,
		      const struct bh_process_row *row);

// Reads the process again if need be. NULL if it has ended or has no terms.
const struct bh_detail *bh_detail_of(struct bh_verdict *verdict, struct bh_process_row *row);
// Visits the process again; it is not an error if it has ended.
void bh_revisit(struct bh_verdict *verdict, const struct bh_process_row *row, bh_visit *visit,
		void *context);
