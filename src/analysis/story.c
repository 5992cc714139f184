#include "analysis/story.h"

#include "analysis/findings/judge.h"
#include "analysis/findings/rules.h"

#include <stdio.h>

#define NAMED_RUNS 3
#define DAY_MS (24 * 3600 * 1000)
#define NATIVE_ALLOCATOR "driver_alloc" // serves enif_alloc too
#define TABLE_ALLOCATOR "ets_alloc"
#define MOST_OPENED 8 // snapshots of processes
#define LEAST_DETAIL (64 * BH_KIB)
#define MENTIONED_SHARE 16 // of the rise
#define CROWD_SHARE 4      // of the rise, for many processes to be blamed together

static struct bh_node *node_of(struct bh_story *story)
{
	return &story->recording->names.node;
}

static uint64_t span_ns(uint64_t from_ms, uint64_t to_ms)
{
	return bh_less(to_ms, from_ms) * BH_MS;
}

static uint64_t rise_bytes(const struct bh_episode *episode)
{
	return episode->peak ? bh_less(episode->peak->rss_bytes, episode->onset->rss_bytes) : 0;
}

struct bh_figure bh_story_instant(const struct bh_story *story, uint64_t time_ms)
{
	const struct bh_run *run = story->episode.run;
	return bh_show_instant(time_ms, run->samples.at[0].time_ms / DAY_MS !=
						BH_LAST(run->samples).time_ms / DAY_MS);
}

// From the samples.

static void say_change(bh_text *out, const char *what, struct bh_figure from, bool is_exact,
		       struct bh_figure to)
{
	bh_text_printf(out, " %s from %s%s to %s", what, is_exact ? "" : "at most ", from.text,
		       to.text);
}

static struct bh_finding *add_growth(struct bh_story *story, const char *kind, uint64_t bytes,
				     uint64_t time_ms, bh_text *summary, const char *remedy)
{
	uint64_t ns = span_ns(story->episode.onset->time_ms, time_ms);
	bh_text_printf(summary, " in %s", bh_show_span(ns).text);
	struct bh_finding *finding =
		bh_findings_add(&story->findings, kind, true, bytes, bh_text_take(summary));
	finding->growth_bytes_per_second =
		ns ? (uint64_t)((double)bytes * BH_SECOND / (double)ns) : BH_UNKNOWN;
	finding->remedy = bh_format("%s", remedy);
	bh_text command = {0};
	bh_text_add(&command, "beamheap report");
	bh_say_word(&command, story->recording->folder);
	bh_text_add(&command, " -o report.html");
	finding->command = bh_text_take(&command);
	return finding;
}

static void cite_frame(struct bh_story *story, struct bh_finding *finding,
		       const struct bh_grower *grower)
{
	bh_text line = {0};
	bh_text_add(&line, "while it grew it was in ");
	bh_say_site(&line, node_of(story), story->style, grower->frame);
	bh_text_printf(&line, ", in %s of %s sampled %s", bh_show_count(grower->frame_count).text,
		       bh_show_count(grower->stack_count).text,
		       bh_plural(grower->stack_count, "stack", "stacks"));
	BH_PUSH(finding->evidence, bh_text_take(&line));
	finding->frame = grower->frame;
}

