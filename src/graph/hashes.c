#include "graph/hashes.h"

#include "term/hash.h"

void bh_hashes_init(struct bh_hashes *hashes, const struct bh_marks *marks)
{
	*hashes = (struct bh_hashes){.process = marks->process,
				     .of_words = bh_alloc(marks->process->area_words, BH_WORD)};
	BH_EACH(term, marks->binary_terms) {
		struct bh_object object = bh_open(hashes->process, *term);
		struct bh_bits bits;
		uint64_t hash = 0;
		if (bh_open_bits(hashes->process, &object, &bits) &&
		    bits.size > 8 * BH_HASHED_BYTES && bh_hash_bits(hashes->process, &bits, &hash))
			bh_lookalikes_note(&hashes->lookalikes, &bits, hash);
	}
}

void bh_hashes_deinit(struct bh_hashes *hashes)
{
	bh_lookalikes_deinit(&hashes->lookalikes);
	free(hashes->of_words);
}

static uint64_t known_hash(struct bh_hashes *hashes, bh_term term)
{
	struct bh_place place;
	return bh_is_pointer(term) && bh_locate(hashes->process, term, &place)
		       ? hashes->of_words[place.index]
		       : term;
}

static uint64_t hash_term(struct bh_hashes *hashes, struct bh_object object)
{
	struct bh_bits bits;
	uint64_t hash = object.kind;
	if (bh_is_binary(object.kind))
		return bh_open_bits(hashes->process, &object, &bits) &&
				       bh_hash_bits(hashes->process, &bits, &hash)
			       ? bh_lookalikes_hash(&hashes->lookalikes, hashes->process, &bits,
						    hash)
			       : object.term;
	// The walk tells of a run of cells only once.
	while (object.kind == BH_CONS) {
		bh_term tail = object.children[1];
		hash = bh_mix(hash, known_hash(hashes, object.children[0]));
		if (!bh_is_cons(tail) || known_hash(hashes, tail))
			return bh_mix(hash, known_hash(hashes, tail));
		object = bh_open(hashes->process, tail);
	}
	if (object.kind)
		hash = bh_mix(hash, bh_hash_own_words(hashes->process, &object));
	for (uint64_t i = 0; i < object.child_count; i++)
		hash = bh_mix(hash, known_hash(hashes, object.children[i]));
	return hash;
}

uint64_t bh_hashes_add(struct bh_hashes *hashes, bh_term term)
{
	struct bh_place place;
	if (!bh_locate(hashes->process, term, &place))
		return 0;
	return hashes->of_words[place.index] =
		       hash_term(hashes, bh_open(hashes->process, term)) | 1;
}
