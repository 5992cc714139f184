// A mailbox is several queues of signals, oldest first: the inner one that `receive` scans, the
// middle one, the outer one that senders append to, and for a contended process their buffers.
#include "erts/reading.h"
#include "model/object.h"

#define MARKER_BYTES 56
#define MARKER_TYPE 48

enum {
	NEXT,
	ATTACHED,
	TERM,
	TOKEN,
	FROM,
	SIGNAL_WORDS
};
enum {
	OPERATION_INDIRECT = 15,
	OPERATION_MARKER = 16
};
// Where an indirect message's data is, as a distance from the first of these types.
enum {
	TYPE_REMOTE,
	TYPE_REMOTE_FRAGMENT,
	TYPE_HEAP,
	TYPE_OWN_FRAGMENT,
	TYPE_FRAGMENT
};
#define FIRST_INDIRECT_TYPE 19

struct message {
	bh_term term, token, sender;
	bh_addr fragment;
};

// A message to an alias, or with priority, travels as a signal whose sender field is a tuple. If
// its data is in a separate fragment, the tuple ends with the two halves of that address.
static bool unwrap_indirect(struct bh_reader *reader, bh_addr address, const uint64_t *signal,
			    struct message *message)
{
	bh_addr own = address + SIGNAL_WORDS * BH_WORD;
	*message = (struct message){BH_NONE, BH_NIL_TERM, signal[FROM], own};
	if (bh_is_atom(signal[FROM]))
		return true;
	bh_addr start = bh_address_of(signal[FROM]);
	uint64_t arity = bh_header_arity(bh_peek(reader->memory, start));
	uint64_t tuple[7];
	if (arity < 2 || arity >= BH_COUNT(tuple) ||
	    !bh_read(reader->memory, start, (arity + 1) * BH_WORD, tuple))
		return false;
	bool is_new = reader->vm->release->has_priority_messages;
	bool is_separate =
		is_new ? (signal[TERM] >> 14 & 255) == FIRST_INDIRECT_TYPE + TYPE_FRAGMENT
		       : arity >= 5;
	if (!is_new && arity < 3)
		return false;
	message->sender = tuple[1];
	message->term = tuple[is_new ? 2 : 3];
	if (is_separate)
		message->fragment = (uint64_t)bh_small_value(tuple[arity]) << 32 |
				    (uint64_t)bh_small_value(tuple[arity - 1]);
	else if (bh_span_holds(reader->heaps.young_block, start, 1) ||
		 bh_span_holds(reader->heaps.stack_block, start, 1) ||
		 bh_span_holds(reader->heaps.old_block, start, 1) ||
		 start - own - BH_FRAGMENT_HEADER >
			 bh_peek(reader->memory, own + BH_FRAGMENT_HEADER - 2 * BH_WORD) * BH_WORD)
		message->fragment = 0;
	return true;
}

static struct bh_error *add_message(struct bh_reader *reader, const struct message *message)
{
	struct bh_process *process = reader->process;
	struct bh_encoded_message encoded = {0};
	uint64_t used_words = 0;
	if (!message->term)
		BH_TRY(bh_read_encoded(reader, message->fragment, &encoded));
	if (message->term || message->token != BH_NIL_TERM)
		BH_TRY(bh_read_fragments(reader, message->fragment, BH_USE_MESSAGE, &used_words));
	bh_reader_claim(reader, message->fragment, BH_USE_MESSAGE);
	process->queued_words += used_words;
	process->vitals.message_count++;
	process->vitals.queue_bytes +=
		BH_MESSAGE_BYTES + used_words * BH_WORD + encoded.decoded_bytes;
	if (reader->depth != BH_READ_ALL)
		return NULL;
	if (!message->term)
		BH_PUSH(process->encoded, encoded);
	BH_PUSH(process->messages,
		(struct bh_message){message->term, message->sender, BH_MESSAGE_BYTES,
				    message->term ? 0 : (uint32_t)process->encoded.count});
	if (bh_is_pointer(message->token))
		BH_PUSH(process->vm_roots, message->token);
	return NULL;
}

// Those of `receive` are in one block. Those that bound the priority messages are not.
static bool is_marker_in_place(struct bh_reader *reader, bh_addr address)
{
	return address - BH_FIELD(&reader->header, receive_markers) < BH_PAGE ||
	       (reader->vm->release->has_priority_messages &&
		(uint8_t)bh_peek(reader->memory, address + MARKER_TYPE));
}

static struct bh_error *read_signal(struct bh_reader *reader, bh_addr address,
				    const uint64_t *signal)
{
	struct message message = {signal[TERM], signal[TOKEN], signal[FROM],
				  bh_message_fragment(address, signal[ATTACHED])};
	bh_reader_claim(reader, address, BH_USE_MESSAGE);
	bh_reader_note(reader, address + TERM * BH_WORD, BH_WORD);
	if (!signal[TERM] || signal[TERM] & 3)
		return add_message(reader, &message);
	// Any other signal has a header in place of the term. Those that remain, such as exits and
	// requests for information, are handled within microseconds and are not counted.
	unsigned operation = signal[TERM] >> 6 & 255;
	if (bh_header_kind(&reader->vm->node.encoding, signal[TERM]) != BH_PID)
		return bh_reader_fault("a signal is malformed");
	if (operation == OPERATION_MARKER && !is_marker_in_place(reader, address))
		return bh_reader_fault("a receive marker lies outside its block");
	if (operation == OPERATION_MARKER)
		reader->other_bytes += MARKER_BYTES;
	if (operation != OPERATION_INDIRECT) {
		bh_reader_claim(reader, message.fragment, BH_USE_MESSAGE);
		return NULL;
	}
	return unwrap_indirect(reader, address, signal, &message)
		       ? add_message(reader, &message)
		       : bh_reader_fault("a message to an alias is malformed");
}

// `last` is the address of the final link, which in an empty queue is its head.
static struct bh_error *read_queue(struct bh_reader *reader, bh_addr head, bh_addr first,
				   bh_addr last)
{
	struct bh_ring_check ring = {0};
	uint64_t signal[SIGNAL_WORDS] = {first};
	for (bh_addr link = head; link != last;) {
		link = signal[NEXT];
		if (!link || link % BH_WORD || bh_closes_ring(&ring, link) ||
		    !bh_read(reader->memory, link, sizeof(signal), signal))
			return bh_reader_fault("a signal queue does not reach its end");
		BH_TRY(read_signal(reader, link, signal));
	}
	return NULL;
}

struct bh_error *bh_read_queues(struct bh_reader *reader)
{
	const struct bh_header *header = &reader->header;
	const struct bh_profile *profile = &reader->vm->profile;
	const uint32_t heads[] = {profile->inner_queue, profile->middle_queue,
				  profile->outer_queue};
	for (size_t i = 0; i < BH_COUNT(heads); i++)
		BH_TRY(read_queue(reader, header->address + heads[i],
				  bh_load(header->bytes, heads[i], BH_WORD),
				  bh_load(header->bytes, heads[i] + BH_WORD, BH_WORD)));
	for (size_t i = 0; BH_FIELD(header, queue_buffers) && i < BH_QUEUE_BUFFERS; i++)
		BH_TRY(read_queue(reader, 0, reader->buffers[i][0], reader->buffers[i][1]));
	return NULL;
}
