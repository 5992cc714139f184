#include "analysis/rounds/rounds.h"

#include "analysis/diagnosis/judge.h"
#include "analysis/rounds/telling.h"

#define DETAIL_ROWS 1000
#define DETAIL_DEPTH 16

typedef BH_VEC(const struct bh_track *) track_list;

// Subjects go by their atoms and pids, which mean the same only within one run.
static struct bh_error *check_source(const struct bh_rounds *rounds, const struct bh_source *source)
{
	const struct bh_source *first = rounds->first.source;
	if (!bh_source_has(source, BH_HAS_NODE | BH_HAS_STORED_TERMS | BH_HAS_ADDRESSES |
					   BH_HAS_EVERY_PROCESS))
		return bh_error_hint(
			bh_error_create(BH_FAILED, "%s does not have all of a node",
					bh_source_argument(source)),
			"Take each with `beamheap snap`, without --process or --redact.");
	if (first &&
	    (bh_source_facts(first)->os_pid != bh_source_facts(source)->os_pid ||
	     bh_source_node(first)->literals.start != bh_source_node(source)->literals.start))
		return bh_error_create(BH_FAILED, "%s and %s are not from one run of a node",
				       bh_source_argument(first), bh_source_argument(source));
	return NULL;
}

struct bh_error *bh_rounds_add(struct bh_rounds *rounds, struct bh_source *source)
{
	BH_TRY(check_source(rounds, source));
	struct bh_verdict *verdict = rounds->first.source ? &rounds->last : &rounds->first;
	if (verdict->source)
		bh_verdict_deinit(verdict);
	struct bh_view view = {.style = rounds->style, .limit = DETAIL_ROWS, .depth = DETAIL_DEPTH};
	BH_TRY(bh_verdict_init(verdict, source,
			       &(struct bh_verdict_plan){.reading = {.processes = {.view = view}},
							 .detail_share = 1}));
	bh_tracks_add(&rounds->tracks, &verdict->reading);
	return NULL;
}

// More processes have more data, and more tables more rows: the leak is the first of the two.
static bool explains(const struct bh_track *track, const struct bh_track *other)
{
	if (track == other || track->subject != other->subject)
		return false;
	switch (track->quantity) {
	case BH_OF_MEMBERS:
		return !other->pid && other->quantity <= BH_OF_ALIASES;
	case BH_OF_LIKE_TABLES:
		return other->quantity == BH_OF_ROWS || other->quantity == BH_OF_ROW_DATA;
	case BH_OF_ROWS:
		return other->quantity == BH_OF_ROW_DATA;
	case BH_OF_TERM_KEYS:
		return other->quantity == BH_OF_TERM_DATA;
	default:
		return false;
	}
}

static bool is_explained(const track_list *leaks, const struct bh_track *track)
{
	BH_EACH(leak, *leaks) {
		if (explains(*leak, track))
			return true;
	}
	return false;
}

// The rules for causes pass over what is below the threshold, and a test's leak is small.
static void open_cases(struct bh_rounds *rounds, const track_list *leaks)
{
	struct bh_verdict *last = &rounds->last;
	BH_EACH(leak, *leaks) {
		uint64_t bytes = (*leak)->levels[rounds->tracks.reading_count - 1].bytes;
		if (bh_may_borrow_cause(rounds, *leak))
			last->threshold_bytes = bh_min(last->threshold_bytes, bytes / 2 + 1);
	}
	bh_open_cases(last);
}

void bh_rounds_judge(struct bh_rounds *rounds)
{
	track_list leaks = {0};
	bh_tracks_set_apart(&rounds->tracks, rounds->call_count);
	BH_EACH(track, rounds->tracks.all) {
		if (bh_track_leaks(&rounds->tracks, track, rounds->call_count))
			BH_PUSH(leaks, track);
	}
	if (leaks.count)
		open_cases(rounds, &leaks);
	BH_EACH(leak, leaks) {
		if (!is_explained(&leaks, *leak))
			bh_tell_of_leak(rounds, *leak);
	}
	bh_findings_rank(&rounds->findings);
	free((void *)leaks.at);
}

void bh_rounds_deinit(struct bh_rounds *rounds)
{
	bh_findings_deinit(&rounds->findings);
	bh_verdict_deinit(&rounds->first);
	bh_verdict_deinit(&rounds->last);
	bh_tracks_deinit(&rounds->tracks);
}
