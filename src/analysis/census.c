#include "analysis/census.h"

#include "model/print.h"

#define LABEL_WIDTH 80
#define ROWS_AT_A_TIME 4096
#define SMALLEST_COPY (4 * BH_KIB)
#define COPY_SHARE 50                        // a term counts from this fraction of a process's data
#define LARGEST_FINGERPRINTED (256 * BH_MIB) // few nodes have room for many copies of more

static char *read_label(struct bh_process *process, struct bh_style style)
{
	bh_term label = bh_dictionary_get(process, "$process_label");
	bh_text text = {0};
	if (!label)
		return NULL;
	if (bh_is_atom(label)) {
		struct bh_bytes name = bh_plain_atom(process->node, style, label);
		bh_text_append(&text, name.at, name.size);
	} else {
		bh_print_preview(&text, process, style, label, LABEL_WIDTH);
	}
	return bh_text_take(&text);
}

// Every process spawned with a fun begins in erlang:apply/2; the base of its stack says more.
static const struct bh_site *find_origin(const struct bh_process *process)
{
	const struct bh_site *initial = process->vitals.initial_call;
	if (process->frames.count && BH_LAST(process->frames).site &&
	    bh_site_is(process->node, initial, "erlang", "apply"))
		return BH_LAST(process->frames).site;
	return initial;
}

// Messages are in the queue's bytes already, unless they have been moved onto the heap.
static void measure_terms(struct bh_process_row *row, const struct bh_process *process,
			  const struct bh_marks *marks)
{
	row->reached_bytes =
		(marks->roots.words + process->dictionary_words) * bh_word_bytes(process->node);
	row->backlog_bytes = marks->mailbox.words * bh_word_bytes(process->node);
	BH_EACH(message, process->messages)
		row->backlog_bytes += message->overhead_bytes;
	BH_EACH(message, process->encoded)
		row->backlog_bytes += message->decoded_bytes;
	row->own_binary_bytes = marks->roots.binary_bytes;
	row->backlog_binary_bytes = marks->mailbox.binary_bytes;
	if (!process->vitals.has_hidden_roots && !marks->roots.faults)
		row->live_bytes = row->reached_bytes;
	if (process->vitals.gap == BH_WHOLE && !marks->mailbox.faults)
		row->mailbox_bytes = row->backlog_bytes;
}

void bh_process_row_init(struct bh_process_row *row, struct bh_process *process,
			 const struct bh_marks *marks, struct bh_style style)
{
	const struct bh_vitals *vitals = &process->vitals;
	bool is_partial = vitals->gap == BH_GAP_PARTIAL && !vitals->tally;
	*row = (struct bh_process_row){
		.vitals = *vitals,
		.label = read_label(process, style),
		.behaviour = bh_find_states(process, style, NULL),
		.status = bh_status_name(vitals->status),
		.unread = vitals->gap ? bh_gap_name(vitals->gap) : NULL,
		.origin = find_origin(process),
		.live_bytes = BH_UNKNOWN,
		.mailbox_bytes = vitals->message_count ? BH_UNKNOWN : 0,
		.message_count = is_partial ? BH_UNKNOWN : vitals->message_count,
		.binary_bytes = vitals->gap == BH_GAP_PARTIAL ? BH_UNKNOWN : vitals->binary_bytes,
		.link_count = is_partial ? BH_UNKNOWN : vitals->ties.counts[BH_LINK],
		.monitor_count = is_partial ? BH_UNKNOWN : vitals->ties.counts[BH_MONITORING],
		.monitored_by_count = is_partial ? BH_UNKNOWN : vitals->ties.counts[BH_MONITORED],
		.backlog_bytes = bh_known(vitals->queue_bytes),
	};
	if (marks)
		measure_terms(row, process, marks);
	row->unclaimed_bytes =
		bh_least_bytes(vitals) + row->own_binary_bytes + row->backlog_binary_bytes;
}

void bh_process_row_deinit(struct bh_process_row *row)
{
	free(row->label);
	if (row->detail)
		bh_detail_deinit(row->detail);
	free(row->detail);
}

void bh_census_fingerprint(struct bh_marks *marks, bh_fingerprints *prints)
{
	uint64_t bytes = marks->roots.words * BH_WORD;
	// Fingerprints count in 64-bit words, which a 32-bit crash dump does not have.
	if (bytes >= SMALLEST_COPY && bytes <= LARGEST_FINGERPRINTED &&
	    bh_word_bytes(marks->process->node) == BH_WORD)
		bh_fingerprint(marks, bh_max(SMALLEST_COPY, bytes / COPY_SHARE), prints);
}

struct survey {
	struct bh_source *source;
	const struct bh_census_plan *plan;
	struct bh_census *parts; // one for each job
	atomic_uint_fast64_t faulty;
	_Atomic bh_term faulty_pid;
};