static void add_process(struct bh_story *story, const struct bh_grower *grower)
{
	const struct bh_sampled_process *process = grower->process;
	uint64_t messages = bh_less(bh_known(process->message_count), grower->first_count);
	// Messages that are kept on the heap make that grow too, by several times what they count.
	bool is_backlog = bh_own_bytes(0, messages) * MENTIONED_SHARE >= grower->bytes;
	bh_text summary = {0};
	bh_say_sampled(&summary, node_of(story), story->style, process);
	if (is_backlog)
		say_change(&summary, "fell behind,", bh_show_count(grower->first_count),
			   grower->was_listed || !grower->first_count,
			   bh_show_count(process->message_count));
	else if (grower->binary_bytes * 2 > grower->bytes)
		bh_text_printf(&summary, " came to refer to %s of binaries",
			       bh_show_size(process->binary_bytes).text);
	else
		say_change(&summary, "grew", bh_show_size(grower->first_bytes), grower->was_listed,
			   bh_show_size(process->heap_bytes));
	bh_text_add(&summary, is_backlog                                 ? " messages"
			      : grower->binary_bytes * 2 > grower->bytes ? ""
									 : " of heap");
	struct bh_finding *finding = add_growth(
		story, is_backlog ? "mailbox" : "process_heap", grower->bytes, grower->time_ms,
		&summary,
		is_backlog ? "Messages came faster than it took them. Make the senders wait (call "
			     "instead of cast), or drop work."
			   : "Bound what it accumulates, or work through the input in pieces; "
			     "max_heap_size stops a runaway.");
	finding->pid = process->pid;
	finding->process_count = 1;
	finding->certainty = is_backlog || grower->binary_bytes ? "inferred" : "measured";
	if (grower->frame)
		cite_frame(story, finding, grower);
	if (grower->like_count)
		BH_PUSH(finding->evidence, bh_format("%s more like it grew too",
						     bh_show_count(grower->like_count).text));
}

static void add_table(struct bh_story *story, const struct bh_grower *grower)
{
	const struct bh_sampled_table *table = grower->table;
	struct bh_bytes name = bh_plain_atom(node_of(story), story->style, table->name);
	bh_text summary = {0};
	bh_text_add(&summary, "table ");
	bh_put_atom(&summary, node_of(story), story->style, table->name);
	say_change(&summary, "grew", bh_show_size(grower->first_bytes), grower->was_listed,
		   bh_show_size(table->memory_bytes));
	bh_text_printf(&summary, " (%s rows)", bh_show_count(table->row_count).text);
	struct bh_finding *finding =
		add_growth(story, "ets_table", grower->bytes, grower->time_ms, &summary,
			   "Expire its rows, or bound their number.");
	finding->table = bh_format("%.*s", (int)name.size, name.at);
	finding->pid = table->owner;
}

static uint64_t carrier_bytes(const struct bh_sample *sample)
{
	uint64_t bytes = 0;
	BH_EACH(allocator, sample->allocators)
		bytes += bh_known(allocator->carrier_bytes);
	return bytes;
}

// Freed carriers stay resident for a while, so any sample in which there were more counts.
static bool has_grown_natively(const struct bh_episode *episode)
{
	uint64_t most = 0;
	for (const struct bh_sample *sample = episode->before; sample <= episode->after; sample++)
		most = bh_max(most, carrier_bytes(sample));
	return episode->before->allocators.count &&
	       (most - carrier_bytes(episode->before)) * MENTIONED_SHARE <
		       bh_less(episode->after->rss_bytes, episode->before->rss_bytes);
}

// What native code has taken from the VM. Its mallocs would add to that.
static uint64_t native_block_growth(const struct bh_episode *episode)
{
	return bh_less(bh_known(bh_sample_blocks(episode->after, NATIVE_ALLOCATOR)),
		       bh_sample_blocks(episode->before, NATIVE_ALLOCATOR));
}

static void add_native(struct bh_story *story)
{
	const struct bh_episode *episode = &story->episode;
	uint64_t rise = rise_bytes(episode);
	uint64_t blocks = native_block_growth(episode);
	bool is_measured = blocks * CROWD_SHARE >= rise;
	if (!is_measured && (episode->growers.count || !has_grown_natively(episode)))
		return;
	uint64_t bytes = is_measured ? blocks : rise;
	bh_text summary = {0};
	bh_text_printf(&summary, "%s %s",
		       is_measured ? "what NIFs and drivers have taken from the VM grew by"
				   : "memory outside the VM's allocators grew by about",
		       bh_show_size(bytes).text);
	add_growth(story, "native", bytes, (is_measured ? episode->after : episode->peak)->time_ms,
		   &summary,
		   "A NIF or a driver is the likely cause. `beamheap trace --leaks` on the running "
		   "node finds the line.")
		->certainty = is_measured ? "measured" : "inferred";
}

