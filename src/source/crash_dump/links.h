// Turns the VM's addresses into pointers to what has been built.
//
// The VM writes a heap depth first, so an object is nearly always the target of the newest link
// that is still open. Only shared terms, literals and roots have to be looked up. Any other order
// is slower, and as right.
#pragma once

#include "source/crash_dump/builder.h"

#define BH_NO_LINK SIZE_MAX

// Call it before the object is built. Returns the word that waits for it, or BH_NO_LINK.
static inline size_t bh_expect(struct bh_dump_builder *builder, bh_addr address)
{
	while (builder->links.count) {
		uint32_t link = builder->links.at[--builder->links.count];
		if (builder->terms.words.at[link] == address)
			return link;
		BH_PUSH(builder->late_links, link);
	}
	return BH_NO_LINK;
}

static inline void bh_place_object(struct bh_dump_builder *builder, struct bh_built object,
				   size_t link)
{
	if (link == BH_NO_LINK)
		BH_PUSH(builder->roots, (uint32_t)builder->objects.count);
	else
		builder->terms.words.at[link] = object.term;
	BH_PUSH(builder->objects, object);
}

void bh_link_rest(struct bh_dump_builder *builder); // after the last object
// What a whole heap lacks is a literal that was not written, and is '$unreadable'.
bh_term bh_resolve(struct bh_dump_builder *builder, bh_addr address);
