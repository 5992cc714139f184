#include "erts/reader.h"

#include "base/budget.h"
#include "erts/code.h"
#include "term/object.h"

#define MOST_ARGUMENTS 1024
#define OWN_ARGUMENTS 6
#define RECEIVE_MARKERS 8
#define SAVED_CALLS_SLOT 1
#define NATIVE_CALL_SLOT 5
#define LONGEST_BUCKET 1024
#define PEEKED_STACK (64 * BH_KIB)
#define GLANCED_BUCKETS 256

static void claim_heaps(struct bh_reader *reader)
{
	bh_reader_claim(reader, BH_FIELD(&reader->header, old_heap), BH_USE_HEAP);
	bh_reader_claim(reader, BH_FIELD(&reader->header, heap), BH_USE_HEAP);
	bh_reader_claim(reader, BH_FIELD(&reader->header, abandoned_heap), BH_USE_HEAP);
}

// A message that was received lends its fragments to the process until the next collection.
static struct bh_error *read_own_fragments(struct bh_reader *reader)
{
	const struct bh_header *header = &reader->header;
	uint64_t used_words = 0;
	BH_TRY(bh_read_fragments(reader, BH_FIELD(header, fragments), BH_USE_HEAP, &used_words));
	struct bh_ring_check ring = {0};
	uint64_t message[2];
	for (bh_addr at = BH_FIELD(header, message_fragments); at; at = message[0]) {
		if (bh_closes_ring(&ring, at) ||
		    !bh_read(reader->memory, at, sizeof(message), message))
			return bh_reader_fault("the list of received messages is malformed");
		bh_reader_claim(reader, at, BH_USE_HEAP);
		BH_TRY(bh_read_fragments(reader, bh_message_fragment(at, message[1]), BH_USE_HEAP,
					 &used_words));
	}
	if (!used_words != !BH_FIELD(header, fragment_words))
		return bh_reader_fault("the heap fragments do not add up");
	return NULL;
}

static struct bh_error *read_heaps(struct bh_reader *reader)
{
	struct bh_heaps *heaps = &reader->heaps;
	if (!bh_header_heaps(&reader->header, reader->memory, heaps))
		return bh_reader_fault("the bounds of a heap are out of order");
	reader->process->vitals.stack_bytes = heaps->stack.size;
	bh_addr top = bh_span_end(heaps->fresh.start ? heaps->fresh : heaps->young);
	reader->process->spare[0] = (struct bh_span){top, heaps->stack.start - top};
	reader->process->spare[1] =
		(struct bh_span){bh_span_end(heaps->old), heaps->old_block.size - heaps->old.size};
	claim_heaps(reader);
	bh_reader_note(reader, heaps->old_block.start, heaps->old_block.size);
	bh_reader_note(reader, heaps->young_block.start, heaps->young_block.size);
	bh_reader_note(reader, heaps->stack_block.start, heaps->stack_block.size);
	BH_TRY(bh_read_area(reader, heaps->old));
	BH_TRY(bh_read_area(reader, heaps->young));
	BH_TRY(bh_read_area(reader, heaps->fresh));
	bool wants_stack = reader->depth >= BH_READ_LOG ||
			   (reader->depth == BH_READ_PEEK && heaps->stack.size <= PEEKED_STACK);
	if (wants_stack && !bh_reader_keep(reader, heaps->stack, &reader->stack))
		return bh_reader_fault("the stack is unreadable");
	return read_own_fragments(reader);
}

static bool read_terms(struct bh_reader *reader, bh_addr address, uint64_t count, bh_words *terms)
{
	if (count > MOST_ARGUMENTS)
		return false;
	bh_reader_note(reader, address, count * BH_WORD);
	if (!count)
		return true;
	BH_RESERVE(*terms, count);
	if (!bh_read(reader->memory, address, count * BH_WORD, terms->at + terms->count))
		return false;
	terms->count += count;
	return true;
}

static struct bh_error *read_arguments(struct bh_reader *reader)
{
	const struct bh_header *header = &reader->header;
	const struct bh_profile *profile = &reader->vm->profile;
	uint64_t count = bh_load(header->bytes, profile->arity, reader->vm->release->arity_width);
	bh_addr address = BH_FIELD(header, arguments);
	bool are_own = address == header->address + profile->own_arguments;
	bh_reader_note(reader, header->address + profile->own_arguments, OWN_ARGUMENTS * BH_WORD);
	if (!are_own) {
		reader->other_bytes += count * BH_WORD;
		bh_reader_claim(reader, address, BH_USE_PROCESS);
	}
	if (!address ||
	    (are_own ? count > OWN_ARGUMENTS : address - header->address < profile->process_size) ||
	    !read_terms(reader, address, count, &reader->process->arguments))
		return bh_reader_fault("the saved arguments are malformed");
	return NULL;
}

