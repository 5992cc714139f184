#include "analysis/diagnosis/rules.h"

#define NEAR_LIMIT_PERCENT 80
#define EXAMPLES 8

struct trial {
	struct bh_suspects suspects;
	bh_words weights;
};

bool bh_is_near(uint64_t use, uint64_t limit)
{
	return bh_known(limit) && bh_known(use) * 100 >= limit * NEAR_LIMIT_PERCENT;
}

void bh_set_limit(struct bh_case *found, struct bh_limit limit)
{
	found->limit = bh_known(limit.most) ? limit : (struct bh_limit){0};
	found->evidence.is_near_limit =
		bh_is_near(limit.used, limit.most) && limit.own * 4 >= limit.used;
}

void bh_accuse(struct bh_suspects *suspects, struct bh_process_row *row, uint64_t bytes)
{
	bool is_crowd = bh_is_crowd(row->vitals.pid);
	bool is_first = !suspects->rows.count;
	BH_PUSH(suspects->rows, row);
	suspects->count += row->count;
	suspects->added_count += is_crowd && !row->is_minor ? row->count : 0;
	suspects->bytes += bytes;
	suspects->is_exact =
		(is_first || suspects->is_exact) && row->vitals.memory_bytes != BH_UNKNOWN;
	suspects->are_alike = is_first || (suspects->are_alike &&
					   row->group_key == suspects->rows.at[0]->group_key);
	if (!is_crowd && (!suspects->largest || bytes > suspects->most_bytes)) {
		suspects->largest = row;
		suspects->most_bytes = bytes;
	}
}

static void accuse(struct trial *trial, struct bh_process_row *row, uint64_t bytes)
{
	// A finding needs a process to point at. The largest of a crowd's kind has come before it.
	if (bh_is_crowd(row->vitals.pid) && !trial->suspects.largest)
		return;
	bh_accuse(&trial->suspects, row, bytes);
	BH_PUSH(trial->weights, bytes);
}

// Returns whether they weigh enough.
static bool close_trial(struct bh_verdict *verdict, const struct bh_judge *judge,
			const struct trial *trial)
{
	const struct bh_suspects *suspects = &trial->suspects;
	if (suspects->bytes < verdict->threshold_bytes)
		return false;
	judge->report(verdict, suspects);
	for (size_t i = 0; i < trial->weights.count; i++)
		suspects->rows.at[i]->unclaimed_bytes =
			bh_less(suspects->rows.at[i]->unclaimed_bytes, trial->weights.at[i]);
	return true;
}

void bh_judge_groups(struct bh_verdict *verdict, const struct bh_judge *judge)
{
	struct trial leftovers = {0};
	BH_EACH(group, verdict->groups) {
		struct trial trial = {.suspects = {.group = group}};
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
		free((void *)trial.suspects.rows.at);
		free(trial.weights.at);
	}
	close_trial(verdict, judge, &leftovers);
	free((void *)leftovers.suspects.rows.at);
	free(leftovers.weights.at);
}

struct bh_case *bh_open_case(struct bh_verdict *verdict, const struct bh_finding_kind *kind,
			     uint64_t bytes, char *who, char *predicate)
{
	struct bh_case *found = bh_alloc(1, sizeof(*found));
	if (bh_source_has(verdict->source, BH_HAS_BLOCKS))
		bytes = bh_min(bytes, verdict->reading.ledger.total_bytes);
	*found = (struct bh_case){
		.verdict = verdict,
		.line = kind->line,
		.is_usual = kind->is_bounded,
		.is_settled = kind->remedy,
		.finding = bh_make_finding(kind, bytes,
					   bh_format("%s%s%s", who ? who : "",
						     who && predicate ? " " : "",
						     predicate ? predicate : "")),
		.evidence = {.kind = kind, .bytes = bytes, .node_bytes = verdict->node_bytes}};
	found->who = who;
	found->finding.is_elixir = bh_speaks_elixir(verdict);
	free(predicate);
	bh_point_to(verdict, &found->finding, "memory", NULL);
	BH_PUSH(verdict->cases, found);
	return found;
}

static void keep_suspects(struct bh_case *found, const struct bh_suspects *suspects)
{
	found->suspects = *suspects;
	found->suspects.rows = (bh_row_list){0};
	BH_EACH(row, suspects->rows)
		BH_PUSH(found->suspects.rows, *row);
	BH_PUSH(found->examples, suspects->largest);
	size_t count = suspects->rows.count;
	for (size_t i = 0; i < bh_min(count, EXAMPLES); i++) {
		struct bh_process_row *row = suspects->rows.at[i * count / bh_min(count, EXAMPLES)];
		if (row != suspects->largest && !bh_is_crowd(row->vitals.pid))
			BH_PUSH(found->examples, row);
	}
}

struct bh_case *bh_open_process_case(struct bh_verdict *verdict, const struct bh_finding_kind *kind,
				     const struct bh_suspects *suspects, char *predicate)
{
	bh_text who = {0};
	if (suspects->count == 1)
		bh_say_process(&who, verdict->node, verdict->view.style, suspects->largest);
	else if (suspects->are_alike)
		bh_say_like_processes(&who, verdict->node, verdict->view.style, suspects->largest,
				      suspects->count);
	else
		bh_text_printf(&who, "%s processes", bh_show_count(suspects->count).text);
	struct bh_case *found =
		bh_open_case(verdict, kind, suspects->bytes, bh_text_take(&who), predicate);
	struct bh_finding *finding = &found->finding;
	found->is_plural = suspects->count > 1;
	finding->is_inferred = !suspects->is_exact || suspects->added_count;
	finding->pid = suspects->largest->vitals.pid;
	finding->process_count = suspects->count;
	finding->frame = suspects->largest->own_frame;
	if (!suspects->is_exact)
		bh_cite(finding, "these are lower bounds: not all of it could be read");
	if (suspects->added_count)
		bh_cite(finding,
			"to fit in --max-memory, %s of them were judged together and not one by "
			"one",
			bh_show_count(suspects->added_count).text);
	bh_point_at(verdict, finding, NULL);
	keep_suspects(found, suspects);
	bh_gather_processes(found);
	return found;
}

void bh_claim_room(struct bh_case *found, struct bh_process_row *row, uint64_t heap_bytes)
{
	uint64_t used = row->reached_bytes + bh_known(row->vitals.stack_bytes) +
			bh_less(row->backlog_bytes, bh_known(row->vitals.queue_bytes));
	uint64_t room = bh_less(bh_known(row->vitals.heap_bytes), row->absent_bytes + used);
	uint64_t bytes = (uint64_t)((double)room * (double)bh_min(heap_bytes, used) /
				    (double)bh_max(used, 1));
	bytes = bh_min(bytes, row->unclaimed_bytes);
	row->unclaimed_bytes -= bytes;
	found->indirect_bytes += bytes;
}

void bh_cite_room(struct bh_case *found)
{
	if (found->indirect_bytes * 4 >= found->finding.bytes)
		bh_cite(&found->finding, "%s of garbage and free heap comes with that",
			bh_show_size(found->indirect_bytes).text);
}
