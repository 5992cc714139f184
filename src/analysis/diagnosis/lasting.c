// One instant cannot tell an idle process from a busy one between two jobs. In a running node, a
// process that looks wasteful is looked at again a moment later.
#include "analysis/diagnosis/rules.h"
#include "base/clock.h"

#define WAIT (500 * BH_MS)
#define MOST_WAITS 4
#define LOOKS 5 // at binaries: one that is made again can have the same address and first bytes
#define IDLE_REDUCTIONS 5000 // in that time: a few timeouts and small requests

struct look {
	uint64_t reductions;
	bool is_seen;
	struct bh_map dead; // a binary's address and stamp, to the looks at which it was dead
	uint64_t number, lasting_bytes;
};

static bool may_look(struct bh_verdict *verdict)
{
	return bh_source_has(verdict->source, BH_HAS_PRESENT) &&
	       !bh_source_options(verdict->source)->freeze && verdict->wait_count++ < MOST_WAITS;
}

static struct bh_error *note_work(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	*(struct look *)context =
		(struct look){.reductions = process->vitals.reductions, .is_seen = true};
	return NULL;
}

bool bh_stays_idle(struct bh_verdict *verdict, const struct bh_process_row *row)
{
	struct bh_source *source = verdict->source;
	struct look look = {0};
	if (!may_look(verdict))
		return true;
	bh_sleep(bh_less(verdict->reading.taken_ns + WAIT, bh_now_ns()));
	bh_error_destroy(bh_source_peek(source, bh_listing_of(&row->vitals), note_work, &look));
	uint64_t waits = (bh_now_ns() - verdict->reading.taken_ns) / WAIT;
	return look.is_seen && look.reductions - row->vitals.reductions <= IDLE_REDUCTIONS * waits;
}

static struct bh_error *note_dead(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	struct look *look = context;
	struct bh_marks marks;
	bh_marks_init(&marks, process);
	for (size_t i = 0; i < process->binaries.count; i++) {
		const struct bh_binary *binary = &process->binaries.at[i];
		if (!marks.live_handles[i] &&
		    (*bh_map_at(&look->dead, bh_mix(binary->address, binary->stamp)))++ ==
			    look->number)
			look->lasting_bytes += binary->size_bytes;
	}
	bh_marks_deinit(&marks);
	return NULL;
}

bool bh_keeps_dead_binaries(struct bh_verdict *verdict, const struct bh_process_row *row,
			    bool is_idle)
{
	struct look look = {0};
	if (!may_look(verdict))
		return is_idle;
	for (look.number = 0; look.number < LOOKS; look.number++) {
		bh_sleep(look.number ? WAIT / (LOOKS - 1) : 0);
		look.lasting_bytes = 0;
		bh_revisit(verdict, row, note_dead, &look);
	}
	bh_map_deinit(&look.dead);
	return look.lasting_bytes * 2 > row->binaries->dead_bytes;
}