static void study(struct survey *survey, struct bh_census *part, struct bh_process_row *row,
		  struct bh_marks *marks)
{
	const struct bh_census_plan *plan = survey->plan;
	struct bh_error *error = NULL;
	if (row->unclaimed_bytes >= plan->detail_bytes) {
		row->detail = bh_alloc(1, sizeof(*row->detail));
		error = bh_detail_init(row->detail, marks, &plan->view);
	}
	if (error || bh_has_faults(marks)) {
		survey->faulty++;
		survey->faulty_pid = row->vitals.pid;
	}
	bh_error_destroy(error);
	bh_fingerprints prints = {0};
	if (plan->with_fingerprints)
		bh_census_fingerprint(marks, &prints);
	BH_EACH(print, prints)
		BH_PUSH(part->copies, (struct bh_copy_row){*print, row->vitals.pid});
	free(prints.at);
}

static struct bh_error *count_process(void *context, struct bh_process *process, unsigned worker)
{
	struct survey *survey = context;
	struct bh_census *part = &survey->parts[worker];
	struct bh_process_row row;
	if (bh_has_terms(&process->vitals) && !process->vitals.is_skimmed) {
		struct bh_marks marks;
		bh_marks_init(&marks, process);
		bh_process_row_init(&row, process, &marks, survey->plan->view.style);
		study(survey, part, &row, &marks);
		if (survey->plan->also)
			survey->plan->also(survey->plan->context, &marks, &row, worker);
		bh_marks_deinit(&marks);
	} else {
		bh_process_row_init(&row, process, NULL, survey->plan->view.style);
	}
	BH_PUSH(part->rows, row);
	return NULL;
}

struct bh_error *bh_census_init(struct bh_census *census, struct bh_source *source,
				const struct bh_census_plan *plan)
{
	BH_AUTO_FREE struct bh_census *parts = bh_alloc(source->options.jobs, sizeof(*parts));
	struct survey survey = {source, plan, parts};
	struct bh_error *error = bh_source_sweep(source, count_process, &survey);
	*census = parts[0];
	for (struct bh_census *part = parts + 1; part < parts + source->options.jobs; part++) {
		// The room is given back on the way, so that the rows are never there twice.
		while (part->rows.count) {
			BH_PUSH(census->rows, part->rows.at[--part->rows.count]);
			if (part->rows.count % ROWS_AT_A_TIME == 1)
				part->rows.at = bh_resize(part->rows.at, part->rows.count,
							  sizeof(*part->rows.at));
		}
		BH_EACH(copy, part->copies)
			BH_PUSH(census->copies, *copy);
		free(part->rows.at);
		free(part->copies.at);
	}
	BH_SORT(census->rows, bh_compare_sizes);
	census->is_exact = true;
	BH_EACH(row, census->rows) {
		census->memory_bytes += bh_least_bytes(&row->vitals);
		census->is_exact &= row->vitals.memory_bytes != BH_UNKNOWN;
	}
	if (survey.faulty)
		bh_source_note_faults(source, survey.faulty_pid, survey.faulty);
	return error;
}

void bh_census_deinit(struct bh_census *census)
{
	BH_EACH(row, census->rows)
		bh_process_row_deinit(row);
	free(census->rows.at);
	free(census->copies.at);
}

static int compare_groups(const void *a, const void *b)
{
	const struct bh_group_row *left = a;
	const struct bh_group_row *right = b;
	int by_size = bh_order(right->least_bytes, left->least_bytes);
	return by_size ? by_size : bh_order(left->largest, right->largest);
}

void bh_groups_init(bh_group_rows *groups, const struct bh_census *census)
{
	*groups = (bh_group_rows){0};
	struct bh_map numbers = {0};
	BH_EACH(row, census->rows) {
		const struct bh_site *origin = row->origin;
		uint64_t *number = bh_map_at(&numbers, bh_origin_key(origin));
		if (!*number || !groups->at) {
			BH_PUSH(*groups, (struct bh_group_row){
						 origin, row->behaviour, row->vitals.pid,
						 .largest_bytes = bh_least_bytes(&row->vitals)});
			*number = groups->count;
		}
		struct bh_group_row *group = &groups->at[*number - 1];
		group->count++;
		group->least_bytes += bh_least_bytes(&row->vitals);
		group->memory_bytes = bh_sum(group->memory_bytes, row->vitals.memory_bytes);
		group->live_bytes = bh_sum(group->live_bytes, row->live_bytes);
		group->mailbox_bytes = bh_sum(group->mailbox_bytes, row->mailbox_bytes);
		group->message_count = bh_sum(group->message_count, row->message_count);
		BH_PUSH(group->members, (uint64_t)(row - census->rows.at));
	}
	bh_map_deinit(&numbers);
	BH_SORT(*groups, compare_groups);
}

void bh_groups_deinit(bh_group_rows *groups)
{
	BH_EACH(group, *groups)
		free(group->members.at);
	free(groups->at);
}
