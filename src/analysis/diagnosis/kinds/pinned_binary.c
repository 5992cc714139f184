#include "analysis/diagnosis/rules.h"

static uint64_t weigh(const struct bh_verdict *verdict, const struct bh_group_row *group,
		      const struct bh_process_row *row)
{
	(void)verdict;
	(void)group;
	return row->binaries ? row->binaries->pinned_bytes : 0;
}

static char *describe(const struct bh_binary_sum *sum, bool is_plural)
{
	return bh_format("%s %s of %s for %s that %s", is_plural ? "keep" : "keeps",
			 bh_show_many(sum->pinned_count, "binary", "binaries").text,
			 bh_show_size(sum->pinned_bytes + sum->pinned_used_bytes).text,
			 bh_show_size(sum->pinned_used_bytes).text,
			 is_plural ? "they use" : "it uses");
}

static void cite_path(struct bh_case *found, const struct bh_binary_sum *sum, const char *path)
{
	found->binary_bytes = found->finding.bytes;
	found->evidence.binary_count = sum->pinned_count;
	if (path) {
		bh_cite(&found->finding, "the %s at %s",
			bh_plural(sum->pinned_count, "slice is", "slices are"), path);
		found->finding.path = bh_format("%s", path);
	}
	bh_point_to_binaries(found->verdict, &found->finding);
}

static void report(struct bh_verdict *verdict, const struct bh_suspects *suspects)
{
	struct bh_binary_sum sum = {0};
	BH_EACH(row, suspects->rows) {
		bh_binary_sum_add(&sum, (*row)->binaries);
		(*row)->own_binary_bytes =
			bh_less((*row)->own_binary_bytes, (*row)->binaries->pinned_bytes);
	}
	struct bh_case *found = bh_open_process_case(verdict, &bh_pinned_binary_kind, suspects,
						     describe(&sum, suspects->count > 1));
	BH_AUTO_FREE char *own_path = bh_pinned_path_of(verdict, suspects->largest);
	const char *path = own_path ? own_path : sum.pinned_path;
	found->subject.measure = BH_DATA;
	found->evidence.processes.is_kept =
		path && (bh_starts_with(path, "state") || bh_starts_with(path, "dictionary"));
	cite_path(found, &sum, path);
	bh_cite_suspects(found);
}

static void report_store(struct bh_verdict *verdict, const struct bh_binary_sum *sum)
{
	struct bh_reading *reading = &verdict->reading;
	bh_text who = {0};
	bh_say_owner(&who, reading, sum->owner);
	struct bh_case *found = bh_open_case(verdict, &bh_pinned_binary_kind, sum->pinned_bytes,
					     bh_text_take(&who), describe(sum, false));
	BH_EACH(table, reading->tables) {
		if (table->index != sum->owner.id)
			continue;
		found->table = table;
		found->subject = (struct bh_subject){BH_TABLE_DATA, table->ets.address};
		bh_name_table(verdict, &found->finding, table);
		table->unclaimed_bytes = bh_less(table->unclaimed_bytes, sum->pinned_bytes);
	}
	cite_path(found, sum, sum->pinned_path);
}

static void find(struct bh_verdict *verdict)
{
	bh_judge_groups(verdict, &(struct bh_judge){
					 .weigh = weigh, .report = report, .with_leftovers = true});
	BH_EACH(sum, verdict->reading.binaries.sums) {
		if (sum->owner.kind == BH_OF_TABLE && sum->pinned_bytes >= verdict->threshold_bytes)
			report_store(verdict, sum);
	}
}

const struct bh_finding_kind bh_pinned_binary_kind = {
	.name = "pinned_binary",
	.rules = {{.apply = find}},
	.is_bounded = true,
	.line = BH_BINARIES,
};
