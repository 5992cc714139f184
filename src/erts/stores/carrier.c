// The blocks of a carrier. Each begins with a word that holds its size and flags; in a used block
// that word also says how far back its carrier begins, and the last words may be a tag.
#include "erts/stores/blocks.h"

#define SMALLEST_BLOCK 32
#define OFFSET_SHIFT 40
#define WALK_TRIES 3
#define FLAG_TAGGED ((uint64_t)1 << 63)

enum {
	FLAG_FREE = 1,
	FLAG_LAST = 4,
	FLAGS = 7 // all are set in the block of a single-block carrier
};

// It is in units of the carriers' alignment, which patch releases lowered from 256 KiB to 16.
static bool is_distance(uint64_t units, uint64_t bytes)
{
	return units == bytes / (16 * BH_KIB) || units == bytes / (256 * BH_KIB);
}

static bool walk(const struct bh_store_reader *reader, struct bh_window *window,
		 const struct bh_carrier *carrier, bh_addr *next, size_t most, bh_blocks *blocks)
{
	// From OTP 27 a tag has a second word, for the process or port.
	uint64_t tag_bytes = reader->vm->release->has_bit_sizes ? 2 * BH_WORD : BH_WORD;
	bh_addr end = bh_span_end(carrier->span);
	blocks->count = window->span.size = 0;
	for (bh_addr at = *next ? *next : carrier->span.start + carrier->header_bytes;;) {
		const uint64_t *word = bh_window_at(window, at, BH_WORD);
		uint64_t header = word ? *word & ~FLAG_TAGGED : 0;
		bool is_tagged = word && *word & FLAG_TAGGED;
		struct bh_block block = {.span = {at, header & ~(uint64_t)FLAGS},
					 .is_free = !carrier->is_single && header & FLAG_FREE};
		if (!carrier->is_single && !block.is_free) {
			if (!is_distance(header >> OFFSET_SHIFT, at - carrier->span.start))
				return false;
			block.span.size %= (uint64_t)1 << OFFSET_SHIFT;
		}
		if (block.span.size < SMALLEST_BLOCK || block.span.size > end - at ||
		    carrier->is_single != ((header & FLAGS) == FLAGS))
			return false;
		at += block.span.size;
		word = is_tagged && !block.is_free ? bh_window_at(window, at - tag_bytes, BH_WORD)
						   : NULL;
		block.tag = word ? *word : 0;
		BH_PUSH(*blocks, block);
		if (header & FLAG_LAST && !carrier->is_single && end - at >= SMALLEST_BLOCK)
			return false;
		if (header & FLAG_LAST || blocks->count == most) {
			*next = header & FLAG_LAST ? 0 : at;
			return true;
		}
	}
}

bool bh_walk_blocks(const struct bh_store_reader *reader, struct bh_window *window,
		    const struct bh_carrier *carrier, bh_addr *next, size_t most, bh_blocks *blocks)
{
	for (int tries = 0; tries < WALK_TRIES; tries++) {
		if (walk(reader, window, carrier, next, most, blocks))
			return true;
	}
	return false;
}

bool bh_walk_carrier(const struct bh_store_reader *reader, struct bh_window *window,
		     const struct bh_carrier *carrier, bh_blocks *blocks)
{
	bh_addr next = 0;
	return bh_walk_blocks(reader, window, carrier, &next, SIZE_MAX, blocks);
}

// A tag is the number of an atom, above the number of a type.
struct bh_block_group bh_group_of(const struct bh_store_reader *reader,
				  const struct bh_carrier *carrier, const struct bh_block *block)
{
	uint64_t size = block->span.size;
	struct bh_block_group group = {.allocator = reader->allocators.at[carrier->allocator],
				       .count = 1,
				       .bytes = size,
				       .smallest_bytes = size,
				       .largest_bytes = size};
	unsigned bits = 64 - (unsigned)__builtin_clzll(bh_max(reader->types.count, 2) - 1);
	uint64_t type = block->tag & (((uint64_t)1 << bits) - 1);
	if (type && type < reader->types.count && block->tag >> bits < reader->stores.atom_limit) {
		group.origin = bh_make_atom(block->tag >> bits);
		group.type = reader->types.at[type];
	}
	return group;
}
