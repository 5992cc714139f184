#include "analysis/diagnosis/rules.h"

#define SIBLING_RATIO 20 // a process this much smaller than the largest is not like it
#define SHOWN_SHAPES 3
#define MANY_TERMS 16 // fewer are wrappers around the data
#define DEEP_RECURSION 50

// Among very many, only one that stands out counts here; the rest are a process_count.
static uint64_t weigh(const struct bh_verdict *verdict, const struct bh_group_row *group,
		      const struct bh_process_row *row)
{
	bool stands_out = row->unclaimed_bytes >= verdict->threshold_bytes * row->count;
	if (!stands_out &&
	    (group->count >= BH_VERY_MANY ||
	     bh_least_bytes(&row->vitals) * SIBLING_RATIO < group->largest_bytes * row->count))
		return 0;
	// What is left of a process after its backlog or its copies were claimed is only spare
	// room.
	uint64_t data =
		row->reached_bytes + row->own_binary_bytes + bh_known(row->vitals.stack_bytes);
	uint64_t claimed = bh_less(bh_least_bytes(&row->vitals) + row->own_binary_bytes +
					   row->backlog_binary_bytes,
				   row->unclaimed_bytes);
	return !bh_has_terms(&row->vitals) || data * 10 >= row->unclaimed_bytes || !claimed
		       ? row->unclaimed_bytes
		       : 0;
}

static void cite_shapes(struct bh_finding *finding, const struct bh_detail *detail)
{
	bh_text line = {0};
	size_t shown = 0;
	for (int wants_names = 1; wants_names >= 0 && !shown; wants_names--) {
		BH_EACH(shape, detail->shapes) {
			bool is_named = strpbrk(shape->shape, "{/");
			if ((is_named || !wants_names) && shape->count >= MANY_TERMS &&
			    shown < SHOWN_SHAPES &&
			    shape->retained_bytes * 10 >= detail->shapes.at[0].retained_bytes)
				bh_text_printf(&line, "%s%s %s retaining %s",
					       shown++ ? ", " : "mostly ",
					       bh_show_count(shape->count).text, shape->shape,
					       bh_show_size(shape->retained_bytes).text);
		}
	}
	if (shown)
		bh_cite_text(finding, &line);
}

static void cite_holder(struct bh_verdict *verdict, struct bh_finding *finding,
			const struct bh_detail *detail)
{
	bh_text line = {0};
	bh_text_printf(&line, "%s: ", bh_show_size(detail->main.retained_bytes).text);
	if (detail->main_frame.repeat > 1) {
		bh_text_printf(&line, "%s frames of ",
			       bh_show_count(detail->main_frame.repeat).text);
		bh_say_site(&line, verdict->node, verdict->view.style, detail->main_frame.site);
		bh_text_printf(
			&line, ", %s each, hold ",
			bh_show_size(detail->main.retained_bytes / detail->main_frame.repeat).text);
	}
	bh_text_printf(&line, "%s at %s", detail->main.shape ? detail->main.shape : "data",
		       detail->main.path);
	bh_cite_text(finding, &line);
	finding->frame = detail->main_frame.site;
	bh_point_at(verdict, finding, detail->main.path);
}

// Returns true if the frames themselves are most of it.
static bool cite_stack(struct bh_verdict *verdict, struct bh_finding *finding,
		       const struct bh_process_row *row)
{
	const struct bh_stack_row *deepest = NULL;
	BH_EACH(frame, row->detail->stack)
		deepest = !deepest || frame->repeat > deepest->repeat ? frame : deepest;
	if (!deepest || row->vitals.stack_bytes < row->reached_bytes + row->own_binary_bytes)
		return false;
	bh_text line = {0};
	bh_text_printf(&line, "%s of stack: %s of ", bh_show_size(row->vitals.stack_bytes).text,
		       bh_show_many(deepest->repeat, "frame", "frames").text);
	bh_say_site(&line, verdict->node, verdict->view.style, deepest->site);
	bh_cite_text(finding, &line);
	finding->frame = deepest->site;
	return true;
}

const char *bh_heap_remedy(const struct bh_detail *detail, bool is_stack)
{
	if (is_stack)
		return "The recursion is not a tail call, or does not end. Make it one (a try or "
		       "catch around the call prevents that), or limit its depth; max_heap_size "
		       "stops a runaway.";
	if (detail->main_frame.repeat >= DEEP_RECURSION)
		return "Each level of the recursion keeps its data until it returns. Limit the "
		       "depth or size of the input, or build less before recursing; max_heap_size "
		       "stops a runaway.";
	if (detail->main_frame.repeat)
		return "A variable keeps this alive. If it should not be this large, bound it or "
		       "work through it in pieces; max_heap_size stops a runaway.";
	return bh_process_heap_kind.remedy;
}

static void report(struct bh_verdict *verdict, const struct bh_suspects *suspects)
{
	struct bh_process_row *largest = suspects->largest;
	uint64_t live = 0;
	uint64_t binaries = 0;
	BH_EACH(row, suspects->rows) {
		live += (*row)->reached_bytes + bh_known((*row)->vitals.stack_bytes);
		binaries += (*row)->own_binary_bytes;
	}
	const struct bh_detail *detail = bh_detail_of(verdict, largest);
	BH_AUTO_TEXT bh_text predicate = {0};
	bh_text_printf(&predicate, "%s ", bh_plural(suspects->count, "holds", "hold"));
	if (detail)
		bh_text_printf(&predicate, "%s%s of live data",
			       largest->live_bytes == BH_UNKNOWN ? "at least " : "",
			       bh_show_size(live).text);
	else
		bh_text_printf(&predicate, "%s that could not be looked into",
			       bh_show_size(suspects->bytes).text);
	if (binaries * 20 >= suspects->bytes)
		bh_text_printf(&predicate, " and %s of binaries", bh_show_size(binaries).text);
	struct bh_finding *finding = bh_add_finding(verdict, suspects, &bh_process_heap_kind, false,
						    bh_text_string(&predicate));
	bh_cite_largest(verdict, finding, suspects);
	bool is_stack = detail && cite_stack(verdict, finding, largest);
	if (detail && detail->main.path && !is_stack) {
		cite_holder(verdict, finding, detail);
		cite_shapes(finding, detail);
	}
	bh_cite_sharing(verdict, finding, largest->binaries);
	if (largest->binaries && largest->binaries->spare_bytes * 10 >= suspects->bytes)
		bh_cite(finding,
			"%s of the binaries is room for appending, which binary:copy/1 drops",
			bh_show_size(largest->binaries->spare_bytes).text);
	bh_cite_activity(verdict, finding, largest);
	const char *reason =
		bh_gap_reason(largest->lacks_room ? BH_GAP_TOO_LARGE : largest->vitals.gap);
	free(finding->remedy);
	finding->remedy = detail ? bh_format("%s", bh_heap_remedy(detail, is_stack))
				 : bh_format("What it holds is unknown: %s.",
					     reason ? reason : "it has ended since");
}

static void find(struct bh_verdict *verdict)
{
	bh_judge_groups(verdict,
			&(struct bh_judge){.weigh = weigh, .report = report, .measure = BH_DATA});
}

const struct bh_finding_kind bh_process_heap_kind = {
	.name = "process_heap",
	.rules = {{.apply = find}},
	.remedy = "If this should not be so large, bound it or expire old entries. Data that has "
		  "to stay is cheaper in ETS, where collections do not copy it.",
};
