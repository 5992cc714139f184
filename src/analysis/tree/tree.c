#include "analysis/tree/tree.h"

#define NO_PARENT SIZE_MAX
#define MOST_NAMED 8 // like children that keep a branch each, since they have names

struct member {
	size_t parent;
	size_t branch;
	bool is_placed, is_climbed, is_included, has_children;
	struct bh_footprint own, sum;
};

struct builder {
	struct bh_tree *tree;
	struct bh_reading *reading;
	const struct bh_process_row *rows;
	struct member *members; // for each row
	bh_words order;         // of those that are included, parents first
	struct bh_map applications;
};

static void add(struct bh_footprint *sum, const struct bh_footprint *more)
{
	sum->process_count += more->process_count;
	sum->memory_bytes = bh_sum(sum->memory_bytes, more->memory_bytes);
	sum->least_bytes += more->least_bytes;
	sum->table_count += more->table_count;
	sum->table_bytes += more->table_bytes;
	sum->binary_bytes = bh_sum(sum->binary_bytes, more->binary_bytes);
	sum->total_bytes += more->total_bytes;
}

static size_t index_of(const struct builder *builder, bh_term pid)
{
	const struct bh_process_row *row = bh_reading_process(builder->reading, pid);
	return row ? (size_t)(row - builder->rows) : NO_PARENT;
}

static void add_to_application(struct builder *builder, bh_term name,
			       const struct bh_footprint *more)
{
	add(&BH_INDEXED(builder->tree->applications, &builder->applications, name + 1,
			(struct bh_application_row){.name = name})
		     ->sum,
	    more);
	add(&builder->tree->sum, more);
}

// A crash dump lacks the binaries of tables, and many of those of processes.
static void measure(struct builder *builder, bool is_whole_node)
{
	struct bh_reading *reading = builder->reading;
	bool has_binaries = bh_source_has(reading->source, BH_HAS_STORED_TERMS);
	for (size_t i = 0; i < reading->processes.rows.count; i++) {
		const struct bh_process_row *row = &builder->rows[i];
		// A verdict takes what slices pin out of the row's own figure.
		uint64_t binary_bytes =
			(row->binaries ? row->binaries->live_bytes : row->own_binary_bytes) +
			row->backlog_binary_bytes;
		builder->members[i] = (struct member){
			// A master is started by a process that is no part of its application.
			.parent =
				row->is_master ? NO_PARENT : index_of(builder, row->vitals.parent),
			.own = {.process_count = 1,
				.memory_bytes = row->vitals.memory_bytes,
				.least_bytes = bh_least_bytes(&row->vitals),
				.binary_bytes = has_binaries ? binary_bytes : BH_UNKNOWN,
				.total_bytes = bh_least_bytes(&row->vitals) +
					       (has_binaries ? binary_bytes : 0)}};
	}
	BH_EACH(table, reading->tables) {
		const struct bh_binary_sum *binaries = bh_binaries_of(
			&reading->binaries, (struct bh_owner){BH_OF_TABLE, table->index});
		struct bh_footprint size = {.table_count = 1,
					    .table_bytes = bh_known(table->ets.memory_bytes),
					    .binary_bytes = binaries->live_bytes,
					    .total_bytes = bh_known(table->ets.memory_bytes) +
							   binaries->live_bytes};
		size_t owner = index_of(builder, table->ets.owner);
		if (owner != NO_PARENT)
			add(&builder->members[owner].own, &size);
		else if (is_whole_node)
			add_to_application(builder, BH_NONE, &size);
	}
}

// Climbs from each process to one that has its place. A pid that was used again can close a ring,
// which is cut.
static void put_in_order(struct builder *builder, bh_term top)
{
	struct member *members = builder->members;
	bh_words climbed = {0};
	for (size_t start = 0; start < builder->reading->processes.rows.count; start++) {
		size_t at = start;
		for (; at != NO_PARENT && !members[at].is_climbed; at = members[at].parent) {
			members[at].is_climbed = true;
			BH_PUSH(climbed, at);
		}
		if (at != NO_PARENT && !members[at].is_placed && climbed.count)
			members[BH_LAST(climbed)].parent = NO_PARENT;
		while (climbed.count) {
			size_t index = climbed.at[--climbed.count];
			struct member *member = &members[index];
			if (builder->rows[index].vitals.pid == top)
				member->parent = NO_PARENT;
			member->is_placed = true;
			member->is_included = !top || builder->rows[index].vitals.pid == top ||
					      (member->parent != NO_PARENT &&
					       members[member->parent].is_included);
			if (member->is_included)
				BH_PUSH(builder->order, index);
		}
	}
	free(climbed.at);
}