static struct bh_error *read_dictionary(struct bh_reader *reader, uint64_t most_buckets)
{
	enum {
		MASK,
		USED,
		CAPACITY
	};
	bh_addr address = BH_FIELD(&reader->header, dictionary);
	uint32_t head[BH_DICTIONARY_HEADER / 4];
	if (!address)
		return NULL;
	if (address % BH_WORD || !bh_read(reader->memory, address, sizeof(head), head) ||
	    head[USED] > head[CAPACITY] || !head[MASK] || (head[MASK] & (head[MASK] + 1)))
		return bh_reader_fault("the dictionary is malformed");
	reader->other_bytes += sizeof(head) + head[CAPACITY] * BH_WORD;
	bh_reader_claim(reader, address, BH_USE_PROCESS);
	bh_reader_note(reader, address + sizeof(head), head[CAPACITY] * BH_WORD);
	if (reader->depth == BH_READ_SIZES || head[USED] > most_buckets)
		return NULL;
	reader->bucket_count = head[USED];
	return bh_reader_keep(reader,
			      (struct bh_span){address + sizeof(head), head[USED] * BH_WORD},
			      &reader->buckets)
		       ? NULL
		       : bh_reader_fault("the dictionary is unreadable");
}

static struct bh_error *read_specific_data(struct bh_reader *reader)
{
	bh_addr address = BH_FIELD(&reader->header, specific_data);
	uint64_t slots[NATIVE_CALL_SLOT + 1];
	if (!address)
		return NULL;
	if (address % BH_WORD || !bh_read(reader->memory, address, sizeof(slots), slots) ||
	    (slots[0] && !bh_is_atom(slots[0])))
		return bh_reader_fault("the process-specific data is malformed");
	reader->other_bytes += reader->vm->profile.specific_data_size;
	bh_reader_claim(reader, address, BH_USE_PROCESS);
	if (slots[SAVED_CALLS_SLOT])
		reader->other_bytes +=
			(2 + (uint32_t)bh_peek(reader->memory, slots[SAVED_CALLS_SLOT])) * BH_WORD;
	// A NIF that yields or is rescheduled has its first arguments saved for stack traces.
	bh_addr saved = slots[NATIVE_CALL_SLOT] + reader->vm->release->native_call_count;
	// The count is followed by a capacity. On arm64 in OTP 25 both lie a word later, after a
	// pointer.
	uint64_t counts = slots[NATIVE_CALL_SLOT] ? bh_peek(reader->memory, saved) : 0;
	if (counts >> 32 > MOST_ARGUMENTS || (uint32_t)(counts + 1) > MOST_ARGUMENTS)
		saved += BH_WORD;
	int32_t count = slots[NATIVE_CALL_SLOT] ? (int32_t)bh_peek(reader->memory, saved) : 0;
	if (count > 0 &&
	    !read_terms(reader, saved + BH_WORD, (uint64_t)count, &reader->process->vm_roots))
		return bh_reader_fault("the arguments of a NIF are malformed");
	return NULL;
}

static struct bh_error *read_vm_roots(struct bh_reader *reader)
{
	const struct bh_header *header = &reader->header;
	const bh_term roots[] = {BH_FIELD(header, exception), BH_FIELD(header, exception_trace),
				 BH_FIELD(header, trace_token), BH_FIELD(header, group_leader),
				 BH_FIELD(header, parent)};
	for (size_t i = 0; i < BH_COUNT(roots); i++) {
		if (bh_is_pointer(roots[i]))
			BH_PUSH(reader->process->vm_roots, roots[i]);
	}
	bh_addr markers = BH_FIELD(header, receive_markers);
	if (markers && (markers % BH_WORD ||
			!read_terms(reader, markers, RECEIVE_MARKERS, &reader->process->vm_roots)))
		return bh_reader_fault("the receive markers are unreadable");
	return NULL;
}

// Read before anything else, so that the messages they list are older than all that is cached.
static struct bh_error *read_buffer_heads(struct bh_reader *reader)
{
	bh_addr address = BH_FIELD(&reader->header, queue_buffers);
	char buffers[BH_QUEUE_BUFFERS][BH_BUFFER_STRIDE];
	if (!address)
		return NULL;
	if (address % BH_WORD || !bh_read(reader->memory, address, sizeof(buffers), buffers))
		return bh_reader_fault("the buffers for incoming signals are unreadable");
	size_t queue = BH_BUFFER_QUEUE + bh_lock_excess_bytes(reader->vm);
	for (size_t i = 0; i < BH_QUEUE_BUFFERS; i++) {
		memcpy(reader->buffers[i], buffers[i] + queue, sizeof(reader->buffers[i]));
		if (!reader->buffers[i][0]) {
			if (reader->buffers[i][1] != address + i * BH_BUFFER_STRIDE + queue)
				return bh_reader_fault(
					"a buffer for incoming signals is malformed");
			reader->buffers[i][1] = 0;
		}
	}
	return NULL;
}