static void add_rest(struct bh_story *story)
{
	const struct bh_sample *before = story->episode.before;
	const struct bh_sample *after = story->episode.after;
	uint64_t rise = rise_bytes(&story->episode);
	uint64_t heaps = bh_less(bh_known(after->heap_bytes), before->heap_bytes);
	BH_EACH(grower, story->episode.growers)
		heaps = bh_less(heaps, grower->process ? grower->bytes : 0);
	bh_text summary = {0};
	if (rise < BH_NOTABLE_RISE)
		return;
	if (after->process_count >= before->process_count + BH_VERY_MANY &&
	    heaps * CROWD_SHARE >= rise) {
		bh_text_add(&summary, "the number of processes");
		say_change(&summary, "grew", bh_show_count(before->process_count), true,
			   bh_show_count(after->process_count));
		add_growth(story, "process_count", heaps, after->time_ms, &summary,
			   "Limit how many are started at once, and check that they end.")
			->process_count = after->process_count;
	}
	add_native(story);
}

static void say_allocators(struct bh_story *story)
{
	const struct bh_episode *episode = &story->episode;
	bh_text line = {0};
	size_t count = 0;
	BH_EACH(allocator, episode->after->allocators) {
		uint64_t first = bh_sample_blocks(episode->before, allocator->name);
		uint64_t bytes = bh_less(bh_known(allocator->block_bytes), first);
		if (bytes < bh_max(BH_MIB, rise_bytes(episode) / MENTIONED_SHARE))
			continue;
		bh_text_add(&line, count++ ? "," : "What the VM had in use grew in");
		say_change(&line, allocator->name, bh_show_size(first), true,
			   bh_show_size(allocator->block_bytes));
	}
	if (count) {
		BH_PUSH(line, '.');
		BH_PUSH(story->lines, bh_text_take(&line));
	}
}

static void say_rise(struct bh_story *story)
{
	const struct bh_episode *episode = &story->episode;
	uint64_t low = UINT64_MAX;
	uint64_t high = 0;
	BH_EACH(sample, episode->run->samples) {
		low = bh_min(low, sample->rss_bytes);
		high = bh_max(high, sample->rss_bytes);
	}
	if (rise_bytes(episode) < BH_NOTABLE_RISE) {
		BH_PUSH(story->lines, bh_format("Resident memory did not rise to speak of: it was "
						"between %s and %s.",
						bh_show_size(low).text, bh_show_size(high).text));
		return;
	}
	bool is_first = episode->onset == episode->run->samples.at;
	BH_PUSH(story->lines,
		bh_format("Growth %s %s: resident memory rose from %s to %s in %s.",
			  is_first ? "was under way when the samples begin, at" : "began at",
			  bh_story_instant(story, episode->onset->time_ms).text,
			  bh_show_size(episode->onset->rss_bytes).text,
			  bh_show_size(episode->peak->rss_bytes).text,
			  bh_show_span(span_ns(episode->onset->time_ms, episode->peak->time_ms))
				  .text));
	if (episode->after)
		say_allocators(story);
}

static void say_other_runs(struct bh_story *story)
{
	const struct bh_recording *recording = story->recording;
	for (size_t i = bh_less(recording->runs.count, NAMED_RUNS); i < recording->runs.count;
	     i++) {
		const struct bh_run *run = &recording->runs.at[i];
		const struct bh_event *death = bh_run_death(run);
		const struct bh_sample *last = &BH_LAST(run->samples);
		BH_AUTO_FREE char *alive =
			bh_format("%s resident", bh_show_size(last->rss_bytes).text);
		if (run != story->episode.run)
			BH_PUSH(story->lines, bh_format("Run %zu (pid %d) was last seen at %s: %s.",
							i + 1, (int)run->os_pid,
							bh_show_instant(last->time_ms, true).text,
							death ? death->summary : alive));
	}
}

