#include "watch/journal.h"

#include "base/clock.h"
#include "base/utf8.h"
#include "watch/events.h"
#include "watch/hook.h"

#include <sys/wait.h>

#define RING_SHARE 4          // of the quota
#define HISTORY_SHARE 16      // of the ring
#define LONGEST_WAIT_MS 10000 // of the node's save, for the culprit to stop growing
#define SETTLING_TIME (5 * BH_SECOND)
#define SETTLING_STEP (10 * BH_MS)

// Whoever asks for redaction is likely to pass the whole folder on.
static struct bh_error *check_for_data(const char *folder)
{
	bh_folder_files files = {0};
	struct bh_error *error = bh_folder_list(folder, &files);
	const struct bh_folder_file *file = error ? NULL : bh_folder_find_data(folder, &files);
	BH_AUTO_FREE char *path = file ? bh_folder_path(folder, file->kind, file->number) : NULL;
	free(files.at);
	if (!path)
		return error;
	return bh_error_hint(bh_error_create(BH_FAILED,
					     "%s is not redacted, so the folder would hold data",
					     path),
			     "Move the snapshots that were saved without --redact away, or give "
			     "another folder.");
}

struct bh_error *bh_journal_init(struct bh_journal *journal, const struct bh_watch_plan *plan)
{
	uint64_t ring_bytes = bh_min(plan->quota_bytes / RING_SHARE, BH_LARGEST_RING);
	uint64_t history_bytes = ring_bytes / HISTORY_SHARE;
	// There are two histories while one replaces the other.
	uint64_t snapshot_bytes = plan->quota_bytes - ring_bytes - 2 * history_bytes;
	*journal = (struct bh_journal){.plan = plan,
				       .archivist = {.ring = &journal->ring,
						     .most_bytes = history_bytes,
						     .enter_child = plan->enter_child},
				       .saver = {.ring = &journal->ring,
						 .quota_bytes = snapshot_bytes,
						 .options = plan->options,
						 .redacts = plan->redacts,
						 .enter_child = plan->enter_child}};
	// One reading of the clock keeps a recording in order, whatever is done to the clock later.
	journal->epoch_ns = bh_clock_ns(CLOCK_REALTIME) - bh_now_ns();
	BH_TRY(bh_ring_init(&journal->ring, plan->folder, ring_bytes));
	return plan->redacts ? check_for_data(plan->folder) : NULL;
}

void bh_journal_deinit(struct bh_journal *journal)
{
	bh_saver_deinit(&journal->saver);
	bh_archivist_deinit(&journal->archivist);
	bh_ring_flush(&journal->ring);
	bh_ring_deinit(&journal->ring);
	json_decref(journal->facts);
}

static uint64_t now_ms(const struct bh_journal *journal)
{
	return bh_journal_time_ms(journal, bh_now_ns());
}

// If a save has filled the disk, it gives way. True if the write is then worth another try.
static bool gives_way(struct bh_journal *journal, struct bh_error *error)
{
	if (!error || !journal->saver.child)
		return false;
	bh_saver_cancel(&journal->saver, "the disk is too full");
	bh_error_destroy(error);
	return true;
}

static struct bh_error *explain(struct bh_error *error)
{
	return error ? bh_error_hint(bh_error_wrap(error, "recording has stopped"),
				     "What was recorded is intact, and `beamheap why` reads it. If "
				     "the disk is full, free some room or lower --quota.")
		     : NULL;
}

struct bh_error *bh_journal_begin(struct bh_journal *journal, struct bh_source *source)
{
	json_auto_t *event = bh_start_event(now_ms(journal), source, journal->plan->folder);
	journal->source = source;
	BH_TRY(explain(bh_ring_begin(&journal->ring, event)));
	journal->plan->tell(journal->plan->context, event);
	return NULL;
}

struct bh_error *bh_journal_sample(struct bh_journal *journal, struct bh_node *node,
				   const struct bh_sample *sample)
{
	struct bh_error *error = bh_ring_add_sample(&journal->ring, node, sample);
	return explain(gives_way(journal, error) ? bh_ring_add_sample(&journal->ring, node, sample)
						 : error);
}

struct bh_error *bh_journal_event(struct bh_journal *journal, json_t *event)
{
	struct bh_error *error = bh_ring_add_event(&journal->ring, event);
	if (gives_way(journal, error))
		error = bh_ring_add_event(&journal->ring, event);
	journal->plan->tell(journal->plan->context, event);
	json_decref(event);
	return explain(error);
}

static json_t *make_facts(const struct bh_journal *journal, json_t *trigger)
{
	struct bh_node *node = bh_source_node(journal->source);
	json_t *facts = json_pack(
		"{s:o, s:I, s:o, s:n}", "folder", bh_json_text(bh_bytes_of(journal->plan->folder)),
		"os_pid", (json_int_t)bh_source_facts(journal->source)->os_pid, "node",
		bh_name_to_json(node, (struct bh_style){0}, node->name), "snapshot");
	json_object_update(facts, trigger);
	json_object_del(facts, "event");
	return facts;
}

