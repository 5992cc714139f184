#include "fake.h"

#include "erts/release.h"

static struct bh_bytes atom_text(struct bh_node *node, bh_term atom)
{
	(void)node;
	static const char *const names[] = {"a", "b", "__struct__", "Elixir.C"};
	return bh_bytes_of(bh_atom_index(atom) < BH_COUNT(names) ? names[bh_atom_index(atom)]
								 : NULL);
}

static const struct bh_node_operations operations = {.atom = atom_text};

static bool read_nothing(struct bh_memory *self, bh_addr address, size_t size, void *out)
{
	(void)self;
	(void)address;
	(void)size;
	(void)out;
	return false;
}

void fake_init(struct fake *fake, unsigned release, uint64_t seed)
{
	*fake = (struct fake){{&operations, bh_release_find(release)->encoding, &fake->memory},
			      {read_nothing},
			      .seed = seed};
	bh_process_init(&fake->process, &fake->node);
}

void fake_deinit(struct fake *fake)
{
	bh_process_deinit(&fake->process);
	free(fake->heap.at);
}

uint64_t fake_random(struct fake *fake, uint64_t below)
{
	return bh_mix(0, ++fake->seed * 0x9e3779b97f4a7c15U) % below;
}

bh_term fake_tuple(struct fake *fake, const bh_term *elements, size_t count)
{
	bh_term tuple = bh_make_boxed(FAKE_HEAP + fake->heap.count * BH_WORD);
	BH_PUSH(fake->heap, count << 6);
	for (size_t i = 0; i < count; i++)
		BH_PUSH(fake->heap, elements[i]);
	return tuple;
}

bh_term fake_cons(struct fake *fake, bh_term head, bh_term tail)
{
	BH_PUSH(fake->heap, head);
	BH_PUSH(fake->heap, tail);
	return bh_make_cons(FAKE_HEAP + (fake->heap.count - 2) * BH_WORD);
}

void fake_seal(struct fake *fake)
{
	// Exactly as long as it is, so that a read past the end is caught.
	fake->heap.at = bh_resize(fake->heap.at, fake->heap.count, BH_WORD);
	bh_process_add_area(&fake->process, FAKE_HEAP, fake->heap.count, fake->heap.at);
	bh_process_seal(&fake->process);
}