static void say_earlier_triggers(struct bh_story *story)
{
	const struct bh_event *last = NULL;
	uint64_t count = 0;
	BH_EACH(event, story->episode.run->events) {
		if (event->time_ms < story->episode.since_ms && !strcmp(event->kind, "trigger")) {
			last = event;
			count++;
		}
	}
	if (last)
		BH_PUSH(story->lines,
			bh_format("%s %s fired before this rise, the last at %s. Any snapshot from "
				  "then is a source of its own.",
				  bh_show_count(count).text,
				  bh_plural(count, "trigger", "triggers"),
				  bh_story_instant(story, last->time_ms).text));
}

static int compare_events(const void *a, const void *b)
{
	return bh_order(((const struct bh_event *)a)->time_ms,
			((const struct bh_event *)b)->time_ms);
}

static void tell(struct bh_story *story)
{
	const struct bh_episode *episode = &story->episode;
	say_rise(story);
	BH_EACH(grower, episode->growers)
		(grower->process ? add_process : add_table)(story, grower);
	if (episode->after)
		add_rest(story);
	BH_EACH(event, episode->run->events) {
		if (event->time_ms >= episode->since_ms)
			BH_PUSH(story->events, *event);
	}
	BH_SORT(story->events, compare_events);
	say_earlier_triggers(story);
	say_other_runs(story);
	bool has_end = false;
	BH_EACH(event, story->events)
		has_end |= !strcmp(event->kind, "end") &&
			   event->time_ms >= BH_LAST(episode->run->samples).time_ms;
	if (!has_end)
		BH_PUSH(story->lines,
			bh_format("The recording has no end: the recorder still runs, or "
				  "was killed or ran out of disk."));
}

// From the snapshots.

static bh_term translate_pid(struct bh_source *snapshot, bh_term pid)
{
	return pid ? bh_names_pid(bh_show_pid(snapshot->node, pid).text) : BH_NONE;
}

static bool is_about_the_same(const struct bh_finding *one, const struct bh_finding *other)
{
	if (one->table || other->table)
		return one->table && other->table && !strcmp(one->table, other->table);
	if (!strcmp(one->kind, "process_count") || !strcmp(one->kind, "native"))
		return !strcmp(one->kind, other->kind);
	return one->pid && one->pid == other->pid;
}

static void swap_texts(char **one, char **other)
{
	char *text = *one;
	*one = *other;
	*other = text;
}

// The recorded growth stays the headline. Where the process happened to be when it was saved says
// less than where it usually was, but a frame that holds the data says more.
static void merge(struct bh_finding *recorded, struct bh_finding *saved, struct bh_figure time)
{
	BH_PUSH(recorded->evidence, bh_format("when saved, at %s: %s", time.text, saved->summary));
	BH_EACH(line, saved->evidence)
		BH_PUSH(recorded->evidence, bh_format("%s", *line));
	recorded->kind = saved->kind;
	// The samples count messages, and cannot weigh those that are off the heap.
	if (!strcmp(saved->kind, "mailbox"))
		recorded->bytes = bh_max(recorded->bytes, saved->bytes);
	if (saved->frame &&
	    (!recorded->frame || (saved->path && !bh_starts_with(saved->path, "arguments"))))
		recorded->frame = saved->frame;
	recorded->pid = recorded->pid ? recorded->pid : saved->pid;
	swap_texts(&recorded->path, &saved->path);
	swap_texts(&recorded->remedy, &saved->remedy);
	swap_texts(&recorded->command, &saved->command);
}

// The samples miss a table that grows by its binaries. It did grow if it is now far larger than all
// tables and binaries were.
static void judge_table(const struct bh_episode *episode, struct bh_finding *saved)
{
	if (!episode->before || strcmp(saved->kind, "ets_table") != 0)
		return;
	uint64_t tables = bh_sample_blocks(episode->before, TABLE_ALLOCATOR);
	uint64_t binaries = bh_sample_blocks(episode->before, BH_BINARY_ALLOCATOR);
	if (tables == BH_UNKNOWN || binaries == BH_UNKNOWN ||
	    saved->bytes < tables + binaries + bh_max(BH_MIB, rise_bytes(episode) / CROWD_SHARE))
		return;
	saved->severity = "problem";
	BH_PUSH(saved->evidence,
		bh_format("it grew: before the rise, all tables and binaries together took %s",
			  bh_show_size(tables + binaries).text));
}

