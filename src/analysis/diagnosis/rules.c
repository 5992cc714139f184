#include "analysis/diagnosis/rules.h"

struct trial {
	struct bh_suspects suspects;
	bh_words weights;
	uint64_t most_bytes;
};

static void accuse(struct trial *trial, struct bh_process_row *row, uint64_t bytes)
{
	struct bh_suspects *suspects = &trial->suspects;
	bool is_crowd = bh_is_crowd(row->vitals.pid);
	// A finding needs a process to point at. The largest of a crowd's kind has come before it.
	if (is_crowd && !suspects->largest)
		return;
	BH_PUSH(suspects->rows, row);
	suspects->count += row->count;
	suspects->added_count += is_crowd ? row->count : 0;
	BH_PUSH(trial->weights, bytes);
	suspects->bytes += bytes;
	suspects->is_exact &= row->vitals.memory_bytes != BH_UNKNOWN;
	if (!is_crowd && bytes > trial->most_bytes) {
		suspects->largest = row;
		trial->most_bytes = bytes;
	}
}

// The members of a group come and go, so it is compared as a whole, if it was there before.
// So it is if its one suspect may have been in a crowd then.
static uint64_t subject_of(const struct bh_verdict *verdict, const struct bh_suspects *suspects,
			   enum bh_measure measure)
{
	uint64_t group = bh_subject(measure, bh_origin_key(suspects->largest->origin));
	uint64_t own = bh_subject(measure, suspects->largest->vitals.pid);
	const struct bh_sizes *before = verdict->before;
	bool is_group =
		suspects->count > 1 || (before->has_crowds && !bh_map_get(&before->values, own));
	return is_group && bh_map_get(&before->values, group) ? group : own;
}

// Returns whether they weigh enough.
static bool close_trial(struct bh_verdict *verdict, const struct bh_judge *judge,
			const struct trial *trial)
{
	const struct bh_suspects *suspects = &trial->suspects;
	if (suspects->bytes < verdict->threshold_bytes)
		return false;
	judge->report(verdict, suspects);
	if (verdict->before && judge->measure && suspects->are_alike)
		bh_cite_growth(verdict, &BH_LAST(verdict->findings),
			       subject_of(verdict, suspects, judge->measure));
	for (size_t i = 0; i < trial->weights.count; i++)
		suspects->rows.at[i]->unclaimed_bytes =
			bh_less(suspects->rows.at[i]->unclaimed_bytes, trial->weights.at[i]);
	return true;
}

void bh_judge_groups(struct bh_verdict *verdict, const struct bh_judge *judge)
{
	struct trial leftovers = {.suspects = {.is_exact = true}};
	BH_EACH(group, verdict->groups) {
		struct trial trial = {.suspects = {.are_alike = true, .is_exact = true}};
		BH_EACH(member, group->members) {
			struct bh_process_row *row =
				bh_process_at(&verdict->reading.processes, *member);
			uint64_t bytes = judge->weigh(verdict, group, row);
			if (bytes)
				accuse(&trial, row, bytes);
		}
		bool is_left = !close_trial(verdict, judge, &trial) && judge->with_leftovers;
		for (size_t i = 0; is_left && i < trial.weights.count; i++)
			accuse(&leftovers, trial.suspects.rows.at[i], trial.weights.at[i]);
		free(trial.suspects.rows.at);
		free(trial.weights.at);
	}
	close_trial(verdict, judge, &leftovers);
	free(leftovers.suspects.rows.at);
	free(leftovers.weights.at);
}

