#include "analysis/diagnosis/rules.h"

// A healthy heap is a third to a half full, since both generations have room to grow.
#define EMPTY_RATIO 5
#define LEAST_WASTE (64 * BH_KIB)

static uint64_t used_bytes(const struct bh_process_row *row)
{
	return row->reached_bytes + row->vitals.stack_bytes +
	       bh_less(row->backlog_bytes, row->vitals.queue_bytes);
}

static uint64_t weigh(const struct bh_verdict *verdict, const struct bh_group_row *group,
		      const struct bh_process_row *row)
{
	(void)verdict;
	(void)group;
	if (row->live_bytes == BH_UNKNOWN || row->mailbox_bytes == BH_UNKNOWN)
		return 0;
	uint64_t waste = bh_less(row->vitals.heap_bytes, used_bytes(row));
	return used_bytes(row) * EMPTY_RATIO < row->vitals.heap_bytes &&
			       waste >= LEAST_WASTE * row->count
		       ? bh_min(waste, row->unclaimed_bytes)
		       : 0;
}

static void report(struct bh_verdict *verdict, const struct bh_suspects *suspects)
{
	uint64_t capacity = 0;
	uint64_t idle_capacity = 0;
	uint64_t used = 0;
	BH_EACH(row, suspects->rows) {
		capacity += (*row)->vitals.heap_bytes;
		idle_capacity += bh_is_idle(*row) ? (*row)->vitals.heap_bytes : 0;
		used += used_bytes(*row);
	}
	// A process at work will collect by itself.
	bool is_idle = idle_capacity * 2 > capacity && bh_stays_idle(verdict, suspects->largest);
	BH_AUTO_FREE char *predicate = bh_format(
		"%s %s of heap for %s of live data", bh_plural(suspects->count, "keeps", "keep"),
		bh_show_size(capacity).text, bh_show_size(used).text);
	struct bh_finding *finding =
		bh_add_finding(verdict, suspects, &bh_garbage_kind, is_idle, predicate);
	bh_cite_largest(verdict, finding, suspects);
	bh_cite_activity(verdict, finding, suspects->largest);
	finding->frame = suspects->largest->vitals.current;
	bh_advise(finding, "%s",
		  is_idle ? bh_garbage_kind.remedy
			  : "It will collect as it works. If the heap stays this large, lower "
			    "fullsweep_after or min_heap_size for it.");
}

static void find(struct bh_verdict *verdict)
{
	bh_judge_groups(verdict, &(struct bh_judge){.weigh = weigh, .report = report});
}

const struct bh_finding_kind bh_garbage_kind = {
	.name = "garbage",
	.rules = {{.apply = find}},
	.remedy = "An idle process never collects. Hibernate it after large work (the option "
		  "hibernate_after), or do that work in a process that ends. "
		  "erlang:garbage_collect(Pid) frees it now, unless min_heap_size is what keeps it "
		  "large.",
};