struct reading {
	struct bh_story *story;
	const struct bh_options *options;
	size_t recorded_count; // of the findings, the first
	struct bh_map merged;  // 1 + the index of those that a snapshot has explained
	struct bh_map pids;    // that a snapshot of their own has told of
};

static void take_finding(struct reading *reading, struct bh_source *snapshot,
			 struct bh_finding *saved, uint64_t time_ms)
{
	struct bh_story *story = reading->story;
	struct bh_figure time = bh_story_instant(story, time_ms);
	json_auto_t *frame = bh_site_to_json(snapshot->node, story->style, saved->frame);
	saved->frame = bh_names_site(&story->recording->names, frame);
	saved->pid = translate_pid(snapshot, saved->pid);
	if (!saved->table && saved->process_count == 1 && bh_map_get(&reading->pids, saved->pid))
		return;
	for (size_t i = 0; i < reading->recorded_count; i++) {
		if (is_about_the_same(&story->findings.at[i], saved) &&
		    !(*bh_map_at(&reading->merged, i))++) {
			merge(&story->findings.at[i], saved, time);
			return;
		}
	}
	BH_PUSH(saved->evidence, bh_format("as saved at %s", time.text));
	judge_table(&story->episode, saved);
	BH_PUSH(story->findings, *saved);
	*saved = (struct bh_finding){0};
}

// A culprit is saved early, when it may be too small for a verdict to mention.
static void look_closer(struct bh_verdict *verdict)
{
	verdict->threshold_bytes = LEAST_DETAIL;
	bh_find_mailboxes(verdict);
	bh_find_process_heaps(verdict);
	bh_findings_rank(&verdict->findings);
}

static struct bh_error *read_snapshot(struct reading *reading, struct bh_source *snapshot,
				      uint64_t time_ms)
{
	struct bh_story *story = reading->story;
	struct bh_listing only = {0};
	if (!snapshot->node)
		return bh_error_create(BH_FAILED, "%s is not a snapshot", snapshot->argument);
	if (snapshot->facts.is_one_process)
		BH_TRY(bh_source_find(snapshot, NULL, &only));
	bh_term pid = translate_pid(snapshot, only.pid);
	if (pid && bh_map_get(&reading->pids, pid))
		return NULL;
	struct bh_verdict verdict = {0};
	struct bh_error *error = bh_judge_source(&verdict, snapshot, story->style, NULL);
	if (!error && pid && !verdict.findings.count)
		look_closer(&verdict);
	const struct bh_process_row *row = verdict.inventory.census.rows.at;
	// An earlier snapshot may have what this one lacks.
	if (!error && (!pid || (row && bh_has_terms(&row->vitals)))) {
		BH_EACH(finding, verdict.findings)
			take_finding(reading, snapshot, finding, time_ms);
		*bh_map_at(&reading->pids, pid) = pid != BH_NONE;
		BH_PUSH(story->snapshots, bh_format("%s", snapshot->argument));
	}
	bh_verdict_deinit(&verdict);
	return error;
}

static void open_snapshot(struct reading *reading, const struct bh_folder_file *file)
{
	struct bh_source *ours = &reading->story->source;
	BH_AUTO_FREE char *path =
		bh_folder_path(reading->story->recording->folder, file->kind, file->number);
	struct bh_source *snapshot = NULL;
	struct bh_error *error = bh_source_open(path, reading->options, &snapshot);
	if (!error)
		error = read_snapshot(reading, snapshot, file->number);
	if (error) {
		bh_source_warn(ours, bh_format("a snapshot is left out: %s", error->message));
	} else {
		ours->facts.pause_ns = bh_max(ours->facts.pause_ns, snapshot->facts.pause_ns);
		ours->facts.paused_total_ns += snapshot->facts.paused_total_ns;
		ours->facts.parked_ns = bh_max(ours->facts.parked_ns, snapshot->facts.parked_ns);
		snapshot->facts.parked_ns = 0; // to be warned of once
		bh_source_conclude(snapshot);
		BH_EACH(warning, snapshot->warnings)
			bh_source_warn(ours, bh_format("%s: %s", path, *warning));
	}
	ours->has_losses |= error || !bh_source_is_complete(snapshot);
	bh_error_destroy(error);
	bh_source_destroy(snapshot);
}