static struct bh_error *note_command(struct bh_journal *journal, char *summary)
{
	return bh_journal_event(journal, bh_event_create("command", now_ms(journal), summary));
}

static struct bh_error *run_command(struct bh_journal *journal)
{
	json_auto_t *facts = journal->facts;
	journal->facts = NULL;
	if (!facts)
		return NULL;
	if (journal->command)
		return note_command(journal, bh_format("the command was not run: it is still "
						       "running from an earlier trigger"));
	struct bh_error *error = bh_hook_start(journal->plan->command, facts, &journal->command);
	char *summary = error ? bh_format("the command was not run: %s", error->message) : NULL;
	bh_error_destroy(error);
	return summary ? note_command(journal, summary) : NULL;
}

static struct bh_error *collect_command(struct bh_journal *journal)
{
	int status = 0;
	if (!journal->command || !waitpid(journal->command, &status, WNOHANG))
		return NULL;
	journal->command = 0;
	return note_command(journal,
			    bh_format("the command ended with %s %d",
				      WIFEXITED(status) ? "status" : "signal",
				      WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status)));
}

static struct bh_error *collect_save(struct bh_journal *journal)
{
	const struct bh_save_order *order = &journal->saver.order;
	const struct bh_save_result *result = bh_saver_collect(&journal->saver);
	if (!result)
		return NULL;
	journal->counts.saved_count += result->is_saved;
	journal->counts.unsaved_count += !result->is_saved;
	bool is_awaited = journal->facts && order->process.pid &&
			  order->time_ms >= (uint64_t)json_integer_value(
						    json_object_get(journal->facts, "time_ms"));
	BH_AUTO_FREE char *path =
		bh_folder_path(journal->plan->folder, order->kind, order->time_ms);
	if (is_awaited && result->is_saved)
		json_object_set_new(journal->facts, "snapshot", bh_json_text(bh_bytes_of(path)));
	BH_TRY(bh_journal_event(journal,
				bh_save_event(now_ms(journal), journal->source, order, result)));
	return is_awaited ? run_command(journal) : NULL;
}

struct bh_error *bh_journal_trigger(struct bh_journal *journal, const struct bh_alarm *alarm,
				    const struct bh_sample *sample,
				    const struct bh_trigger *trigger, bh_addr address)
{
	const struct bh_sampled_process *process = trigger->process;
	if (process)
		journal->process_order = (struct bh_save_order){
			.kind = BH_PROCESS_SNAPSHOT,
			.process = {.pid = process->pid, .name = process->name, .handle = address},
			.size_bytes = bh_own_bytes(process->heap_bytes, process->message_count) +
				      bh_known(process->binary_bytes),
			.since_ms = sample->time_ms};
	if (trigger->is_update)
		return NULL;
	if (process && journal->saver.order.kind == BH_NODE_SNAPSHOT)
		bh_saver_cancel(&journal->saver, "a new culprit came first");
	journal->counts.triggers[trigger->cause]++;
	journal->trigger_ms = sample->time_ms;
	json_t *event = bh_trigger_event(journal->source, alarm, sample, trigger);
	if (journal->plan->command) {
		json_decref(journal->facts);
		journal->facts = make_facts(journal, event);
	}
	BH_TRY(bh_journal_event(journal, event));
	return process ? NULL : run_command(journal);
}

struct bh_error *bh_journal_tend(struct bh_journal *journal, bool is_level, uint64_t rss_bytes)
{
	BH_TRY(collect_command(journal));
	BH_TRY(collect_save(journal));
	uint64_t now = now_ms(journal);
	struct bh_save_order order = journal->process_order;
	bh_archivist_tend(&journal->archivist, !bh_journal_is_busy(journal));
	if (journal->saver.is_busy)
		return NULL;
	if (order.process.pid) {
		journal->process_order.process.pid = BH_NONE;
	} else if (journal->trigger_ms &&
		   (is_level || now >= journal->trigger_ms + LONGEST_WAIT_MS)) {
		order = (struct bh_save_order){.kind = BH_NODE_SNAPSHOT,
					       .size_bytes = rss_bytes,
					       .since_ms = journal->trigger_ms};
		journal->trigger_ms = 0;
	} else {
		return NULL;
	}
	order.time_ms = now;
	bh_saver_start(&journal->saver, (pid_t)bh_source_facts(journal->source)->os_pid, order);
	return NULL;
}

bool bh_journal_is_busy(const struct bh_journal *journal)
{
	return journal->saver.is_busy || journal->process_order.process.pid || journal->trigger_ms;
}

struct bh_error *bh_journal_settle(struct bh_journal *journal, const char *reason)
{
	uint64_t deadline_ns = bh_now_ns() + (journal->saver.order.process.pid ? SETTLING_TIME : 0);
	journal->process_order.process.pid = BH_NONE;
	journal->trigger_ms = 0;
	BH_TRY(collect_command(journal));
	while (journal->saver.is_busy) {
		if (bh_now_ns() >= deadline_ns)
			bh_saver_cancel(&journal->saver, reason);
		else
			bh_sleep(SETTLING_STEP);
		BH_TRY(collect_save(journal));
	}
	return run_command(journal);
}
