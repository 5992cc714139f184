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

static void report(struct bh_verdict *verdict, const struct bh_suspects *suspects)
{
	struct bh_binary_sum sum = {0};
	uint64_t idle_bytes = 0;
	BH_EACH(row, suspects->rows) {
		bh_binary_sum_add(&sum, (*row)->binaries);
		idle_bytes += bh_is_idle(*row) ? (*row)->binaries->pinned_bytes : 0;
		(*row)->own_binary_bytes =
			bh_less((*row)->own_binary_bytes, (*row)->binaries->pinned_bytes);
	}
	// A process at work may only be near the end of something that it is parsing.
	bool is_parsing = idle_bytes * 2 < sum.pinned_bytes && sum.pinned_count <= suspects->count;
	BH_AUTO_FREE char *predicate = describe(&sum, suspects->count > 1);
	struct bh_finding *finding =
		bh_add_finding(verdict, suspects, &bh_pinned_binary_kind, !is_parsing, predicate);
	const char *path = suspects->largest->binaries->pinned_path;
	path = path ? path : sum.pinned_path;
	bh_cite_largest(verdict, finding, suspects);
	if (path) {
		bh_cite(finding, "the slice is at %s", path);
		finding->path = bh_format("%s", path);
	}
	bh_cite_activity(verdict, finding, suspects->largest);
	bh_point_to_binaries(verdict, finding);
}

static void report_store(struct bh_verdict *verdict, const struct bh_binary_sum *sum)
{
	struct bh_reading *reading = &verdict->reading;
	BH_AUTO_FREE char *predicate = describe(sum, false);
	bh_text summary = {0};
	bh_say_owner(&summary, reading, sum->owner);
	bh_text_printf(&summary, " %s", predicate);
	struct bh_finding *finding =
		bh_findings_add(&verdict->findings, &bh_pinned_binary_kind, true, sum->pinned_bytes,
				bh_text_take(&summary));
	if (sum->pinned_path) {
		bh_cite(finding, "the slices are at %s", sum->pinned_path);
		finding->path = bh_format("%s", sum->pinned_path);
	}
	BH_EACH(table, reading->tables) {
		if (sum->owner.kind != BH_OF_TABLE || table->index != sum->owner.id)
			continue;
		bh_name_table(verdict, finding, table);
		table->unclaimed_bytes = bh_less(table->unclaimed_bytes, sum->pinned_bytes);
	}
	bh_point_to_binaries(verdict, finding);
}

static void find(struct bh_verdict *verdict)
{
	bh_judge_groups(verdict, &(struct bh_judge){.weigh = weigh,
						    .report = report,
						    .measure = BH_PINNED,
						    .with_leftovers = true});
	BH_EACH(sum, verdict->reading.binaries.sums) {
		if (sum->owner.kind == BH_OF_TABLE && sum->pinned_bytes >= verdict->threshold_bytes)
			report_store(verdict, sum);
	}
}

const struct bh_finding_kind bh_pinned_binary_kind = {
	.name = "pinned_binary",
	.rules = {{.apply = find}},
	.remedy = "A slice keeps all of the binary that it was cut from, and no collection frees "
		  "that. Copy the slice with binary:copy/1 before it is kept. Parsers often have "
		  "an option for it, such as `strings: :copy` in Jason or copy_strings in jiffy.",
};
