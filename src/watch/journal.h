// What the recorder does on a trigger, and where it writes that down: the culprit is saved first,
// then the user's command runs, then the node is saved. Only one save runs at a time.
#pragma once

#include "watch/keeping/archivist.h"
#include "watch/plan.h"
#include "watch/saver.h"

struct bh_journal {
	const struct bh_watch_plan *plan;
	struct bh_ring ring;
	struct bh_saver saver;
	struct bh_archivist archivist;
	struct bh_watch_counts counts;
	struct bh_source *source; // the node that is being recorded
	uint64_t epoch_ns;        // Unix time less monotonic time

	// What is still to be done about the last trigger.
	struct bh_save_order process_order; // if it has a pid
	json_t *facts;                      // for the command, or NULL
	uint64_t trigger_ms;                // if the node is to be saved
	pid_t command;                      // that still runs
};

struct bh_error *bh_journal_init(struct bh_journal *journal, const struct bh_watch_plan *plan);
void bh_journal_deinit(struct bh_journal *journal);

struct bh_error *bh_journal_begin(struct bh_journal *journal, struct bh_source *source);
struct bh_error *bh_journal_sample(struct bh_journal *journal, struct bh_node *node,
				   const struct bh_sample *sample);
struct bh_error *bh_journal_event(struct bh_journal *journal, json_t *event); // takes it

// `address` is the culprit's, if that is a process.
struct bh_error *bh_journal_trigger(struct bh_journal *journal, const struct bh_alarm *alarm,
				    const struct bh_sample *sample,
				    const struct bh_trigger *trigger, bh_addr address);
// Collects what has ended and starts what is next. The node's save waits for `is_level`, a while.
struct bh_error *bh_journal_tend(struct bh_journal *journal, bool is_level, uint64_t rss_bytes);
bool bh_journal_is_busy(const struct bh_journal *journal);
// Starts no more saves, and gives one of a process a moment to finish.
struct bh_error *bh_journal_settle(struct bh_journal *journal, const char *reason);

static inline uint64_t bh_journal_time_ms(const struct bh_journal *journal, uint64_t time_ns)
{
	return (journal->epoch_ns + time_ns) / BH_MS;
}
