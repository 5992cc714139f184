#include "watch/summary/snapshots.h"

#include "analysis/diagnosis/explain.h"
#include "analysis/diagnosis/judge.h"
#include "analysis/diagnosis/rules.h"
#include "source/open.h"

#define TABLE_ALLOCATOR "ets_alloc"
#define MOST_OPENED 8 // snapshots of processes
#define LEAST_DETAIL (64 * BH_KIB)

static bh_term translate_pid(struct bh_source *snapshot, bh_term pid)
{
	return pid ? bh_names_pid(bh_show_pid(bh_source_node(snapshot), pid).text) : BH_NONE;
}

static bool is_about_the_same(const struct bh_finding *one, const struct bh_finding *other)
{
	if (one->table || other->table)
		return one->table && other->table && !strcmp(one->table, other->table);
	if (one->kind == &bh_process_count_kind || one->kind == &bh_native_kind || !one->pid)
		return one->kind == other->kind;
	return one->pid == other->pid;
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
	bh_cite(recorded, "when saved, at %s: %s", time.text, saved->summary);
	BH_EACH(line, saved->evidence)
		bh_cite(recorded, "%s", *line);
	recorded->kind = saved->kind;
	// The samples count messages, and cannot weigh those that are off the heap.
	if (saved->kind == &bh_mailbox_kind)
		recorded->bytes = bh_max(recorded->bytes, saved->bytes);
	if (saved->frame &&
	    (!recorded->frame || (saved->path && !bh_starts_with(saved->path, "arguments"))))
		recorded->frame = saved->frame;
	recorded->pid = recorded->pid ? recorded->pid : saved->pid;
	swap_texts(&recorded->path, &saved->path);
	recorded->cause = saved->cause;
	recorded->root_pid = saved->root_pid;
	recorded->has_fix = saved->has_fix;
	swap_texts(&recorded->remedy, &saved->remedy);
	swap_texts(&recorded->command, &saved->command);
}

// The samples miss a table that grows by its binaries. It did grow if it is now far larger than all
// tables and binaries were.
static void judge_table(const struct bh_incident *incident, struct bh_finding *saved)
{
	if (!incident->before || saved->kind != &bh_ets_table_kind)
		return;
	uint64_t tables = bh_sample_blocks(incident->before, TABLE_ALLOCATOR);
	uint64_t binaries = bh_sample_blocks(incident->before, BH_BINARY_ALLOCATOR);
	if (tables == BH_UNKNOWN || binaries == BH_UNKNOWN ||
	    saved->bytes <
		    tables + binaries + bh_max(BH_MIB, bh_rise_bytes(incident) / BH_BLAMED_SHARE))
		return;
	saved->grade = BH_PROBLEM;
	bh_cite(saved, "it grew: before the rise, all tables and binaries together took %s",
		bh_show_size(tables + binaries).text);
}

// The recording shows that it grew, which the snapshot alone could not.
static void explain_rise(struct bh_verdict *verdict, struct bh_finding *saved, bh_term own_pid)
{
	bh_term pid = saved->pid;
	if (saved->cause)
		return;
	bh_suggest(saved, "Nothing in the snapshot shows why it grew. The command below shows what "
			  "it holds.");
	saved->pid = own_pid;
	bh_explain_growth(verdict, saved);
	saved->pid = pid;
	saved->root_pid = translate_pid(verdict->source, saved->root_pid);
}

struct merging {
	struct bh_summary *summary;
	const struct bh_options *options;
	size_t recorded_count; // of the findings, the first
	struct bh_map merged;  // 1 + the index of those that a snapshot has explained
	struct bh_map pids;    // that a snapshot of their own has told of
	bool is_borrowed;      // the snapshot is of another incident, and so are its other findings
};

static void take_finding(struct merging *merging, struct bh_verdict *verdict,
			 struct bh_finding *saved, uint64_t time_ms)
{
	struct bh_source *snapshot = verdict->source;
	bh_term own_pid = saved->pid;
	struct bh_summary *summary = merging->summary;
	struct bh_figure time = bh_summary_instant(summary, time_ms);
	json_auto_t *frame =
		bh_site_to_json(bh_source_node(snapshot), summary->style, saved->frame);
	saved->frame = bh_names_site(&summary->recording->names, frame);
	saved->pid = translate_pid(snapshot, saved->pid);
	saved->root_pid = translate_pid(snapshot, saved->root_pid);
	if (!saved->table && saved->process_count == 1 && bh_map_get(&merging->pids, saved->pid))
		return;
	for (size_t i = 0; i < merging->recorded_count; i++) {
		if (is_about_the_same(&summary->findings.at[i], saved) &&
		    !(*bh_map_at(&merging->merged, i))++) {
			explain_rise(verdict, saved, own_pid);
			merge(&summary->findings.at[i], saved, time);
			return;
		}
	}
	if (merging->is_borrowed)
		return;
	bh_cite(saved, "as saved at %s", time.text);
	judge_table(&summary->incident, saved);
	BH_PUSH(summary->findings, *saved);
	*saved = (struct bh_finding){0};
}