static bh_term local_pid(bh_term term)
{
	return bh_is_local_pid(term) ? term : BH_NONE;
}

static bool start_vitals(struct bh_reader *reader)
{
	const struct bh_header *header = &reader->header;
	bool is_sound = true;
	reader->process->vitals = (struct bh_vitals){
		.pid = bh_header_pid(header),
		.parent = local_pid(BH_FIELD(header, parent)),
		.group_leader = local_pid(BH_FIELD(header, group_leader)),
		.handle = header->address,
		.has_passed_over = bh_header_has_passed_over(header),
		.name = bh_header_name(header, reader->memory, &is_sound),
		.status = bh_header_status(header),
		.has_hidden_roots = bh_header_has_hidden_roots(header),
		.heap_bytes = bh_header_heap_bytes(header),
		.reductions = BH_FIELD(header, reductions),
	};
	reader->process->owner = (struct bh_owner){BH_OF_PROCESS, bh_header_pid(header)};
	reader->process->oldest_message = BH_FIELD(header, inner_queue);
	bh_reader_claim(reader, header->address, BH_USE_PROCESS);
	return is_sound && reader->process->vitals.heap_bytes != BH_UNKNOWN;
}

struct bh_error *bh_read_body(struct bh_reader *reader)
{
	BH_TRY(read_buffer_heads(reader));
	if (!start_vitals(reader))
		return bh_reader_fault("the name or the heap size of a process is malformed");
	reader->other_bytes = reader->vm->profile.process_size;
	BH_TRY(read_heaps(reader));
	BH_TRY(read_arguments(reader));
	BH_TRY(read_dictionary(reader, UINT64_MAX));
	BH_TRY(read_specific_data(reader));
	return read_vm_roots(reader);
}

struct bh_error *bh_read_lists(struct bh_reader *reader)
{
	static struct bh_error *(*const steps[])(struct bh_reader *) = {
		[BH_BINARY_LIST] = bh_read_binaries,
		[BH_TIE_LIST] = bh_read_ties,
		[BH_QUEUE_LIST] = bh_read_queues};
	for (enum bh_list list = BH_BINARY_LIST; list <= BH_QUEUE_LIST; list++) {
		reader->list = list;
		struct bh_error *error = steps[list](reader);
		if (error && !reader->is_tolerant)
			return error;
		if (error)
			reader->process->vitals.gap = BH_GAP_PARTIAL;
		bh_error_destroy(error);
	}
	return NULL;
}

// A word that is not a term is a return address, or a frame pointer under +JPperf.
static void split_frames(struct bh_reader *reader)
{
	struct bh_process *process = reader->process;
	const bh_term *stack = reader->stack;
	uint64_t count = reader->heaps.stack.size / BH_WORD;
	uint64_t first = reader->vm->release->has_return_slot && count && *stack == BH_NIL_TERM;
	struct bh_frame frame = {.site = process->vitals.current,
				 .slots = first ? stack + 1 : stack,
				 .slot_count = 0};
	if (reader->link) {
		BH_PUSH(process->frames, frame);
		frame.site = bh_code_site(reader->vm, reader->link - 1);
	}
	for (uint64_t i = first; i < count; i++) {
		if (stack[i] & 3 || !stack[i]) {
			frame.slot_count = (uint64_t)(stack + i + 1 - frame.slots);
		} else if (!bh_span_holds(reader->heaps.stack_block, stack[i], 0)) {
			BH_PUSH(process->frames, frame);
			// The address is that of the instruction after the call.
			frame = (struct bh_frame){.site = bh_code_site(reader->vm, stack[i] - 1),
						  .slots = stack + i + 1,
						  .slot_count = 0};
		}
	}
	BH_PUSH(process->frames, frame);
	// The outermost return into the VM, to exit.
	while (process->frames.count && !BH_LAST(process->frames).site &&
	       !BH_LAST(process->frames).slot_count)
		process->frames.count--;
}

// A bucket is empty, one entry, or a list of them.
static void list_dictionary(struct bh_reader *reader)
{
	struct bh_process *process = reader->process;
	for (uint64_t i = 0; reader->buckets && i < reader->bucket_count; i++) {
		bh_term bucket = reader->buckets[i];
		if (bh_is_cons(bucket)) {
			size_t before = process->dictionary.count;
			bh_list_elements(process, bucket, LONGEST_BUCKET, &process->dictionary);
			process->dictionary_words += 2 * (process->dictionary.count - before);
		} else if (bh_is_pointer(bucket)) {
			BH_PUSH(process->dictionary, bucket);
		}
	}
}

