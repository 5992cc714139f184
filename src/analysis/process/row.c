#include "analysis/process/row.h"

#include "term/print.h"

#define LABEL_WIDTH 80
#define CALL_FRAMES 3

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

static const struct bh_site *find_own_frame(const struct bh_process *process)
{
	bh_term passed = BH_NONE;
	BH_EACH(frame, process->frames) {
		if (!frame->site || frame->site->module == passed)
			continue;
		if (bh_is_own(process->node, frame->site))
			return frame->site;
		passed = frame->site->module;
	}
	return !process->frames.count && bh_is_own(process->node, process->vitals.current)
		       ? process->vitals.current
		       : NULL;
}

// A caller monitors whom it calls. With other monitors too, the pid that it kept for its error
// message has to do.
static bh_term find_callee(const struct bh_process *process, enum bh_doing doing)
{
	bh_term callee = doing == BH_CALLING ? process->vitals.ties.monitored_peer : BH_NONE;
	for (size_t i = 0; doing == BH_CALLING && i < bh_min(process->frames.count, CALL_FRAMES);
	     i++) {
		const struct bh_frame *frame = &process->frames.at[i];
		for (uint64_t k = 0; !callee && frame->site && k < frame->slot_count; k++) {
			if (bh_is_local_pid(frame->slots[k]) &&
			    frame->slots[k] != process->vitals.pid &&
			    bh_is_among(bh_atom_text(process->node, frame->site->function),
					"call* do_call"))
				callee = frame->slots[k];
		}
	}
	return callee;
}

// The state of an application's master is a record that holds {appl_data, Name, ...}.
static bh_term read_application(struct bh_process *process, const struct bh_site *origin)
{
	struct bh_node *node = process->node;
	if (!bh_site_is(node, origin, "application_master", "init") || !process->frames.count)
		return BH_NONE;
	for (uint64_t i = 0; i < process->frames.at->slot_count; i++) {
		struct bh_object state = bh_open(process, process->frames.at->slots[i]);
		for (uint64_t k = 0; state.kind == BH_TUPLE && k < state.child_count; k++) {
			struct bh_object data = bh_open(process, state.children[k]);
			if (data.kind == BH_TUPLE && data.child_count > 1 &&
			    bh_atom_is(node, data.children[0], "appl_data") &&
			    bh_is_atom(data.children[1]))
				return data.children[1];
		}
	}
	return BH_NONE;
}

static void identify(struct bh_process_row *row, struct bh_process *process, struct bh_style style)
{
	row->duty = bh_find_duty(process, style, row->origin, &row->topic);
	row->group_key = bh_origin_key(row->origin);
	if (row->duty && row->duty->has_sorts)
		row->group_key = bh_mix(bh_mix(row->group_key, bh_text_key(row->duty->one)),
					bh_text_key(row->topic));
	row->own_frame = find_own_frame(process);
	row->doing = bh_doing_of(process->node, &process->vitals);
	row->callee = find_callee(process, row->doing);
	row->application = read_application(process, row->origin);
	row->is_master = row->application;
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
		.origin = bh_origin_of(process),
		.live_bytes = BH_UNKNOWN,
		.mailbox_bytes = vitals->message_count ? BH_UNKNOWN : 0,
		.message_count = is_partial ? BH_UNKNOWN : vitals->message_count,
		.binary_bytes = lacks_binaries(vitals) ? BH_UNKNOWN : vitals->binary_bytes,
		.link_count = is_partial ? BH_UNKNOWN : vitals->ties.counts[BH_LINK],
		.monitor_count = is_partial ? BH_UNKNOWN : vitals->ties.counts[BH_MONITORING],
		.monitored_by_count = is_partial ? BH_UNKNOWN : vitals->ties.counts[BH_MONITORED],
		.backlog_bytes = bh_known(vitals->queue_bytes),
	};
	identify(row, process, style);
	if (marks)
		measure_terms(row, process, marks);
	row->spare_bytes =
		vitals->tally ? bh_less(vitals->tally->unused_bytes, bh_known(vitals->stack_bytes))
			      : bh_less(bh_known(vitals->heap_bytes),
					bh_used_bytes(process) + bh_known(vitals->stack_bytes));
	row->unclaimed_bytes = bh_whole_size(row);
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
	free(row->topic);
	if (row->detail)
		bh_detail_deinit(row->detail);
	free(row->detail);
}