static void list_subtrees(struct builder *builder)
{
	for (size_t i = builder->order.count; i--;) {
		struct member *member = &builder->members[builder->order.at[i]];
		const struct bh_process_row *row = &builder->rows[builder->order.at[i]];
		add(&member->sum, &member->own);
		add_to_application(builder, row->application, &member->own);
		if (member->parent != NO_PARENT) {
			add(&builder->members[member->parent].sum, &member->sum);
			builder->members[member->parent].has_children = true;
		}
		bool is_supervisor = row->duty == &bh_supervisor_duty;
		if (is_supervisor || member->has_children || builder->order.count == 1)
			BH_PUSH(builder->tree->subtrees,
				(struct bh_subtree_row){.process = row,
							.pid = row->vitals.pid,
							.name = row->vitals.name,
							.parent = row->vitals.parent,
							.application = row->application,
							.is_supervisor = is_supervisor,
							.sum = member->sum});
	}
}

static uint64_t sibling_key(const struct builder *builder, size_t index)
{
	return bh_mix(builder->rows[index].group_key, builder->members[index].parent);
}

// Between a master and its supervisor is a process that nobody thinks of.
static bool is_helper(const struct builder *builder, size_t index)
{
	size_t parent = builder->members[index].parent;
	return parent != NO_PARENT && builder->rows[parent].is_master &&
	       bh_site_is(builder->reading->node, builder->rows[index].origin, "application_master",
			  NULL);
}

static void fold(struct builder *builder)
{
	struct bh_tree *tree = builder->tree;
	struct bh_map named = {0};
	struct bh_map index = {0};
	BH_EACH(at, builder->order) {
		if (builder->rows[*at].vitals.name)
			++*bh_map_at(&named, sibling_key(builder, *at));
	}
	BH_EACH(at, builder->order) {
		struct member *member = &builder->members[*at];
		const struct bh_process_row *row = &builder->rows[*at];
		size_t above =
			member->parent == NO_PARENT ? 0 : builder->members[member->parent].branch;
		member->branch = above;
		if (is_helper(builder, *at))
			continue;
		bool stands_alone = row->is_master ||
				    (row->vitals.name &&
				     bh_map_get(&named, sibling_key(builder, *at)) <= MOST_NAMED);
		uint64_t key =
			bh_mix(bh_mix(stands_alone ? row->vitals.pid : row->group_key, above),
			       row->application);
		struct bh_branch_row first = {
			.id = tree->branches.count + 1,
			.above = above,
			.depth = above ? tree->branches.at[above - 1].depth + 1 : 0};
		struct bh_branch_row *branch = BH_INDEXED(tree->branches, &index, key, first);
		member->branch = branch->id;
		add(&branch->sum, &member->sum);
		if (!branch->count++ || member->sum.total_bytes > branch->largest_bytes) {
			branch->example = row;
			branch->pid = row->vitals.pid;
			branch->name = row->vitals.name;
			branch->application = row->application;
			branch->is_master = row->is_master;
			branch->origin = row->origin;
			branch->largest_bytes = member->sum.total_bytes;
		}
	}
	bh_map_deinit(&named);
	bh_map_deinit(&index);
}

// Ties go to the one that has more processes, so a parent comes before its child.
static int compare_sums(const struct bh_footprint *left, const struct bh_footprint *right)
{
	int by_size = bh_order(right->total_bytes, left->total_bytes);
	return by_size ? by_size : bh_order(right->process_count, left->process_count);
}

static int compare_subtrees(const void *a, const void *b)
{
	const struct bh_subtree_row *left = a;
	const struct bh_subtree_row *right = b;
	int by_sum = compare_sums(&left->sum, &right->sum);
	return by_sum ? by_sum : bh_order(left->pid, right->pid);
}

static int compare_branches(const void *a, const void *b)
{
	const struct bh_branch_row *left = a;
	const struct bh_branch_row *right = b;
	int by_sum = compare_sums(&left->sum, &right->sum);
	return by_sum ? by_sum : bh_order(left->pid, right->pid);
}

void bh_tree_init(struct bh_tree *tree, struct bh_reading *reading, bh_term top)
{
	*tree = (struct bh_tree){0};
	BH_AUTO_FREE struct member *members =
		bh_alloc(reading->processes.rows.count + 1, sizeof(*members));
	struct builder builder = {.tree = tree,
				  .reading = reading,
				  .rows = reading->processes.rows.at,
				  .members = members};
	measure(&builder, !top);
	put_in_order(&builder, top);
	list_subtrees(&builder);
	fold(&builder);
	BH_SORT_DOWN(tree->applications, sum.total_bytes);
	BH_SORT(tree->subtrees, compare_subtrees);
	BH_SORT(tree->branches, compare_branches);
	free(builder.order.at);
	bh_map_deinit(&builder.applications);
}

void bh_tree_deinit(struct bh_tree *tree)
{
	free(tree->applications.at);
	free(tree->subtrees.at);
	free(tree->branches.at);
	*tree = (struct bh_tree){0};
}