static const struct bh_site *spawned_as(struct bh_reader *reader)
{
	uint64_t mfa[3];
	memcpy(mfa, reader->header.bytes + reader->vm->profile.initial_call, sizeof(mfa));
	return reader->process->vitals.status == BH_EXITING ? NULL : bh_code_call(reader->vm, mfa);
}

static const struct bh_site *initial_call(struct bh_reader *reader)
{
	struct bh_object call =
		bh_open(reader->process, bh_dictionary_get(reader->process, "$initial_call"));
	const struct bh_site *site = NULL;
	if (call.kind == BH_TUPLE && call.child_count == 3 && bh_is_small(call.children[2]))
		site = bh_code_call(reader->vm,
				    (const uint64_t[]){call.children[0], call.children[1],
						       (uint64_t)bh_small_value(call.children[2])});
	return site ? site : spawned_as(reader);
}

// In a BIF or before its first call, a process stands in no module and the VM notes the function.
static const struct bh_site *current_call(struct bh_reader *reader)
{
	const struct bh_site *site = bh_code_site(reader->vm, BH_FIELD(&reader->header, counter));
	bh_addr address = BH_FIELD(&reader->header, current_call);
	uint64_t mfa[3];
	if (site || reader->process->vitals.status == BH_EXITING)
		return site;
	if (address == reader->header.address + reader->vm->profile.initial_call)
		return spawned_as(reader);
	return address && bh_read(reader->vm->node.memory, address, sizeof(mfa), mfa)
		       ? bh_code_call(reader->vm, mfa)
		       : NULL;
}

// A frame can be one word of the stack, and takes several to describe.
static bool frames_fit(const struct bh_reader *reader)
{
	uint64_t count = reader->heaps.stack.size / BH_WORD;
	uint64_t frame_bytes = sizeof(struct bh_frame) * 3 / 2;
	if (bh_budget_fits(count * frame_bytes))
		return true;
	uint64_t frames = 0;
	for (uint64_t i = 0; i < count; i++)
		frames += !(reader->stack[i] & 3);
	return bh_budget_fits(frames * frame_bytes);
}

void bh_read_finish(struct bh_reader *reader)
{
	if (reader->depth == BH_READ_ALL && !frames_fit(reader)) {
		bh_read_vitals(reader, BH_GAP_TOO_LARGE);
		return;
	}
	struct bh_process *process = reader->process;
	struct bh_vitals *vitals = &process->vitals;
	vitals->memory_bytes =
		vitals->heap_bytes + vitals->queue_bytes + vitals->ties.bytes + reader->other_bytes;
	if (vitals->gap == BH_GAP_PARTIAL)
		vitals->memory_bytes = BH_UNKNOWN;
	if (reader->depth == BH_READ_PEEK) {
		process->uncopied = reader->memory;
		vitals->message_count = bh_header_message_count(&reader->header, reader->memory);
	}
	bh_process_seal(process);
	if (reader->depth != BH_READ_LOG)
		list_dictionary(reader);
	vitals->initial_call = initial_call(reader);
	if (!bh_header_is_sensitive(&reader->header))
		vitals->current = current_call(reader);
	if (reader->depth == BH_READ_ALL || (reader->depth == BH_READ_PEEK && reader->stack))
		split_frames(reader);
}

struct bh_error *bh_read_process(struct bh_reader *reader)
{
	BH_TRY(bh_read_body(reader));
	BH_TRY(bh_read_lists(reader));
	bh_read_finish(reader);
	return NULL;
}

void bh_read_vitals(struct bh_reader *reader, enum bh_gap gap)
{
	bh_process_deinit(reader->process);
	start_vitals(reader);
	struct bh_vitals *vitals = &reader->process->vitals;
	bh_vitals_unknown(vitals, gap);
	claim_heaps(reader);
	vitals->initial_call = spawned_as(reader);
}

void bh_read_glance(struct bh_reader *reader, uint64_t top_bytes)
{
	const struct bh_header *header = &reader->header;
	struct bh_heaps *heaps = &reader->heaps;
	bh_read_vitals(reader, BH_GAP_BUSY);
	if (bh_header_is_sensitive(header))
		return;
	reader->process->uncopied = reader->memory;
	bh_process_seal(reader->process);
	bh_error_destroy(read_dictionary(reader, GLANCED_BUCKETS));
	list_dictionary(reader);
	reader->process->vitals.initial_call = initial_call(reader);
	reader->process->vitals.current = current_call(reader);
	// Only these two bounds hold throughout a collection.
	bh_addr top = BH_FIELD(header, stack_top);
	heaps->stack_block = (struct bh_span){top, bh_less(BH_FIELD(header, heap_end), top)};
	heaps->stack = (struct bh_span){top, bh_min(heaps->stack_block.size, top_bytes)};
	if (bh_reader_keep(reader, heaps->stack, &reader->stack) && reader->stack)
		split_frames(reader);
}
