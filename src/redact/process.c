#include "redact/process.h"

#include "redact/encoded.h"
#include "redact/order.h"

static void put_head(struct bh_term_writer *writer, const struct bh_process *process,
		     struct bh_stores *stores, const struct bh_marks *marks)
{
	struct bh_head head = {.vitals = process->vitals,
			       .used_words = process->area_words,
			       .queued_words = process->queued_words,
			       .dictionary_words = process->dictionary_words};
	if (process->vitals.tally)
		head.tally = *process->vitals.tally;
	for (size_t i = 0; stores && i < BH_COUNT(process->spare); i++)
		head.spare_bytes += stores->operations->resident_bytes(stores, process->spare[i]);
	for (size_t i = 0; marks && i < process->resources.count; i++)
		head.dead_resource_count += !bh_is_resource_live(marks, i);
	bh_put_record(&writer->out, &writer->notes, BH_RECORD_HEAD, &head);
}

// The VM lists binaries as it copied them, which in a large map is by the hashes of the keys.
static void put_binaries(struct bh_term_writer *writer, const struct bh_process *process)
{
	bh_text *out = &writer->out;
	const struct bh_key *key = writer->notes.symbols->key;
	BH_AUTO_FREE uint64_t *order =
		bh_key_order(key, process->binaries.count ? process->binaries.at->address : 0,
			     process->binaries.count);
	bh_put_number(out, process->binaries.count);
	for (size_t i = 0; i < process->binaries.count; i++)
		bh_put_record(out, &writer->notes, BH_RECORD_BINARY,
			      &process->binaries.at[order[i]]);
	bh_put_number(out, process->loans.count);
	BH_EACH(loan, process->loans)
		bh_put_record(out, &writer->notes, BH_RECORD_LOAN, loan);
	bh_put_number(out, process->resources.count);
	for (int is_live = 1; is_live >= 0; is_live--) {
		for (size_t i = 0; i < process->resources.count; i++) {
			if (bh_is_resource_live(writer->marks, i) == is_live)
				bh_put_number(out, bh_key_address(key, process->resources.at[i]));
		}
	}
}

static void put_terms(struct bh_term_writer *writer, const bh_term *terms, size_t count)
{
	bh_put_number(&writer->out, count);
	for (size_t i = 0; i < count; i++)
		bh_put_term(writer, terms[i], BH_ROLE_ANY);
}

static void put_rows(struct bh_term_writer *writer, const struct bh_process *part,
		     const struct bh_stores *stores)
{
	const struct bh_ets *table =
		part->owner.kind == BH_OF_TABLE ? &stores->tables.at[part->owner.id] : NULL;
	bool is_bag = table && strstr(table->type, "bag");
	bh_put_number(&writer->out, part->rows.count);
	BH_EACH(row, part->rows) {
		bh_put_number(&writer->out, row->stored_bytes);
		if (is_bag)
			bh_put_bag_row(writer, row->term, table->key_position);
		else
			bh_put_term(writer, row->term, BH_ROLE_ANY);
	}
}

static void put_messages(struct bh_term_writer *writer, const struct bh_process *process)
{
	BH_AUTO_TEXT bh_text redacted = {0};
	bh_put_number(&writer->out, process->messages.count);
	BH_EACH(message, process->messages) {
		const struct bh_encoded_message *encoded =
			message->encoded ? &process->encoded.at[message->encoded - 1] : NULL;
		bh_put_number(&writer->out, message->overhead_bytes);
		bh_put_message_sender(writer, message->sender);
		redacted.count = 0;
		if (encoded)
			bh_redact_encoded(&redacted, writer->notes.symbols->key, process->node,
					  encoded->bytes);
		bh_put_bytes(&writer->out, (struct bh_bytes){redacted.at, redacted.count});
		if (encoded)
			bh_put_number(&writer->out, encoded->decoded_bytes);
		else
			bh_put_term(writer, message->term, BH_ROLE_ANY);
	}
}

void bh_put_process(struct bh_term_writer *writer, struct bh_process *process,
		    struct bh_stores *stores)
{
	writer->position = 0;
	if (!bh_has_terms(&process->vitals)) {
		put_head(writer, process, stores, NULL);
		return;
	}
	struct bh_marks marks;
	bh_marks_init(&marks, process);
	put_head(writer, process, stores, &marks);
	bh_begin_terms(writer, &marks);
	put_binaries(writer, process);
	bh_put_number(&writer->out, process->frames.count);
	BH_EACH(frame, process->frames) {
		bh_put_number(&writer->out, bh_note_site(&writer->notes, frame->site));
		put_terms(writer, frame->slots, frame->slot_count);
	}
	put_terms(writer, process->arguments.at, process->arguments.count);
	bh_reorder_entries(writer->notes.symbols->key, process, process->vitals.pid,
			   process->dictionary.at, process->dictionary.count);
	put_terms(writer, process->dictionary.at, process->dictionary.count);
	put_terms(writer, process->vm_roots.at, process->vm_roots.count);
	put_rows(writer, process, stores);
	put_messages(writer, process);
	bh_end_terms(writer);
	bh_marks_deinit(&marks);
}
