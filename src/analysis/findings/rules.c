#include "analysis/findings/rules.h"

void bh_judge_groups(struct bh_verdict *verdict, bh_weigh *weigh, bh_report *report)
{
	BH_EACH(group, verdict->groups) {
		struct bh_suspects suspects = {.are_alike = true, .is_exact = true};
		bh_words weights = {0};
		uint64_t most = 0;
		BH_EACH(member, group->members) {
			struct bh_process_row *row = &verdict->census.rows.at[*member];
			uint64_t bytes = weigh(verdict, group, row);
			if (!bytes)
				continue;
			BH_PUSH(suspects.rows, row);
			BH_PUSH(weights, bytes);
			suspects.bytes += bytes;
			suspects.is_exact &= row->vitals.memory_bytes != BH_UNKNOWN;
			suspects.largest = bytes > most ? row : suspects.largest;
			most = bh_max(most, bytes);
		}
		if (suspects.bytes >= verdict->threshold_bytes) {
			report(verdict, &suspects);
			for (size_t i = 0; i < weights.count; i++)
				suspects.rows.at[i]->unclaimed_bytes = bh_less(
					suspects.rows.at[i]->unclaimed_bytes, weights.at[i]);
		}
		free(suspects.rows.at);
		free(weights.at);
	}
}

struct bh_finding *bh_add_finding(struct bh_verdict *verdict, const struct bh_suspects *suspects,
				  const char *kind, bool is_problem, const char *predicate)
{
	struct bh_node *node = verdict->source->node;
	const struct bh_process_row *largest = suspects->largest;
	bh_text summary = {0};
	if (suspects->rows.count == 1) {
		bh_say_process(&summary, node, verdict->view.style, largest);
	} else {
		const char *behaviour = suspects->are_alike ? largest->behaviour : NULL;
		bh_text_printf(&summary, "%s %s%sprocesses",
			       bh_show_count(suspects->rows.count).text, behaviour ? behaviour : "",
			       behaviour ? " " : "");
		if (suspects->are_alike && largest->origin) {
			bh_text_add(&summary, " of ");
			bh_put_function(&summary, node, verdict->view.style, largest->origin);
		}
	}
	bh_text_printf(&summary, " %s", predicate);
	struct bh_finding *finding = bh_findings_add(&verdict->findings, kind, is_problem,
						     suspects->bytes, bh_text_take(&summary));
	finding->certainty = suspects->is_exact ? "measured" : "inferred";
	finding->pid = largest->vitals.pid;
	finding->process_count = suspects->rows.count;
	if (!suspects->is_exact)
		BH_PUSH(finding->evidence,
			bh_format("these are lower bounds: not all of it could be read"));
	bh_point_at(verdict, finding, NULL);
	return finding;
}

void bh_point_at(struct bh_verdict *verdict, struct bh_finding *finding, const char *path)
{
	bh_text command = {0};
	bh_text_add(&command, "beamheap proc");
	bh_say_word(&command, verdict->source->argument);
	bh_say_word(&command, bh_show_pid(verdict->source->node, finding->pid).text);
	if (path) {
		bh_text_add(&command, " --path");
		bh_say_word(&command, path);
		finding->path = bh_format("%s", path);
	}
	free(finding->command);
	finding->command = bh_text_take(&command);
}

void bh_cite_largest(struct bh_verdict *verdict, struct bh_finding *finding,
		     const struct bh_suspects *suspects)
{
	if (suspects->rows.count > 1)
		BH_PUSH(finding->evidence,
			bh_format("the largest is %s, with %s%s",
				  bh_show_pid(verdict->source->node, finding->pid).text,
				  bh_show_size(bh_least_bytes(&suspects->largest->vitals)).text,
				  bh_has_terms(&suspects->largest->vitals) ? ":" : ""));
}

void bh_cite_activity(struct bh_verdict *verdict, struct bh_finding *finding,
		      const struct bh_process_row *row)
{
	bh_text line = {0};
	bh_text_add(&line, "it is ");
	bh_say_activity(&line, verdict->source->node, verdict->view.style, &row->vitals,
			row->detail);
	BH_PUSH(finding->evidence, bh_text_take(&line));
}

void bh_revisit(struct bh_verdict *verdict, const struct bh_process_row *row, bh_visit *visit,
		void *context)
{
	struct bh_source *source = verdict->source;
	if (bh_has_terms(&row->vitals))
		bh_error_destroy(source->operations->load(
			source,
			(struct bh_listing){row->vitals.pid, row->vitals.name, row->vitals.handle},
			false, visit, context));
}

struct inquiry {
	const struct bh_view *view;
	struct bh_process_row *row;
};

static struct bh_error *make_detail(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	struct inquiry *inquiry = context;
	struct bh_marks marks;
	bh_marks_init(&marks, process);
	inquiry->row->detail = bh_alloc(1, sizeof(struct bh_detail));
	struct bh_error *error = bh_detail_init(inquiry->row->detail, &marks, inquiry->view);
	bh_marks_deinit(&marks);
	return error;
}

const struct bh_detail *bh_detail_of(struct bh_verdict *verdict, struct bh_process_row *row)
{
	if (!row->detail)
		bh_revisit(verdict, row, make_detail, &(struct inquiry){&verdict->view, row});
	return row->detail;
}