// A culprit is saved early, when it may be too small for a verdict to mention.
static struct bh_error *look_closer(struct bh_verdict *verdict)
{
	struct bh_source *snapshot = verdict->source;
	struct bh_verdict_plan plan = bh_usual_plan(verdict->view.style);
	plan.threshold_bytes = LEAST_DETAIL;
	bh_verdict_deinit(verdict);
	BH_TRY(bh_judge_as_planned(verdict, snapshot, &plan, NULL));
	size_t kept = 0;
	BH_EACH(finding, verdict->findings) {
		if (finding->kind == &bh_mailbox_kind || finding->kind == &bh_process_heap_kind)
			verdict->findings.at[kept++] = *finding;
		else
			bh_finding_deinit(finding);
	}
	verdict->findings.count = kept;
	return NULL;
}

static struct bh_error *read_snapshot(struct merging *merging, struct bh_source *snapshot,
				      uint64_t time_ms)
{
	struct bh_summary *summary = merging->summary;
	struct bh_listing only = {0};
	if (!bh_source_has(snapshot, BH_HAS_NODE))
		BH_TRY(bh_source_find(snapshot, NULL, &only));
	bh_term pid = translate_pid(snapshot, only.pid);
	if (pid && bh_map_get(&merging->pids, pid))
		return NULL;
	struct bh_verdict verdict = {0};
	struct bh_error *error = bh_judge_source(&verdict, snapshot, summary->style, NULL);
	if (!error && pid && !verdict.findings.count)
		error = look_closer(&verdict);
	const struct bh_process_row *row = verdict.reading.processes.rows.at;
	// An earlier snapshot may have what this one lacks.
	if (!error && (!pid || (row && bh_has_terms(&row->vitals)))) {
		BH_EACH(finding, verdict.findings)
			take_finding(merging, &verdict, finding, time_ms);
		*bh_map_at(&merging->pids, pid) = pid != BH_NONE;
		bh_strings_add(&summary->snapshots, "%s", bh_source_argument(snapshot));
	}
	bh_verdict_deinit(&verdict);
	return error;
}

static void open_snapshot(struct merging *merging, const struct bh_folder_file *file)
{
	struct bh_facts *ours = &merging->summary->about.facts;
	bh_strings *warnings = &merging->summary->recording->warnings;
	BH_AUTO_FREE char *path =
		bh_folder_path(merging->summary->recording->folder, file->kind, file->number);
	struct bh_source *snapshot = NULL;
	struct bh_error *error = bh_source_open_file(path, merging->options, &snapshot);
	if (!error)
		error = read_snapshot(merging, snapshot, file->number);
	if (error) {
		bh_strings_add(warnings, "a snapshot is left out: %s", error->message);
	} else {
		const struct bh_facts *its = bh_source_facts(snapshot);
		ours->pause_ns = bh_max(ours->pause_ns, its->pause_ns);
		ours->paused_total_ns += its->paused_total_ns;
		ours->parked_ns = bh_max(ours->parked_ns, its->parked_ns);
		ours->parked_total_ns = bh_sum(ours->parked_total_ns, its->parked_total_ns);
		bh_source_conclude(snapshot);
		BH_EACH(warning, *bh_source_warnings(snapshot))
			bh_strings_add(warnings, "%s: %s", path, *warning);
	}
	merging->summary->about.is_complete &= !error && bh_source_is_complete(snapshot);
	bh_error_destroy(error);
	bh_source_destroy(snapshot);
}

static void open_newest(struct merging *merging, enum bh_file_kind kind, size_t most)
{
	const bh_folder_files *files = &merging->summary->incident.snapshots;
	for (size_t i = files->count; most && i--;) {
		if (files->at[i].kind == kind) {
			open_snapshot(merging, &files->at[i]);
			most--;
		}
	}
}

static bool is_explained(const struct merging *merging)
{
	return merging->recorded_count && bh_map_get(&merging->merged, 0);
}

// What leaks is also in a snapshot that a spike set off.
static void borrow_snapshot(struct merging *merging)
{
	const struct bh_incident *leak = &merging->summary->incident;
	const struct bh_folder_file *last = NULL;
	BH_EACH(file, merging->summary->recording->snapshots) {
		if (file->kind == BH_NODE_SNAPSHOT && file->number >= leak->since_ms &&
		    file->number < leak->until_ms)
			last = file;
	}
	BH_EACH(own, leak->snapshots)
		last = last && own->number == last->number ? NULL : last;
	merging->is_borrowed = true;
	if (last)
		open_snapshot(merging, last);
}

// The newest of each culprit, and then the newest of the node for all else.
void bh_summary_read_snapshots(struct bh_summary *summary, const struct bh_options *options)
{
	struct merging merging = {
		.summary = summary, .options = options, .recorded_count = summary->findings.count};
	open_newest(&merging, BH_PROCESS_SNAPSHOT, MOST_OPENED);
	if (!summary->is_aside || !is_explained(&merging))
		open_newest(&merging, BH_NODE_SNAPSHOT, 1);
	if (summary->incident.form == BH_LEAK && merging.recorded_count && !is_explained(&merging))
		borrow_snapshot(&merging);
	for (size_t i = 0; i < merging.recorded_count; i++) {
		if (!bh_map_get(&merging.merged, i))
			bh_cite(&summary->findings.at[i],
				"what it held is unknown: no snapshot has it");
	}
	bh_map_deinit(&merging.merged);
	bh_map_deinit(&merging.pids);
}
