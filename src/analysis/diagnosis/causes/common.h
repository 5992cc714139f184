// What the causes share.
#pragma once

#include "analysis/diagnosis/causes.h"
#include "analysis/diagnosis/citing.h"

// For evidence that only a rise can turn into proof.
static inline enum bh_fit bh_by_growth(const struct bh_evidence *evidence)
{
	if (bh_rises(evidence))
		return bh_is_young(evidence) && !bh_is_most(evidence) ? BH_FITS : BH_PROVES;
	if (evidence->is_near_limit)
		return BH_PROVES;
	return bh_is_large(evidence) && !bh_is_bounded(evidence) ? BH_FITS : BH_NO_FIT;
}

static inline enum bh_fit bh_if_large(const struct bh_evidence *evidence)
{
	return bh_is_large(evidence) && !bh_is_bounded(evidence) ? BH_FITS : BH_EXPLAINS;
}

// A queue is a problem unless it is seen to drain.
static inline enum bh_fit bh_by_backlog(const struct bh_evidence *evidence)
{
	const struct bh_look *look = &evidence->look;
	if (bh_passes(evidence))
		return BH_EXPLAINS;
	return !bh_rises(evidence) && look->last_messages * 10 < look->most_messages * 9
		       ? bh_if_large(evidence)
		       : BH_PROVES;
}

// The finding is of what processes hold themselves.
static inline bool bh_is_of_heaps(const struct bh_evidence *evidence)
{
	return evidence->kind == &bh_process_heap_kind ||
	       evidence->kind == &bh_process_count_kind || evidence->kind == &bh_duplicates_kind;
}

void bh_headline(struct bh_case *found, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
// "rows", or "entries in the map at state.users"
char *bh_entry_words(const struct bh_case *found);
char *bh_frame_words(const struct bh_case *found); // " in Mod.fun/1 (file:3)" or "", by its frame
// "element 2 of the key", or "the key" for an empty place
char *bh_place_words(const char *place, const char *whole);
