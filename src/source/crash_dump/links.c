#include "source/crash_dump/links.h"

#define AHEAD 16 // objects whose slots are prefetched
#define NEAR 8   // roots that are tried before the table
#define NEIGHBOURHOOD (4 * BH_KIB)
#define MOST_LOOKS 16 // at terms that are missing; each goes through the whole heap

static size_t first_slot(const struct bh_dump_builder *builder, bh_addr address)
{
	return bh_mix(0, address) & (builder->table.count - 1);
}

static uint32_t *slot_of(const struct bh_dump_builder *builder, bh_addr address)
{
	const bh_ids *table = &builder->table;
	size_t at = first_slot(builder, address);
	while (table->at[at] && builder->objects.at[table->at[at] - 1].address != address)
		at = (at + 1) & (table->count - 1);
	return &table->at[at];
}

static void fill_table(struct bh_dump_builder *builder, bool is_whole)
{
	size_t count = is_whole ? builder->objects.count : builder->roots.count;
	size_t size = 16;
	while (size < count * 2)
		size *= 2;
	builder->table.count = 0;
	BH_RESERVE(builder->table, size);
	memset(builder->table.at, 0, size * sizeof(*builder->table.at));
	builder->table.count = size;
	builder->is_table_whole = is_whole;
	const struct bh_built *objects = builder->objects.at;
	for (size_t i = 0; i < count; i++) {
		if (is_whole && i + AHEAD < count)
			__builtin_prefetch(builder->table.at +
					   first_slot(builder, objects[i + AHEAD].address));
		uint32_t index = is_whole ? (uint32_t)i : builder->roots.at[i];
		*slot_of(builder, objects[index].address) = index + 1;
	}
}

bh_term bh_resolve(struct bh_dump_builder *builder, bh_addr address)
{
	bh_term literal = bh_dumped_literal(builder->dump, address);
	if (literal || !builder->objects.count)
		return literal ? literal : builder->dump->unreadable;
	// Roots were written in the order in which the lists of them name them, a few aside.
	for (size_t i = builder->next_root;
	     i < bh_min(builder->next_root + NEAR, builder->roots.count); i++) {
		const struct bh_built *root = &builder->objects.at[builder->roots.at[i]];
		if (root->address == address) {
			builder->next_root = i + 1;
			return root->term;
		}
	}
	if (!builder->table.count)
		fill_table(builder, false);
	if (!builder->is_table_whole && !*slot_of(builder, address))
		fill_table(builder, true);
	uint32_t number = *slot_of(builder, address);
	return number ? builder->objects.at[number - 1].term : builder->dump->unreadable;
}

// A literal that was not written lies far from the heap. Up to OTP 26, what a slice is of may be
// left out too. Any other term that is missing was on a line that has been lost.
static bool is_lost(const struct bh_dump_builder *builder, uint32_t link, bh_addr address)
{
	if (link >= BH_SLICE_WHOLE &&
	    builder->terms.words.at[link - BH_SLICE_WHOLE] ==
		    bh_box_header(builder->terms.encoding, BH_SLICE, BH_SLICE_WHOLE))
		return false;
	BH_EACH(object, builder->objects) {
		if (object->address + NEIGHBOURHOOD - address < 2 * NEIGHBOURHOOD)
			return true;
	}
	return false;
}

void bh_link_rest(struct bh_dump_builder *builder)
{
	const struct bh_dump *dump = builder->dump;
	unsigned looks = dump->is_base64 && !dump->node.is_32_bit ? MOST_LOOKS : 0;
	BH_EACH(link, builder->links)
		BH_PUSH(builder->late_links, *link);
	BH_EACH(link, builder->late_links) {
		bh_addr address = builder->terms.words.at[*link];
		builder->terms.words.at[*link] = bh_resolve(builder, address);
		if (builder->terms.words.at[*link] == dump->unreadable && looks &&
		    !builder->has_hole) {
			builder->has_hole = is_lost(builder, *link, address);
			looks--;
		}
	}
}
