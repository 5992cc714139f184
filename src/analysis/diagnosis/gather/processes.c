// What the suspects of a case are doing, and what the largest holds.
#include "analysis/diagnosis/gather/gather.h"

#define LONGEST_CHAIN 32 // of calls
#define LEAST_LIKE 3

void bh_revisit(struct bh_verdict *verdict, const struct bh_process_row *row, bh_visit *visit,
		void *context)
{
	struct bh_source *source = verdict->source;
	if (bh_has_terms(&row->vitals))
		bh_error_destroy(
			bh_source_reload(source, bh_listing_of(&row->vitals), visit, context));
}

struct inquiry {
	const struct bh_view *view;
	struct bh_process_row *row;
};

static struct bh_error *make_detail(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	struct inquiry *inquiry = context;
	inquiry->row->lacks_room = process->vitals.gap == BH_GAP_TOO_LARGE;
	if (!bh_has_terms(&process->vitals))
		return NULL;
	struct bh_marks marks;
	bh_marks_init(&marks, process);
	bh_process_row_add_detail(inquiry->row, &marks, inquiry->view);
	bh_marks_deinit(&marks);
	return NULL;
}

const struct bh_detail *bh_detail_of(struct bh_verdict *verdict, struct bh_process_row *row)
{
	if (!row->detail)
		bh_revisit(verdict, row, make_detail, &(struct inquiry){&verdict->view, row});
	return row->detail;
}

struct search {
	struct bh_style style;
	bh_addr binary;
	char *path;
};

static struct bh_error *find_path(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	struct search *search = context;
	struct bh_marks marks;
	bh_marks_init(&marks, process);
	search->path = bh_path_to_binary(&marks, search->style, search->binary);
	bh_marks_deinit(&marks);
	return NULL;
}

// The reading finds the paths for only some of very many holders.
char *bh_pinned_path_of(struct bh_verdict *verdict, const struct bh_process_row *row)
{
	const struct bh_binary_sum *sum = row->binaries;
	if (!sum || !sum->pinned_bytes)
		return NULL;
	if (sum->pinned_path)
		return bh_format("%s", sum->pinned_path);
	struct search search = {.style = verdict->view.style, .binary = sum->worst_binary};
	bh_revisit(verdict, row, find_path, &search);
	return search.path;
}

struct chain {
	struct bh_process_row *root;
	bool is_ring, is_relayed;
};

// Of a ring, the root is the member with the lowest pid, so that all who wait for it agree.
static struct chain follow_calls(struct bh_verdict *verdict, const struct bh_process_row *row)
{
	struct chain chain = {.is_relayed = true};
	struct bh_process_row *lowest = NULL;
	for (int steps = 0; steps < 2 * LONGEST_CHAIN; steps++) {
		struct bh_process_row *next = bh_reading_process(&verdict->reading, row->callee);
		if (!next)
			return chain;
		chain.is_relayed &= !next->own_frame && !bh_is_own(verdict->node, next->origin);
		row = chain.root = next;
		if (steps >= LONGEST_CHAIN && (!lowest || next->vitals.pid < lowest->vitals.pid))
			lowest = next;
	}
	return (struct chain){.root = lowest, .is_ring = true};
}

struct bh_process_row *bh_root_of(struct bh_verdict *verdict, const struct bh_process_row *row)
{
	return row->callee ? follow_calls(verdict, row).root : NULL;
}

static void gather_root(struct bh_case *found, const struct bh_process_row *row)
{
	struct bh_process_evidence *processes = &found->evidence.processes;
	struct chain chain = follow_calls(found->verdict, row);
	if (!chain.root)
		return;
	processes->root = chain.root->vitals.pid;
	processes->root_doing = chain.root->doing;
	processes->root_messages = bh_known(chain.root->vitals.message_count);
	processes->is_deadlock = chain.is_ring;
	processes->is_relayed = chain.is_relayed;
}

// That of the middle one among the other members of the group.
static uint64_t usual_size(const struct bh_case *found)
{
	const struct bh_group_row *group = found->suspects.group;
	if (!group || group->count < found->suspects.count + LEAST_LIKE)
		return 0;
	uint64_t passed = 0;
	BH_EACH(member, group->members) {
		const struct bh_process_row *row =
			bh_process_at(&found->verdict->reading.processes, *member);
		passed += row->count;
		if (passed > (group->count + found->suspects.count) / 2)
			return bh_whole_size(row) / row->count;
	}
	return 0;
}

void bh_gather_processes(struct bh_case *found)
{
	struct bh_process_evidence *processes = &found->evidence.processes;
	const struct bh_process_row *largest = found->suspects.largest;
	const struct bh_library *library =
		largest->origin ? bh_library_of(found->verdict->node, largest->origin->module)
				: NULL;
	double weights[BH_PAUSED + 1] = {0};
	double total = 1;
	*processes = (struct bh_process_evidence){
		.count = found->suspects.count,
		.bytes = bh_whole_size(largest),
		.data_bytes = bh_data_size(largest),
		.stack_bytes = bh_known(largest->vitals.stack_bytes),
		.binary_bytes = largest->own_binary_bytes,
		.message_count = bh_known(largest->vitals.message_count),
		.usual_bytes = usual_size(found),
		.is_server = largest->behaviour,
		.is_runtime = library && largest->vitals.name && !largest->own_frame,
		.is_job = largest->duty && largest->duty->is_job,
		.has_passed_over = bh_source_has(found->verdict->source, BH_HAS_HEAPS)
					   ? largest->vitals.has_passed_over
					   : largest->doing == BH_RECEIVING};
	BH_EACH(row, found->suspects.rows) {
		double weight = (double)(bh_whole_size(*row) +
					 ((*row)->binaries ? (*row)->binaries->dead_bytes : 0));
		total += weight;
		weights[(*row)->doing] += weight;
		if (weights[(*row)->doing] > weights[processes->doing])
			processes->doing = (*row)->doing;
	}
	processes->idle_share = 1 - (weights[BH_AT_WORK] + 1) / total;
	if (largest->callee)
		gather_root(found, largest);
}

// The data of a piece of work is in the variables of calls that have not returned. A loop that
// waits for its next message with the data at hand is a server, although it has no behaviour.
static bool holds_work(const struct bh_process_row *row, const struct bh_clues *clues)
{
	return !clues->is_kept && row->doing != BH_IDLE &&
	       !(row->doing == BH_RECEIVING && clues->is_at_hand);
}

void bh_gather_clues(struct bh_case *found)
{
	struct bh_process_evidence *processes = &found->evidence.processes;
	struct bh_process_row *largest = found->suspects.largest;
	const struct bh_detail *detail = bh_detail_of(found->verdict, largest);
	if (!detail)
		return;
	const struct bh_clues *clues = found->clues = &detail->clues;
	processes->text_bytes = clues->text_bytes;
	processes->is_kept = clues->is_kept;
	processes->is_job |= holds_work(largest, clues);
	processes->is_formatting = clues->formatter;
	processes->captured_bytes = clues->captured_bytes;
	processes->repeat = clues->repeat;
	processes->repeated_bytes = clues->repeated_bytes;
	processes->walks_list = bh_is_list_walker(found->verdict->node, clues->repeated);
	processes->is_looping = bh_is_idle(largest) && largest->doing != BH_CALLING &&
				clues->repeated && largest->own_frame &&
				clues->repeated->module == largest->own_frame->module;
	bh_gather_entries(found, &clues->entries);
}
