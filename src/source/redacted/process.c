// The unit of a process, or of a part of a store.
#include "base/budget.h"
#include "source/redacted/redacted.h"

struct reading {
	struct bh_redacted *redacted;
	struct bh_term_reader terms;
	struct bh_process process;
	bh_words slots; // of all frames
	bool fits;      // in the budget
};

struct bh_owner bh_unit_owner(const struct bh_unit_entry *unit)
{
	uint32_t kind = unit->kind - BH_UNIT_REDACTED;
	return (struct bh_owner){kind < BH_OWNER_KINDS ? kind : BH_OF_PROCESS, unit->pid};
}

static uint64_t read_terms(struct reading *reading, bh_words *terms)
{
	uint64_t count = bh_tape_count(&reading->terms.tape);
	for (uint64_t i = 0; i < count; i++) {
		bh_term term = bh_redacted_read_term(&reading->terms);
		BH_PUSH(*terms, term);
	}
	return count;
}

static void read_binaries(struct reading *reading)
{
	struct bh_tape *tape = &reading->terms.tape;
	struct bh_process *process = &reading->process;
	for (uint64_t count = bh_tape_count(tape); count && !tape->has_fault; count--) {
		struct bh_binary binary = {0};
		bh_redacted_read_record(reading->redacted, tape, BH_RECORD_BINARY, &binary);
		binary.contents = binary.address;
		if (bh_process_binary(process, binary.address))
			bh_tape_fault(tape);
		BH_PUSH(process->binaries, binary);
		*bh_map_at(&process->binary_index, binary.address) = process->binaries.count;
	}
	for (uint64_t count = bh_tape_count(tape); count && !tape->has_fault; count--) {
		BH_PUSH(process->loans, (struct bh_loan){0});
		bh_redacted_read_record(reading->redacted, tape, BH_RECORD_LOAN,
					&BH_LAST(process->loans));
	}
	for (uint64_t count = bh_tape_count(tape); count; count--)
		BH_PUSH(process->resources, bh_tape_number(tape));
}

static void read_frames(struct reading *reading)
{
	struct bh_tape *tape = &reading->terms.tape;
	struct bh_process *process = &reading->process;
	for (uint64_t count = bh_tape_count(tape); count && !tape->has_fault; count--) {
		struct bh_frame frame = {.site = bh_redacted_read_site(reading->redacted, tape)};
		frame.slot_count = read_terms(reading, &reading->slots);
		BH_PUSH(process->frames, frame);
	}
	size_t used = 0;
	BH_EACH(frame, process->frames) {
		frame->slots = frame->slot_count ? reading->slots.at + used : NULL;
		used += frame->slot_count;
	}
}

static void read_messages(struct reading *reading)
{
	struct bh_tape *tape = &reading->terms.tape;
	struct bh_process *process = &reading->process;
	for (uint64_t count = bh_tape_count(tape); count && !tape->has_fault; count--) {
		struct bh_message message = {.overhead_bytes = (uint32_t)bh_tape_number(tape)};
		message.sender = bh_redacted_read_term(&reading->terms);
		struct bh_encoded_message encoded = {bh_tape_bytes(tape)};
		if (encoded.bytes.size) {
			encoded.decoded_bytes = bh_tape_number(tape);
			BH_PUSH(process->encoded, encoded);
			message.encoded = (uint32_t)process->encoded.count;
		} else {
			message.term = bh_redacted_read_term(&reading->terms);
		}
		BH_PUSH(process->messages, message);
	}
}

static void read_body(struct reading *reading, const struct bh_head *head)
{
	struct bh_tape *tape = &reading->terms.tape;
	struct bh_process *process = &reading->process;
	read_binaries(reading);
	read_frames(reading);
	read_terms(reading, &process->arguments);
	read_terms(reading, &process->dictionary);
	read_terms(reading, &process->vm_roots);
	for (uint64_t count = bh_tape_count(tape); count && !tape->has_fault; count--) {
		struct bh_row row = {.stored_bytes = bh_tape_number(tape)};
		row.term = bh_redacted_read_term(&reading->terms);
		BH_PUSH(process->rows, row);
	}
	read_messages(reading);
	bh_process_add_area(process, BH_REDACTED_HEAP, reading->terms.used_words,
			    reading->terms.words);
	process->left_out_words = bh_less(head->used_words, process->area_words);
	process->queued_words = head->queued_words;
	process->dictionary_words = head->dictionary_words;
	process->dead_resource_count = head->dead_resource_count;
	process->spare[0].size = head->spare_bytes;
}

// What the analyses take for granted of a part.
static bool is_sound(const struct bh_redacted *redacted, const struct bh_process *part)
{
	if (part->owner.kind == BH_OF_TIMERS)
		return part->rows.count == part->messages.count;
	return part->owner.kind != BH_OF_TABLE ||
	       redacted->lists.stores.tables.at[part->owner.id].type;
}

static struct bh_error *read_unit(struct reading *reading, uint64_t index)
{
	struct bh_redacted *redacted = reading->redacted;
	const struct bh_unit_entry *unit = &redacted->file.snapshot->units.at[index];
	struct bh_process *process = &reading->process;
	struct bh_term_reader *terms = &reading->terms;
	struct bh_head head = {.vitals = {.pid = unit->pid, .name = unit->name, .handle = index}};
	bh_redacted_read_record(redacted, &terms->tape, BH_RECORD_HEAD, &head);
	process->vitals = head.vitals;
	process->owner = bh_unit_owner(unit);
	if (redacted->has_crash) {
		redacted->tallies[index] = head.tally;
		process->vitals.tally = &redacted->tallies[index];
	}
	if (bh_has_terms(&head.vitals) && !reading->fits) {
		if (process->owner.kind != BH_OF_PROCESS)
			return bh_error_create(
				BH_TOO_LARGE,
				"a table's row or a persistent term is over --max-memory");
		process->vitals.gap = BH_GAP_TOO_LARGE;
	} else if (bh_has_terms(&head.vitals)) {
		terms->size_words = unit->size_words;
		terms->words = bh_bulk_create(terms->size_words * BH_WORD);
		terms->serial = bh_mix(0, index);
		read_body(reading, &head);
	}
	return terms->tape.has_fault || !is_sound(redacted, process)
		       ? bh_redacted_malformed("terms")
		       : NULL;
}

struct bh_error *bh_redacted_visit(struct bh_redacted *redacted, uint64_t index, unsigned worker,
				   bh_visit *visit, void *context)
{
	BH_AUTO_FREE char *bytes = NULL;
	struct reading reading = {.redacted = redacted,
				  .terms = {.redacted = redacted, .base = BH_REDACTED_HEAP}};
	struct bh_unit_entry unit = redacted->file.snapshot->units.at[index];
	// Of a process that is too large, only the head is wanted.
	uint64_t needed = bh_unit_memory_needed(&unit);
	reading.fits = needed <= redacted->file.max_memory_bytes && bh_budget_fits(needed);
	if (!reading.fits)
		unit.size = bh_min(unit.size, BH_PAGE);
	BH_TRY(bh_redacted_load(redacted, &unit, worker, &bytes, &reading.terms.tape));
	bh_process_init(&reading.process, &redacted->node);
	struct bh_error *error = read_unit(&reading, index);
	free(reading.terms.open.at);
	error = error ? error : visit(context, &reading.process, worker);
	bh_process_deinit(&reading.process);
	bh_bulk_destroy(reading.terms.words, reading.terms.size_words * BH_WORD);
	free(reading.slots.at);
	return error;
}