struct bh_finding *bh_add_finding(struct bh_verdict *verdict, const struct bh_suspects *suspects,
				  const struct bh_finding_kind *kind, bool is_problem,
				  const char *predicate)
{
	struct bh_node *node = verdict->node;
	const struct bh_process_row *largest = suspects->largest;
	bh_text summary = {0};
	if (suspects->count == 1) {
		bh_say_process(&summary, node, verdict->view.style, largest);
	} else {
		const char *behaviour = suspects->are_alike ? largest->behaviour : NULL;
		bh_text_printf(&summary, "%s %s%sprocesses", bh_show_count(suspects->count).text,
			       behaviour ? behaviour : "", behaviour ? " " : "");
		if (suspects->are_alike && largest->origin) {
			bh_text_add(&summary, " of ");
			bh_put_function(&summary, node, verdict->view.style, largest->origin);
		}
	}
	bh_text_printf(&summary, " %s", predicate);
	struct bh_finding *finding = bh_findings_add(&verdict->findings, kind, is_problem,
						     suspects->bytes, bh_text_take(&summary));
	finding->is_inferred = !suspects->is_exact || suspects->added_count;
	finding->pid = largest->vitals.pid;
	finding->process_count = suspects->count;
	if (!suspects->is_exact)
		bh_cite(finding, "these are lower bounds: not all of it could be read");
	if (suspects->added_count)
		bh_cite(finding,
			"to fit in --max-memory, %s of them were judged together and not one by "
			"one",
			bh_show_count(suspects->added_count).text);
	bh_point_at(verdict, finding, NULL);
	return finding;
}

void bh_point_at(struct bh_verdict *verdict, struct bh_finding *finding, const char *path)
{
	BH_AUTO_TEXT bh_text rest = {0};
	bh_say_word(&rest, bh_show_pid(verdict->node, finding->pid).text);
	if (path) {
		bh_text_add(&rest, " --path");
		bh_say_word(&rest, path);
		finding->path = bh_format("%s", path);
	}
	bh_set_command(finding, verdict->view.style, "proc", bh_source_argument(verdict->source),
		       bh_text_string(&rest));
}

void bh_point_to_binaries(struct bh_verdict *verdict, struct bh_finding *finding)
{
	if (bh_source_has(verdict->source, BH_HAS_NODE))
		bh_point_to(verdict, finding, "bins", NULL);
	else
		bh_point_at(verdict, finding, NULL);
}

void bh_cite_largest(struct bh_verdict *verdict, struct bh_finding *finding,
		     const struct bh_suspects *suspects)
{
	if (suspects->count > 1)
		bh_cite(finding, "the largest is %s, with %s of memory and binaries%s",
			bh_show_pid(verdict->node, finding->pid).text,
			bh_show_size(bh_least_bytes(&suspects->largest->vitals) +
				     (suspects->largest->binaries
					      ? suspects->largest->binaries->referred_bytes
					      : 0))
				.text,
			bh_has_terms(&suspects->largest->vitals) ? ":" : "");
}

void bh_cite_activity(struct bh_verdict *verdict, struct bh_finding *finding,
		      const struct bh_process_row *row)
{
	bh_text line = {0};
	bh_text_add(&line, "it is ");
	bh_say_activity(&line, verdict->node, verdict->view.style, &row->vitals, row->detail);
	bh_cite_text(finding, &line);
}

void bh_revisit(struct bh_verdict *verdict, const struct bh_process_row *row, bh_visit *visit,
		void *context)
{
	struct bh_source *source = verdict->source;
	if (bh_has_terms(&row->vitals))
		bh_error_destroy(
			bh_source_reload(source, bh_listing_of(&row->vitals), visit, context));
}

struct inquiry {
	const struct bh_view *view;
	struct bh_process_row *row;
};

static struct bh_error *make_detail(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	struct inquiry *inquiry = context;
	inquiry->row->lacks_room = process->vitals.gap == BH_GAP_TOO_LARGE;
	if (inquiry->row->lacks_room)
		return NULL;
	struct bh_marks marks;
	bh_marks_init(&marks, process);
	bh_process_row_add_detail(inquiry->row, &marks, inquiry->view);
	bh_marks_deinit(&marks);
	return NULL;
}

const struct bh_detail *bh_detail_of(struct bh_verdict *verdict, struct bh_process_row *row)
{
	if (!row->detail)
		bh_revisit(verdict, row, make_detail, &(struct inquiry){&verdict->view, row});
	return row->detail;
}
