#include "graph/lookalikes.h"

#include "term/hash.h"

#include <xxhash.h>

#define SEVERAL 2 // a place is odd
#define BLOCK_BYTES (16 * BH_KIB)
// Slices may overlap, so together they can be far larger than the node. Further ones are taken to
// differ.
#define MOST_SLICE_BYTES (256 * BH_MIB)

static uint64_t place_of(const struct bh_bits *bits)
{
	return bh_mix(bh_mix(bits->address, bits->offset), bits->size) | 1;
}

void bh_lookalikes_note(struct bh_lookalikes *lookalikes, const struct bh_bits *bits, uint64_t hash)
{
	if (bits->size <= 8 * BH_HASHED_BYTES)
		return;
	uint64_t *place = bh_map_at(&lookalikes->places, hash | 1);
	*place = !*place || *place == place_of(bits) ? place_of(bits) : SEVERAL;
}

static uint64_t hash_in_full(struct bh_lookalikes *lookalikes, struct bh_process *process,
			     const struct bh_bits *bits)
{
	uint64_t size = (bits->size + 7) / 8;
	const struct bh_binary *binary = bh_process_binary(process, bits->binary);
	bool is_whole = binary && size == binary->size_bytes;
	if (!is_whole && (lookalikes->slice_bytes += size) > MOST_SLICE_BYTES)
		return place_of(bits);
	uint8_t block[BLOCK_BYTES];
	uint64_t hash = bits->size;
	for (uint64_t at = 0; at < size; at += BLOCK_BYTES) {
		size_t length = bh_min(BLOCK_BYTES, size - at);
		if (!bh_read_bits(process, bits, at, length, block))
			return place_of(bits);
		hash = XXH3_64bits_withSeed(block, length, hash);
	}
	return hash | 1;
}

uint64_t bh_lookalikes_hash(struct bh_lookalikes *lookalikes, struct bh_process *process,
			    const struct bh_bits *bits, uint64_t hash)
{
	if (process->node->is_redacted || bh_map_get(&lookalikes->places, hash | 1) != SEVERAL)
		return hash;
	if (!(hash = bh_map_get(&lookalikes->hashes, place_of(bits)))) {
		hash = hash_in_full(lookalikes, process, bits);
		*bh_map_at(&lookalikes->hashes, place_of(bits)) = hash;
	}
	return hash;
}

void bh_lookalikes_deinit(struct bh_lookalikes *lookalikes)
{
	bh_map_deinit(&lookalikes->places);
	bh_map_deinit(&lookalikes->hashes);
}
