// What `tree` prints.
#include "output/text/tree.h"

// The largest branches, which include all that they are under, each followed by its own.
static void print_branches(const struct bh_report *report, const struct bh_tree *tree)
{
	size_t count = bh_limited(tree->branches.count, report->limit);
	// These hold 1 + the index of a branch. The first goes by id, and the second by index.
	BH_AUTO_FREE size_t *first_child = bh_alloc(tree->branches.count + 1, sizeof(size_t));
	BH_AUTO_FREE size_t *next_sibling = bh_alloc(count + 1, sizeof(size_t));
	for (size_t i = count; i--;) {
		next_sibling[i] = first_child[tree->branches.at[i].above];
		first_child[tree->branches.at[i].above] = i + 1;
	}
	BH_VEC(struct bh_branch_row) shown = {0};
	bh_words pending = {0};
	BH_PUSH(pending, first_child[0]);
	while (pending.count) {
		size_t number = pending.at[--pending.count];
		if (!number)
			continue;
		BH_PUSH(shown, tree->branches.at[number - 1]);
		BH_PUSH(pending, next_sibling[number - 1]);
		BH_PUSH(pending, first_child[BH_LAST(shown).id]);
	}
	BH_REPORT_CHOSEN(report, "Who started whom; each row includes those under it", branch,
			 shown, tree->branches.count);
	free(shown.at);
	free(pending.at);
}

void bh_report_tree(const struct bh_report *report, const struct bh_tree *tree, bool is_whole_node)
{
	const struct bh_footprint *sum = &tree->sum;
	bool is_exact = sum->memory_bytes != BH_UNKNOWN && sum->binary_bytes != BH_UNKNOWN;
	bh_report_heading(report);
	bh_page_line(&report->page, BH_BOLD, "%s and %s take %s%s",
		     bh_show_many(sum->process_count, "process", "processes").text,
		     bh_show_many(sum->table_count, "table", "tables").text,
		     is_exact ? "" : "at least ", bh_show_size(sum->total_bytes).text);
	if (is_whole_node)
		BH_REPORT_ROWS(report, "Applications", application, tree->applications);
	print_branches(report, tree);
}
