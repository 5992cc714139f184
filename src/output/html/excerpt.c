#include "output/html/excerpt.h"

#include "analysis/diagnosis/judge.h"
#include "analysis/diagnosis/rules.h"
#include "base/budget.h"

#define LARGEST_PROCESSES 3000
#define NOTABLE_PROCESSES 1500 // besides those
#define LARGEST_TABLES 1000
#define VIEW_ROWS 200
#define VIEW_DEPTH 48
#define DETAIL_SHARE 20  // of the verdict's threshold
#define SECOND_LOOKS 100 // at processes that are smaller than that, and as many at tables
#define FEWEST_ROWS 12

static uint64_t given_bytes(const struct bh_binary_sum *sum)
{
	return sum->live_bytes + sum->queued_bytes + sum->dead_bytes + sum->doubtful_bytes;
}

static struct bh_chosen_process measure(struct bh_process_row *row, uint64_t group)
{
	static const struct bh_binary_sum none;
	const struct bh_binary_sum *sum = row->binaries ? row->binaries : &none;
	return (struct bh_chosen_process){.total_bytes =
						  bh_least_bytes(&row->vitals) + given_bytes(sum),
					  .used_binary_bytes = sum->live_bytes + sum->queued_bytes,
					  .row = row,
					  .group = group};
}

// The larger the owner, the more of its detail is kept.
static size_t rows_at_rank(size_t rank, size_t limit)
{
	if (limit == 0 || limit > VIEW_ROWS)
		return bh_room(VIEW_ROWS, limit);
	return rank < 8 ? VIEW_ROWS : rank < 50 ? 40 : rank < 300 ? FEWEST_ROWS : 0;
}

static void rank_processes(struct bh_excerpt *excerpt, uint64_t *group_bytes)
{
	struct bh_verdict *verdict = &excerpt->verdict;
	BH_EACH(group, verdict->groups) {
		uint64_t id = (uint64_t)(group - verdict->groups.at);
		BH_EACH(member, group->members) {
			struct bh_process_row *row =
				bh_process_at(&verdict->reading.processes, *member);
			struct bh_chosen_process chosen = measure(row, id);
			uint64_t bytes = chosen.total_bytes;
			if (!bh_is_crowd(row->vitals.pid))
				BH_PUSH(excerpt->processes, chosen);
			group_bytes[id] += bytes;
			excerpt->memory_bytes[BH_OF_PROCESS] += bh_least_bytes(&row->vitals);
			excerpt->binary_bytes[BH_OF_PROCESS] +=
				bytes - bh_least_bytes(&row->vitals);
		}
	}
	BH_SORT_DOWN(excerpt->processes, total_bytes);
}

static void choose_processes(struct bh_excerpt *excerpt)
{
	struct bh_verdict *verdict = &excerpt->verdict;
	BH_AUTO_FREE uint64_t *group_bytes = bh_alloc(verdict->groups.count, sizeof(*group_bytes));
	BH_AUTO_FREE bool *is_listed = bh_alloc(verdict->groups.count, sizeof(*is_listed));
	struct bh_map accused = {0};
	BH_EACH(finding, verdict->findings) {
		*bh_map_at(&accused, finding->pid) = 1;
		if (finding->root_pid)
			*bh_map_at(&accused, finding->root_pid) = 1;
	}
	rank_processes(excerpt, group_bytes);

	size_t largest = bh_room(bh_budget_scale(LARGEST_PROCESSES), excerpt->limit);
	size_t kept = 0;
	size_t looks = 0;
	BH_EACH(entry, excerpt->processes) {
		struct bh_process_row *row = entry->row;
		bool is_accused = bh_map_get(&accused, row->vitals.pid);
		bool leads_group = !is_listed[entry->group];
		bool is_notable = leads_group || row->vitals.name || row->vitals.message_count;
		if (kept >= largest && !is_accused &&
		    !(is_notable && kept - largest < bh_budget_scale(NOTABLE_PROCESSES)))
			continue;
		// Another look at a busy process could cost the node a pause.
		if (!row->detail && (is_accused || leads_group || row->vitals.name) &&
		    (bh_is_idle(row) || !bh_source_has(verdict->source, BH_HAS_PRESENT)) &&
		    looks++ < bh_budget_scale(SECOND_LOOKS)) {
			bh_detail_of(verdict, row);
			entry->detail_rows = FEWEST_ROWS;
		}
		entry->detail_rows = bh_max(entry->detail_rows,
					    rows_at_rank(is_accused ? 0 : kept, excerpt->limit));
		if (leads_group)
			BH_PUSH(excerpt->groups,
				(struct bh_chosen_group){.row = &verdict->groups.at[entry->group],
							 .id = entry->group,
							 .total_bytes = group_bytes[entry->group]});
		is_listed[entry->group] = true;
		excerpt->processes.at[kept++] = *entry;
	}
	excerpt->processes.count = kept;
	BH_SORT_DOWN(excerpt->groups, total_bytes);
	bh_map_deinit(&accused);
}

