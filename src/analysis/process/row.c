#include "analysis/process/row.h"

#include "term/print.h"

#define LABEL_WIDTH 80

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
	row->sole_binary_bytes = row->own_binary_bytes = marks->roots.binary_bytes;
	row->sole_backlog_binary_bytes = row->backlog_binary_bytes = marks->mailbox.binary_bytes;
	if (!process->vitals.has_hidden_roots && !marks->roots.faults)
		row->live_bytes = row->reached_bytes;
	if (process->vitals.gap == BH_WHOLE && !marks->mailbox.faults)
		row->mailbox_bytes = row->backlog_bytes;
}

// A dump lacks the binaries that no written term reaches, and the virtual heaps show when it does.
static bool lacks_binaries(const struct bh_vitals *vitals)
{
	const struct bh_tally *tally = vitals->tally;
	return vitals->gap == BH_GAP_PARTIAL ||
	       (tally && bh_has_terms(vitals) &&
		(tally->has_orphan_slices ||
		 bh_known(tally->binary_bytes) > 2 * tally->handle_bytes));
}

void bh_process_row_init(struct bh_process_row *row, struct bh_process *process,
			 const struct bh_marks *marks, struct bh_style style)
{
	const struct bh_vitals *vitals = &process->vitals;
	bool is_partial = vitals->gap == BH_GAP_PARTIAL && !vitals->tally;
	*row = (struct bh_process_row){
		.vitals = *vitals,
		.count = 1,
		.label = read_label(process, style),
		.behaviour = bh_find_states(process, style, NULL),
		.status = bh_status_name(vitals->status),
		.unread = vitals->gap ? bh_gap_name(vitals->gap) : NULL,
		.origin = find_origin(process),
		.live_bytes = BH_UNKNOWN,
		.mailbox_bytes = vitals->message_count ? BH_UNKNOWN : 0,
		.message_count = is_partial ? BH_UNKNOWN : vitals->message_count,
		.binary_bytes = lacks_binaries(vitals) ? BH_UNKNOWN : vitals->binary_bytes,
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

bool bh_process_row_add_detail(struct bh_process_row *row, struct bh_marks *marks,
			       const struct bh_view *view)
{
	row->detail = bh_alloc(1, sizeof(*row->detail));
	struct bh_error *error = bh_detail_init(row->detail, marks, view);
	row->lacks_room = error && error->kind == BH_TOO_LARGE;
	if (row->lacks_room) {
		bh_detail_deinit(row->detail);
		free(row->detail);
		row->detail = NULL;
	}
	bool is_sound = !error || row->lacks_room;
	bh_error_destroy(error);
	return is_sound;
}

void bh_process_row_deinit(struct bh_process_row *row)
{
	free(row->label);
	if (row->detail)
		bh_detail_deinit(row->detail);
	free(row->detail);
}
