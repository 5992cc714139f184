#include "analysis/diagnosis/makeup.h"
#include "analysis/diagnosis/rules.h"

#define MANY_WAITERS 20

static bool stands_out(const struct bh_verdict *verdict, const struct bh_process_row *row)
{
	return row->unclaimed_bytes >= verdict->threshold_bytes * row->count;
}

// One that stands out among very many is a process_heap, or has some other finding of its own.
static uint64_t weigh(const struct bh_verdict *verdict, const struct bh_group_row *group,
		      const struct bh_process_row *row)
{
	return group->count >= BH_VERY_MANY &&
			       bh_whole_size(row) < verdict->threshold_bytes * row->count
		       ? row->unclaimed_bytes
		       : 0;
}

static void report(struct bh_verdict *verdict, const struct bh_suspects *suspects)
{
	uint64_t whole = 0;
	BH_EACH(row, suspects->rows)
		whole += bh_whole_size(*row);
	// Other findings may have some of their memory.
	struct bh_case *found = bh_open_process_case(
		verdict, &bh_process_count_kind, suspects,
		bh_format("take %s each%s", bh_show_size(suspects->bytes / suspects->count).text,
			  suspects->bytes * 10 < whole * 9
				  ? ", beside what other findings have of them"
				  : ""));
	found->subject.measure = BH_DATA;
	bh_set_limit(found, (struct bh_limit){.what = "processes",
					      .most = verdict->node->process_limit,
					      .used = verdict->reading.processes.process_count,
					      .own = suspects->count,
					      .flag = "+P"});
	bh_gather_clues(found);
	bh_gather_starters(found);
	if (!found->finding.frame)
		found->finding.frame = suspects->largest->origin;
	bh_cite_suspects(found);
	bh_cite_makeup(found);
	if (found->limit.what && found->limit.used * 10 >= found->limit.most)
		bh_cite_limit(found);
}

// The servers along a chain of calls are a few among the many, and would hide who those are.
static void keep_commonest(struct bh_suspects *suspects)
{
	struct bh_map counts = {0};
	struct bh_suspects kept = {0};
	BH_EACH(row, suspects->rows)
		++*bh_map_at(&counts, (*row)->group_key);
	BH_EACH(row, suspects->rows) {
		if (bh_map_get(&counts, (*row)->group_key) * 10 >= suspects->count * 9)
			bh_accuse(&kept, *row, (*row)->unclaimed_bytes);
	}
	bh_map_deinit(&counts);
	if (!kept.count)
		return;
	free((void *)suspects->rows.at);
	*suspects = kept;
}

// Whatever they are, and however short the queue of the process that they wait for.
static void find_waiters(struct bh_verdict *verdict)
{
	BH_VEC(struct bh_suspects) queues = {0};
	struct bh_map by_root = {0};
	BH_EACH(row, verdict->reading.processes.rows) {
		const struct bh_process_row *root = bh_root_of(verdict, row);
		if (root && !stands_out(verdict, row))
			bh_accuse(BH_INDEXED(queues, &by_root, root->vitals.pid,
					     (struct bh_suspects){0}),
				  row, row->unclaimed_bytes);
	}
	BH_EACH(suspects, queues) {
		if (suspects->count >= MANY_WAITERS)
			keep_commonest(suspects);
		if (suspects->count >= MANY_WAITERS &&
		    suspects->bytes >= verdict->threshold_bytes) {
			report(verdict, suspects);
			BH_LAST(verdict->cases)->subject.measure = BH_PROCESS_COUNT;
			BH_EACH(row, suspects->rows)
				(*row)->unclaimed_bytes = 0;
		}
		free((void *)suspects->rows.at);
	}
	free(queues.at);
	bh_map_deinit(&by_root);
}

static void find(struct bh_verdict *verdict)
{
	find_waiters(verdict);
	bh_judge_groups(verdict, &(struct bh_judge){.weigh = weigh, .report = report});
}

const struct bh_finding_kind bh_process_count_kind = {
	.name = "process_count",
	.rules = {{.apply = find, .needs = BH_HAS_NODE}},
	.line = BH_HEAP_LIVE,
};
