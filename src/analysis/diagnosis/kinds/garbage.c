#include "analysis/diagnosis/rules.h"

// A healthy heap is a third to a half full, since both generations have room to grow.
#define EMPTY_RATIO 5
#define LEAST_WASTE (64 * BH_KIB)

static uint64_t used_bytes(const struct bh_process_row *row)
{
	return row->reached_bytes + row->vitals.stack_bytes +
	       bh_less(row->backlog_bytes, row->vitals.queue_bytes);
}

static uint64_t heap_bytes(const struct bh_process_row *row)
{
	return bh_less(row->vitals.heap_bytes, row->absent_bytes);
}

// What a report leaves behind while it is being formatted belongs to that.
static uint64_t weigh(const struct bh_verdict *verdict, const struct bh_group_row *group,
		      const struct bh_process_row *row)
{
	(void)verdict;
	(void)group;
	if (row->live_bytes == BH_UNKNOWN || row->mailbox_bytes == BH_UNKNOWN ||
	    (row->detail && row->detail->clues.formatter))
		return 0;
	uint64_t waste = bh_less(heap_bytes(row), used_bytes(row));
	return used_bytes(row) * EMPTY_RATIO < heap_bytes(row) && waste >= LEAST_WASTE * row->count
		       ? bh_min(waste, row->unclaimed_bytes)
		       : 0;
}

static void report(struct bh_verdict *verdict, const struct bh_suspects *suspects)
{
	uint64_t used = 0;
	uint64_t dead = 0;
	uint64_t absent = 0;
	BH_EACH(row, suspects->rows) {
		used += used_bytes(*row);
		dead += bh_less((*row)->vitals.heap_bytes, (*row)->spare_bytes + used_bytes(*row));
		absent += (*row)->absent_bytes;
	}
	struct bh_case *found = bh_open_process_case(
		verdict, &bh_garbage_kind, suspects,
		bh_format("%s %s of garbage and free heap beside %s of live data",
			  bh_plural(suspects->count, "keeps", "keep"),
			  bh_show_size(suspects->bytes).text, bh_show_size(used).text));
	bool knows_pages = bh_source_has(verdict->source, BH_HAS_BLOCKS) &&
			   !verdict->reading.ledger.lacks_pages;
	found->subject.measure = BH_WORK;
	found->evidence.dead_bytes = knows_pages ? suspects->bytes : bh_min(dead, suspects->bytes);
	bh_cite_suspects(found);
	if (absent * 10 >= suspects->bytes)
		bh_cite(&found->finding, "the VM counts %s more, which is not resident",
			bh_show_size(absent).text);
	if (found->evidence.dead_bytes * 2 < suspects->bytes)
		bh_cite(&found->finding, "most of it is free room, and this source does not say "
					 "whether that is resident");
}

static void find(struct bh_verdict *verdict)
{
	bh_judge_groups(verdict, &(struct bh_judge){.weigh = weigh, .report = report});
}

const struct bh_finding_kind bh_garbage_kind = {
	.name = "garbage",
	.rules = {{.apply = find}},
	.is_bounded = true,
	.line = BH_HEAP_LIVE,
	.remedy = "A process that is at work collects by itself, and uses the room again.",
};