static void choose_tables(struct bh_excerpt *excerpt)
{
	struct bh_reading *reading = &excerpt->verdict.reading;
	BH_EACH(row, reading->tables) {
		size_t rank = excerpt->tables.count;
		excerpt->memory_bytes[BH_OF_TABLE] += row->ets.memory_bytes;
		if (rank >= bh_room(bh_budget_scale(LARGEST_TABLES), excerpt->limit))
			continue;
		if (rank < bh_budget_scale(SECOND_LOOKS) && row->ets.row_count &&
		    bh_source_has(reading->source, BH_HAS_STORED_TERMS))
			bh_reading_contents(reading, row);
		uint64_t binary_bytes = given_bytes(bh_binaries_of(
			&reading->binaries, (struct bh_owner){BH_OF_TABLE, row->index}));
		BH_PUSH(excerpt->tables,
			(struct bh_chosen_table){
				.row = row,
				.total_bytes = row->ets.memory_bytes + binary_bytes,
				.detail_rows = rows_at_rank(2 * rank, excerpt->limit)});
	}
}

static void sum_stores(struct bh_excerpt *excerpt)
{
	const struct bh_reading *reading = &excerpt->verdict.reading;
	BH_EACH(row, reading->summaries.terms)
		excerpt->memory_bytes[BH_OF_PERSISTENT_TERM] += row->memory_bytes;
	BH_EACH(row, reading->summaries.timers)
		excerpt->memory_bytes[BH_OF_TIMERS] += row->memory_bytes;
	BH_EACH(row, reading->summaries.ports)
		excerpt->memory_bytes[BH_OF_PORT] += bh_known(row->memory_bytes);
	BH_EACH(sum, reading->binaries.sums) {
		if (sum->owner.kind != BH_OF_PROCESS)
			excerpt->binary_bytes[sum->owner.kind] += given_bytes(sum);
	}
}

static struct bh_error *init(struct bh_excerpt *excerpt, struct bh_source *source,
			     struct bh_style style, size_t limit, bool is_compared)
{
	*excerpt = (struct bh_excerpt){.limit = limit};
	struct bh_view view = {.style = style,
			       .limit = limit ? bh_room(VIEW_ROWS, limit) : 0,
			       .depth = VIEW_DEPTH};
	struct bh_verdict_plan plan = {
		.reading = {.processes = {.view = view, .may_add_up = !is_compared},
			    .with_binary_rows = true},
		.detail_share = DETAIL_SHARE};
	BH_TRY(bh_judge_as_planned(&excerpt->verdict, source, &plan, NULL));
	choose_processes(excerpt);
	choose_tables(excerpt);
	sum_stores(excerpt);
	return NULL;
}

struct bh_error *bh_excerpt_init(struct bh_excerpt *excerpt, struct bh_source *source,
				 struct bh_style style, size_t limit)
{
	return init(excerpt, source, style, limit, false);
}

struct bh_error *bh_excerpt_init_for_diff(struct bh_excerpt *excerpt, struct bh_source *source,
					  struct bh_style style, size_t limit)
{
	return init(excerpt, source, style, limit, true);
}

void bh_excerpt_deinit(struct bh_excerpt *excerpt)
{
	free(excerpt->processes.at);
	free(excerpt->groups.at);
	free(excerpt->tables.at);
	bh_verdict_deinit(&excerpt->verdict);
}
