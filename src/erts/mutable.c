#include "erts/mutable.h"

#define MOST_MUTABLE 4096

static void add_if_mutable(struct bh_reader *reader, bh_term term, bh_spans *spans)
{
	uint64_t words[BH_MEASURE_WORDS];
	if (!bh_is_pointer(term) || bh_is_literal(&reader->vm->node, term) ||
	    !bh_read(reader->memory, bh_address_of(term), sizeof(words), words))
		return;
	struct bh_box box = bh_measure(&reader->vm->node.encoding, term, words, BH_COUNT(words));
	if (box.kind && box.words <= 256)
		BH_PUSH(*spans, (struct bh_span){bh_address_of(term), box.words * BH_WORD});
	if (box.kind == BH_SLICE)
		BH_PUSH(*spans, (struct bh_span){bh_address_of(words[box.first]), 6 * BH_WORD});
}

void bh_list_mutable(struct bh_reader *reader, bh_spans *spans)
{
	struct bh_memory *memory = reader->memory;
	BH_EACH(argument, reader->process->arguments)
		add_if_mutable(reader, *argument, spans);
	for (uint64_t i = 0; i < bh_min(reader->heaps.stack.size / BH_WORD, MOST_MUTABLE); i++)
		add_if_mutable(reader, bh_peek(memory, reader->heaps.stack.start + i * BH_WORD),
			       spans);
	bh_addr buckets = BH_FIELD(&reader->header, dictionary) + BH_DICTIONARY_HEADER;
	for (uint64_t i = 0; i < reader->bucket_count && spans->count < (size_t)4 * MOST_MUTABLE;
	     i++) {
		bh_term rest = bh_peek(memory, buckets + i * BH_WORD);
		for (int cells = 0; bh_is_cons(rest) && cells < 64; cells++) {
			add_if_mutable(reader, rest, spans);
			add_if_mutable(reader, bh_peek(memory, bh_address_of(rest)), spans);
			rest = bh_peek(memory, bh_address_of(rest) + BH_WORD);
		}
		add_if_mutable(reader, rest, spans);
	}
	bh_addr handle = BH_FIELD(&reader->header, writable_binaries);
	for (int left = MOST_MUTABLE; handle && left; left--) {
		add_if_mutable(reader, bh_make_boxed(handle), spans);
		handle = bh_peek(memory, handle + 2 * BH_WORD);
	}
}
