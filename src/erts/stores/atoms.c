// How many atoms there are, and what they take.
#include "erts/atom.h"
#include "erts/stores/reader.h"

#define TEXT_BLOCK_BYTES 32776 // up to OTP 27
#define LITERAL_STEP (4 * BH_KIB)

bool bh_list_atoms(struct bh_store_reader *reader)
{
	// Before the pointer to the segments come the limit and the count.
	uint64_t counts = bh_peek(reader->memory, reader->vm->roots.atom_segments - BH_WORD);
	reader->stores.atom_limit = (uint32_t)counts;
	reader->stores.atom_count = counts >> 32;
	return counts >> 32 && reader->stores.atom_count <= reader->stores.atom_limit;
}

// The text of the atoms that the VM is born with lies in the program, and is not counted.
struct bh_text_sizes bh_measure_atoms(struct bh_store_reader *reader)
{
	struct bh_memory *memory = &reader->workers->cache.memory;
	struct bh_claims *claims = reader->vm->claims;
	const struct bh_owner owner = {BH_OF_VM};
	bool are_literals = reader->vm->release->has_binary_atoms;
	bh_addr segments = bh_peek(memory, reader->vm->roots.atom_segments);
	bh_addr entries[BH_SEGMENT_ATOMS];
	bh_addr text_end = 0;
	bh_addr landmark = 0;
	struct bh_text_sizes sizes = {0};
	for (uint64_t i = 0; i < reader->stores.atom_count; i++) {
		if (i % BH_SEGMENT_ATOMS == 0) {
			bh_addr segment =
				bh_peek(memory, segments + i / BH_SEGMENT_ATOMS * BH_WORD);
			if (!bh_read(memory, segment, sizeof(entries), entries))
				break;
			bh_claim(claims, (struct bh_claim){.block = segment,
							   .use = BH_USE_ATOM,
							   .owner = owner});
		}
		char entry[BH_ATOM_TEXT + BH_WORD];
		if (!bh_read(memory, entries[i % BH_SEGMENT_ATOMS], sizeof(entry), entry))
			break;
		bh_claim(claims, (struct bh_claim){.block = entries[i % BH_SEGMENT_ATOMS],
						   .use = BH_USE_ATOM,
						   .owner = owner});
		bh_addr text = bh_load(entry, BH_ATOM_TEXT, BH_WORD);
		if (!are_literals && reader->globals.start - text < BH_GIB)
			continue;
		if (are_literals ? text - landmark >= LITERAL_STEP : text != text_end) {
			bh_claim_around(claims, text, BH_USE_ATOM);
			landmark = text;
			sizes.reserved_bytes += TEXT_BLOCK_BYTES;
		}
		text_end = text + bh_load(entry, BH_ATOM_LENGTH, 2);
		sizes.used_bytes += text_end - text;
	}
	if (are_literals)
		sizes.reserved_bytes = sizes.used_bytes;
	return sizes;
}
