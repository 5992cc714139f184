#include "erts/atom.h"

#define LONGEST_ATOM 1024 // 255 characters of UTF-8

bool bh_read_atom(const struct bh_release *release, struct bh_memory *memory, bh_addr segments,
		  uint64_t index, bh_text *text)
{
	// The count of entries is the int before the pointer.
	uint64_t table[2];
	if (!bh_read(memory, segments - BH_WORD, sizeof(table), table) || index >= table[0] >> 32)
		return false;
	bh_addr segment = bh_peek(memory, table[1] + index / BH_SEGMENT_ATOMS * BH_WORD);
	bh_addr address =
		segment ? bh_peek(memory, segment + index % BH_SEGMENT_ATOMS * BH_WORD) : 0;
	char atom[BH_ATOM_TEXT + BH_WORD];
	if (!address || !bh_read(memory, address, sizeof(atom), atom))
		return false;
	size_t size = bh_load(atom, BH_ATOM_LENGTH, 2);
	bh_addr start = bh_load(atom, BH_ATOM_TEXT, BH_WORD);
	if (release->has_binary_atoms && size <= BH_LARGEST_HEAP_BINARY)
		start = bh_address_of(start) + 2 * BH_WORD;
	else if (release->has_binary_atoms)
		start = bh_peek(memory, bh_address_of(start) + BH_WORD) & ~(bh_addr)BH_SLICE_FLAGS;
	if (size > LONGEST_ATOM)
		return false;
	BH_RESERVE(*text, size + 1);
	if (size && !bh_read(memory, start, size, text->at + text->count))
		return false;
	text->count += size;
	return true;
}
