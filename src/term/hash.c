#include "term/hash.h"

#define XXH_INLINE_ALL // most texts here are a few bytes
#include <xxhash.h>

#define BINARY_END (BH_HASHED_BYTES / 2)
#define TOP_TERMS 64

bool bh_hash_bits(struct bh_process *process, const struct bh_bits *bits, uint64_t *hash)
{
	*hash = bits->class;
	if (process->node->is_redacted)
		return true;
	uint8_t ends[2 * BINARY_END];
	uint64_t size = (bits->size + 7) / 8;
	bool is_whole = size <= sizeof(ends);
	if (is_whole && bits->bytes && !((bits->offset | bits->size) % 8)) {
		*hash = XXH3_64bits_withSeed(bits->bytes + bits->offset / 8, size, bits->size);
		return true;
	}
	if (!bh_read_bits(process, bits, 0, is_whole ? size : BINARY_END, ends) ||
	    (!is_whole &&
	     !bh_read_bits(process, bits, size - BINARY_END, BINARY_END, ends + BINARY_END)))
		return false;
	*hash = XXH3_64bits_withSeed(ends, bh_min(size, sizeof(ends)), bits->size);
	return true;
}

uint64_t bh_hash_own_words(struct bh_process *process, const struct bh_object *object)
{
	struct bh_bits bits;
	const uint64_t *words = object->words;
	if (object->kind == BH_CONS || object->kind == BH_TUPLE)
		return object->kind == BH_CONS ? BH_CONS : words[0];
	if (bh_is_binary(object->kind) && bh_open_bits(process, object, &bits)) {
		uint64_t contents = 0;
		if (object->kind == BH_HEAP_BINARY)
			bh_hash_bits(process, &bits, &contents);
		return bh_mix(bh_mix(bh_mix(bits.size, bits.offset), bits.binary), contents);
	}
	uint64_t hash = words[0];
	bool is_linked = !process->node->is_redacted && object->kind != BH_BIG &&
			 !(object->kind == BH_REF && (uint32_t)words[1] == UINT32_MAX);
	uint64_t count = object->child_count || object->kind == BH_FUN
				 ? (uint64_t)(object->children - words)
				 : object->size_words;
	for (uint64_t i = 1; i < (object->kind == BH_FUN ? 2 : count); i++)
		hash = bh_mix(hash, i == 2 && is_linked ? 0 : words[i]);
	return hash;
}

uint64_t bh_hash_top(struct bh_process *process, bh_term term)
{
	bh_term terms[TOP_TERMS];
	uint64_t hash = 0;
	terms[0] = term;
	for (size_t at = 0, count = 1; at < count; at++) {
		struct bh_object object = bh_open(process, terms[at]);
		struct bh_bits bits;
		uint64_t own = object.words || bh_is_pointer(terms[at]) ? object.kind : terms[at];
		if (bh_open_bits(process, &object, &bits))
			bh_hash_bits(process, &bits, &own);
		else if (object.words && !bh_is_binary(object.kind))
			own = bh_hash_own_words(process, &object);
		hash = bh_mix(hash, own);
		for (size_t i = 0;
		     !bh_is_binary(object.kind) && i < object.child_count && count < TOP_TERMS; i++)
			terms[count++] = object.children[i];
	}
	return hash;
}
