// A message from another node stays in the external format until `receive` looks at it. Its atoms
// may be numbers in the connection's cache, which the VM resolves into a table behind the message.
#include "erts/reading.h"
#include "term/etf.h"

#define DESCRIPTION_BYTES 48 // ErtsDistExternal, up to its atoms
#define ATOM_COUNT 40
#define FLAG_HAS_HEADER 1 // and so no version byte
#define FLAG_HAS_ATOMS 2
#define MOST_ATOMS 255
#define LARGEST_MESSAGE ((uint64_t)4 << 30)
#define LARGEST_FLAT_MAP 32

enum {
	SEQUENCE,
	PARTS_LEFT,
	START,
	END,
	BINARY,
	PART_WORDS
};

struct atoms {
	struct bh_node *node;
	uint64_t count;
	bh_term at[MOST_ATOMS];
};

static uint64_t binary_words(const struct bh_release *release, const struct bh_etf_token *token)
{
	uint64_t slice = token->tag == BH_ETF_BITS && !release->has_bit_sizes ? 5 : 0;
	if (token->length <= BH_LARGEST_HEAP_BINARY)
		return 2 + (token->length + 7) / 8 + slice;
	return (release->has_bit_sizes ? 8 : 6) + slice;
}

// The room that the VM reserves before decoding, which is what process_info reports.
static uint64_t reserved_words(const struct bh_release *release, const struct bh_etf_token *token)
{
	uint64_t length = token->length;
	bool is_free = !length && release->number >= 27; // the empty tuple is a literal
	switch (token->tag) {
	case BH_ETF_SMALL_BIG:
	case BH_ETF_BIG:
		return (token->tag == BH_ETF_BIG ? 2 : 1) + (length + 7) / 8;
	case BH_ETF_PID:
	case BH_ETF_PORT:
	case BH_ETF_WIDE_PORT:
		return 4;
	case BH_ETF_REF:
		return 4 + length / 2;
	case BH_ETF_LIST:
	case BH_ETF_STRING:
		return 2 * length;
	case BH_ETF_SMALL_TUPLE:
	case BH_ETF_TUPLE:
		return length + !is_free;
	case BH_ETF_MAP:
		return length <= LARGEST_FLAT_MAP ? 3 + 2 * length + !is_free
						  : 3 * length + 2 * length * 4 / 10;
	case BH_ETF_FLOAT:
		return 2;
	case BH_ETF_BINARY:
	case BH_ETF_BITS:
		return binary_words(release, token);
	case BH_ETF_FUN:
		return release->decoded_fun_words + length;
	case BH_ETF_EXPORT:
		return release->decoded_export_words;
	case BH_ETF_RECORD:
		return 8 + 2 * length + (length ? 1 + length : 0);
	default:
		return 0;
	}
}

static bool put_cached_atom(const struct atoms *atoms, uint64_t index, bh_text *out)
{
	struct bh_bytes text = {0};
	if (index < atoms->count)
		text = bh_atom_text(atoms->node, atoms->at[index]);
	bh_etf_put_atom(out, text);
	return text.at;
}

// Copies one term with its cached atoms spelled out. A fun's size field goes stale, and the VM
// ignores it.
static bool spell_out(struct bh_reader *reader, const struct atoms *atoms, struct bh_bytes input,
		      bh_text *out, uint64_t *words)
{
	struct bh_etf_token token;
	for (uint64_t left = 1; left; left += token.children - 1) {
		const char *start = input.at;
		if (!bh_etf_next(&input, &token))
			return false;
		*words += reserved_words(reader->vm->release, &token);
		const char *cached = token.tag == BH_ETF_CACHED_ATOM ? start : NULL;
		if ((token.tag == BH_ETF_PID || token.tag == BH_ETF_PORT ||
		     token.tag == BH_ETF_REF || token.tag == BH_ETF_WIDE_PORT) &&
		    token.text.at[0] == BH_ETF_CACHED_ATOM)
			cached = token.text.at;
		if (cached) {
			bh_text_append(out, start, (size_t)(cached - start));
			if (!put_cached_atom(atoms, (uint8_t)cached[1], out))
				return false;
			start = cached + 2;
		}
		bh_text_append(out, start, (size_t)(input.at - start));
	}
	return true;
}

// A large message arrives in parts, and the first counts them.
static bool join_parts(struct bh_reader *reader, bh_addr parts, bh_text *joined)
{
	uint64_t count = 1;
	for (uint64_t i = 0; i < count; i++) {
		uint64_t part[PART_WORDS];
		if (!bh_read(reader->memory, parts + i * sizeof(part), sizeof(part), part))
			return false;
		count = i ? count : part[PARTS_LEFT];
		uint64_t size = part[END] - part[START];
		char last = 0;
		if (!size || size > LARGEST_MESSAGE - joined->count ||
		    !bh_read(reader->memory, part[END] - 1, 1, &last))
			return false;
		bh_reader_note(reader, part[START], size);
		bh_reader_share(reader, part[BINARY], BH_USE_MESSAGE, true);
		BH_RESERVE(*joined, size);
		if (!bh_read(reader->memory, part[START], size, joined->at + joined->count))
			return false;
		joined->count += size;
	}
	return joined->count;
}

struct bh_error *bh_read_encoded(struct bh_reader *reader, bh_addr fragment,
				 struct bh_encoded_message *message)
{
	const struct bh_release *release = reader->vm->release;
	bh_addr start = fragment + BH_FRAGMENT_HEADER;
	bh_addr address = start + bh_peek(reader->memory, start - BH_WORD) * BH_WORD;
	char description[DESCRIPTION_BYTES];
	struct atoms atoms = {.node = &reader->vm->node};
	BH_AUTO_TEXT bh_text joined = {0};
	if (!fragment || !bh_read(reader->memory, address, sizeof(description), description) ||
	    !join_parts(reader, bh_load(description, release->external_data, BH_WORD), &joined))
		return bh_reader_fault("a message from another node is unreadable");
	uint64_t flags = bh_load(description, release->external_flags, 4);
	atoms.count = flags & FLAG_HAS_ATOMS ? bh_load(description, ATOM_COUNT, 4) : 0;
	size_t skipped = (uint8_t)joined.at[0] == BH_ETF_VERSION && !(flags & FLAG_HAS_HEADER);
	BH_AUTO_TEXT bh_text plain = {0};
	uint64_t words = 0;
	if (atoms.count > MOST_ATOMS ||
	    (atoms.count && !bh_read(reader->memory, address + sizeof(description),
				     atoms.count * BH_WORD, atoms.at)) ||
	    !spell_out(reader, &atoms,
		       (struct bh_bytes){joined.at + skipped, joined.count - skipped}, &plain,
		       &words))
		return bh_reader_fault("a message from another node is malformed");
	int64_t measured = (int64_t)bh_load(description, release->external_heap_words, BH_WORD);
	message->decoded_bytes = (measured >= 0 ? (uint64_t)measured : words) * BH_WORD;
	if (reader->depth == BH_READ_ALL)
		message->bytes = (struct bh_bytes){
			bh_arena_copy(&reader->process->arena, plain.at, plain.count), plain.count};
	return NULL;
}