// The newest of each culprit, and then the newest of the node for all else.
static void read_snapshots(struct bh_story *story, const struct bh_options *options)
{
	const struct bh_recording *recording = story->recording;
	const struct bh_run *run = story->episode.run;
	uint64_t end_ms =
		run < &BH_LAST(recording->runs) ? run[1].samples.at[0].time_ms : UINT64_MAX;
	struct reading reading = {story, options, story->findings.count};
	for (enum bh_file_kind kind = BH_PROCESS_SNAPSHOT; kind <= BH_NODE_SNAPSHOT; kind++) {
		size_t left = kind == BH_NODE_SNAPSHOT ? 1 : MOST_OPENED;
		for (size_t i = recording->snapshots.count; left && i--;) {
			const struct bh_folder_file *file = &recording->snapshots.at[i];
			if (file->kind == kind && file->number < end_ms &&
			    file->number >= story->episode.since_ms) {
				open_snapshot(&reading, file);
				left--;
			}
		}
	}
	for (size_t i = 0; i < reading.recorded_count; i++) {
		if (!bh_map_get(&reading.merged, i))
			BH_PUSH(story->findings.at[i].evidence,
				bh_format("what it held is unknown: no snapshot has it"));
	}
	bh_map_deinit(&reading.merged);
	bh_map_deinit(&reading.pids);
}

static void describe(struct bh_story *story)
{
	const struct bh_run *run = story->episode.run;
	const struct bh_sample *sample =
		story->episode.peak ? story->episode.peak : &BH_LAST(run->samples);
	struct bh_source *source = &story->source;
	source->node = node_of(story);
	source->node->name = run->name;
	source->node->release = (unsigned)bh_known(run->otp_release);
	source->facts = (struct bh_facts){.os_pid = run->os_pid,
					  .rss_bytes = sample->rss_bytes,
					  .taken_at = sample->time_ms / 1000,
					  .is_elixir = run->is_elixir};
	const bh_folder_files *snapshots = &story->recording->snapshots;
	source->facts.is_redacted =
		snapshots->count && !bh_folder_find_data(story->recording->folder, snapshots);
	snprintf(source->facts.erts, sizeof(source->facts.erts), "%s", run->erts);
	BH_EACH(warning, story->recording->warnings)
		bh_source_warn(source, bh_format("%s", *warning));
	source->has_losses = story->recording->warnings.count;
}

struct bh_error *bh_story_init(struct bh_story *story, const char *folder,
			       const struct bh_options *options, struct bh_style style,
			       bool follows_node)
{
	*story = (struct bh_story){.source = {.kind = "recording",
					      .argument = bh_format("%s", folder),
					      .lock = PTHREAD_MUTEX_INITIALIZER},
				   .style = style};
	struct bh_error *error = bh_recording_read(folder, &story->recording);
	if (error)
		return bh_error_wrap(error, "%s", folder);
	bh_episode_init(&story->episode, story->recording);
	if (follows_node)
		story->style.is_elixir = story->episode.run->is_elixir;
	describe(story);
	tell(story);
	if (story->episode.onset)
		read_snapshots(story, options);
	story->problem_count = bh_findings_rank(&story->findings);
	return NULL;
}

void bh_story_deinit(struct bh_story *story)
{
	bh_findings_deinit(&story->findings);
	bh_strings_deinit(&story->lines);
	bh_strings_deinit(&story->snapshots);
	bh_strings_deinit(&story->source.warnings);
	free(story->source.argument);
	free(story->events.at);
	bh_episode_deinit(&story->episode);
	bh_recording_destroy(story->recording);
}
