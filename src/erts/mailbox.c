// A mailbox is several queues of signals, oldest first: the inner one that `receive` scans, the
// middle one, the outer one that senders append to, and for a contended process their buffers.
#include "erts/reading.h"
#include "term/object.h"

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
// A signal's tag has its operation, a type, and then bits that depend on the operation.
#define OPERATION_SHIFT 6
#define EXTRAS_SHIFT 22
// Those of an indirect message from OTP 28. In OTP 27 any bit means a token.
enum {
	HAS_PRIORITY = 1,
	HAS_TOKEN = 2,
	HAS_ALIAS = 4
};
#define LONGEST_ENVELOPE 6

struct message {
	bh_term term, token, sender;
	bh_addr fragment;
};

// A message to an alias, or with priority, is indirect: it travels as a signal, and the receiver
// turns it into a message when it is next scheduled. On an overloaded node that takes long.
static unsigned extras_of(const struct bh_release *release, const uint64_t *signal)
{
	unsigned extras = (unsigned)(signal[TERM] >> EXTRAS_SHIFT);
	if (release->has_priority_messages)
		return extras;
	return HAS_ALIAS | (release->has_tokens_in_signals && extras ? HAS_TOKEN : 0);
}

// From another node. The signal's own fragment begins with the sender if it has priority, the
// alias and the token. The encoded message follows, or is in the next fragment if it came in parts.
static void unwrap_remote(struct bh_reader *reader, bh_addr own, unsigned extras,
			  struct message *message)
{
	bh_addr next = bh_peek(reader->memory, own);
	uint64_t before_token = !!(extras & HAS_PRIORITY) + !!(extras & HAS_ALIAS);
	message->fragment = next ? next : own;
	if (extras & HAS_TOKEN)
		message->token =
			bh_peek(reader->memory, own + BH_FRAGMENT_HEADER + before_token * BH_WORD);
}

// The number of the signal's type would tell too, but patch releases have changed those numbers.
static bool lies_in_fragment(struct bh_reader *reader, bh_addr term, bh_addr fragment)
{
	const struct bh_heaps *heaps = &reader->heaps;
	bh_addr start = fragment + BH_FRAGMENT_HEADER;
	return !bh_span_holds(heaps->young_block, term, 1) &&
	       !bh_span_holds(heaps->stack_block, term, 1) &&
	       !bh_span_holds(heaps->old_block, term, 1) &&
	       (term - start) / BH_WORD < bh_peek(reader->memory, start - 2 * BH_WORD);
}

// From this node. In place of the sender is a tuple, which lies with the term: on the heap, in the
// signal's own fragment, or in a separate one whose address is two of its elements.
//   to OTP 27     {Sender, Alias, Term, [Low, High], [Token]}
//   from OTP 28   {Sender, Term, [Alias], [Token], [Low, High]}
static bool unwrap_local(struct bh_reader *reader, bh_addr own, unsigned extras,
			 struct message *message)
{
	bh_addr start = bh_address_of(message->sender);
	uint64_t arity = bh_header_arity(bh_peek(reader->memory, start));
	uint64_t least = 2 + !!(extras & HAS_ALIAS) + !!(extras & HAS_TOKEN);
	uint64_t tuple[1 + LONGEST_ENVELOPE];
	if ((arity != least && arity != least + 2) ||
	    !bh_read(reader->memory, start, (1 + arity) * BH_WORD, tuple))
		return false;
	bool is_new = reader->vm->release->has_priority_messages;
	const uint64_t *halves = &tuple[is_new ? least + 1 : 4];
	message->sender = tuple[1];
	message->term = tuple[is_new ? 2 : 3];
	if (extras & HAS_TOKEN)
		message->token = tuple[is_new ? least : arity];
	if (arity > least)
		message->fragment = (uint64_t)bh_small_value(halves[1]) << 32 |
				    (uint64_t)bh_small_value(halves[0]);
	else if (lies_in_fragment(reader, start, own))
		message->fragment = own;
	return message->term;
}

static bool unwrap_indirect(struct bh_reader *reader, bh_addr address, const uint64_t *signal,
			    struct message *message)
{
	const struct bh_release *release = reader->vm->release;
	bh_addr own = address + SIGNAL_WORDS * BH_WORD;
	*message = (struct message){.token = release->has_tokens_in_signals ? BH_NIL_TERM
									    : signal[TOKEN],
				    .sender = signal[FROM]};
	if (!bh_is_atom(signal[FROM]))
		return unwrap_local(reader, own, extras_of(release, signal), message);
	unwrap_remote(reader, own, extras_of(release, signal), message);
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
		(struct bh_message){.term = message->term,
				    .sender = message->sender,
				    .overhead_bytes = BH_MESSAGE_BYTES,
				    .encoded =
					    message->term ? 0 : (uint32_t)process->encoded.count});
	if (bh_is_pointer(message->token))
		BH_PUSH(process->vm_roots, message->token);
	return NULL;
}

// Those of `receive` are in one block. The others have a type: they bound the priority messages, or
// mark how far the VM has come in moving a long queue off the heap or in copying its literals.
static bool is_marker_in_place(struct bh_reader *reader, bh_addr address)
{
	return address - BH_FIELD(&reader->header, receive_markers) < BH_PAGE ||
	       (uint8_t)bh_peek(reader->memory, address + MARKER_TYPE);
}

static struct bh_error *read_signal(struct bh_reader *reader, bh_addr address,
				    const uint64_t *signal)
{
	struct message message = {.term = signal[TERM],
				  .token = signal[TOKEN],
				  .sender = signal[FROM],
				  .fragment = bh_message_fragment(address, signal[ATTACHED])};
	bh_reader_claim(reader, address, BH_USE_MESSAGE);
	bh_reader_note(reader, address + TERM * BH_WORD, BH_WORD);
	if (!signal[TERM] || signal[TERM] & 3)
		return add_message(reader, &message);
	// Any other signal has a header in place of the term. Those that are not messages, such as
	// exits and requests for information, are not counted.
	unsigned operation = signal[TERM] >> OPERATION_SHIFT & 255;
	if (bh_header_kind(&reader->vm->node.encoding, signal[TERM]) != BH_PID)
		return bh_reader_fault("a signal is malformed");
	if (operation == OPERATION_MARKER && !is_marker_in_place(reader, address))
		return bh_reader_fault("a receive marker lies outside its block");
	if (operation == OPERATION_MARKER)
		reader->other_bytes += MARKER_BYTES;
	if (operation != OPERATION_INDIRECT)
		return NULL;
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
