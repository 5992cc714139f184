#include "erts/reading.h"

#include "erts/leaves.h"
#include "term/object.h"

struct bh_error *bh_reader_fault(const char *what)
{
	return bh_error_create(BH_CORRUPT, "%s", what);
}

void bh_reader_note(struct bh_reader *reader, bh_addr start, uint64_t size)
{
	if (reader->footprint && size)
		BH_PUSH(*reader->footprint, (struct bh_span){start, size});
}

void bh_reader_share(struct bh_reader *reader, bh_addr block, enum bh_use use, bool is_shared)
{
	if (reader->vm->claims && block && reader->depth != BH_READ_PEEK)
		bh_claim(reader->vm->claims, (struct bh_claim){.block = block,
							       .use = use,
							       .owner = reader->process->owner,
							       .is_shared = is_shared});
}

void bh_reader_claim(struct bh_reader *reader, bh_addr block, enum bh_use use)
{
	if (use == BH_USE_HEAP && reader->depth != BH_READ_ALL)
		use = BH_USE_UNREAD_HEAP;
	bh_reader_share(reader, block, use, false);
}

bool bh_reader_keep(struct bh_reader *reader, struct bh_span span, const uint64_t **words)
{
	*words = NULL;
	return !span.size ||
	       reader->memory->keep(reader->memory, span.start, span.size, (const void **)words);
}

struct bh_error *bh_read_area(struct bh_reader *reader, struct bh_span span)
{
	const uint64_t *words = NULL;
	if (reader->depth >= BH_READ_LOG && !bh_reader_keep(reader, span, &words))
		return bh_reader_fault("a heap is unreadable");
	if (reader->depth == BH_READ_ALL)
		bh_process_add_area(reader->process, span.start, span.size / BH_WORD, words);
	return NULL;
}

static struct bh_error *read_binary(struct bh_reader *reader, bh_addr address)
{
	struct bh_process *process = reader->process;
	struct bh_binary *known = bh_process_binary(process, address);
	if (known) {
		known->handles++;
		return NULL;
	}
	struct bh_binary binary;
	if (!bh_erts_binary(reader->vm->release, reader->memory, address, &binary))
		return bh_reader_fault("an off-heap binary is malformed");
	binary.handles = 1;
	bh_reader_share(reader, address, BH_USE_BINARY, binary.references > 1);
	process->vitals.binary_bytes += binary.size_bytes;
	bh_reader_note(reader, binary.contents, binary.size_bytes);
	const uint64_t *contents = NULL;
	if (reader->with_contents &&
	    bh_reader_keep(reader, (struct bh_span){binary.contents, binary.size_bytes}, &contents))
		binary.bytes = (const char *)contents;
	if (reader->depth == BH_READ_ALL || binary.references > 1) {
		BH_PUSH(process->binaries, binary);
		*bh_map_at(&process->binary_index, address) = process->binaries.count;
	}
	return NULL;
}

static void read_resource(struct bh_reader *reader, bh_addr reference, bh_addr address)
{
	bh_reader_share(reader, address, BH_USE_OBJECT, true);
	BH_PUSH(reader->process->resources, address);
	BH_PUSH(reader->process->resource_terms, bh_make_boxed(reference));
}

// Every term that refers to something off the heap is on a list, linked through its third word.
static struct bh_error *read_off_heap(struct bh_reader *reader, bh_addr first)
{
	const struct bh_encoding *encoding = &reader->vm->node.encoding;
	struct bh_ring_check ring = {0};
	uint64_t words[4];
	for (bh_addr at = first; at; at = words[2]) {
		bool is_read = at % BH_WORD == 0 && !bh_closes_ring(&ring, at) &&
			       bh_read(reader->memory, at, 3 * BH_WORD, words);
		enum bh_kind kind = is_read ? bh_header_kind(encoding, words[0]) : BH_INVALID;
		if (kind == BH_HANDLE && encoding->handle_binary == 3)
			words[3] = bh_peek(reader->memory, at + 3 * BH_WORD);
		if (kind == BH_HANDLE)
			BH_TRY(read_binary(reader, words[encoding->handle_binary]));
		else if (kind == BH_REF && (uint32_t)words[1] != BH_ORDINARY_REF &&
			 reader->depth == BH_READ_ALL)
			read_resource(reader, at, words[1]);
		else if (kind != BH_FUN && kind != BH_FUN_LINK && kind != BH_REF &&
			 kind != BH_REMOTE_REF && kind != BH_PID && kind != BH_PORT)
			return bh_reader_fault("the list of off-heap terms is malformed");
	}
	return NULL;
}

struct bh_error *bh_read_binaries(struct bh_reader *reader)
{
	BH_TRY(read_off_heap(reader, BH_FIELD(&reader->header, off_heap)));
	return read_off_heap(reader, BH_FIELD(&reader->header, writable_binaries));
}

struct bh_error *bh_read_fragments(struct bh_reader *reader, bh_addr first, enum bh_use use,
				   uint64_t *used_words)
{
	enum {
		NEXT,
		OFF_HEAP,
		WEIGHT,
		CAPACITY,
		USED
	};
	struct bh_ring_check ring = {0};
	uint64_t words[BH_FRAGMENT_HEADER / BH_WORD];
	for (bh_addr at = first; at; at = words[NEXT]) {
		if (at % BH_WORD || bh_closes_ring(&ring, at) ||
		    !bh_read(reader->memory, at, sizeof(words), words) ||
		    words[USED] > words[CAPACITY] || words[CAPACITY] >> 40)
			return bh_reader_fault("a heap fragment is malformed");
		*used_words += words[USED];
		bh_reader_claim(reader, at, use);
		bh_reader_note(reader, at + sizeof(words), words[CAPACITY] * BH_WORD);
		BH_TRY(bh_read_area(reader,
				    (struct bh_span){at + sizeof(words), words[USED] * BH_WORD}));
		BH_TRY(read_off_heap(reader, words[OFF_HEAP]));
	}
	return NULL;
}
