#include "base/arena.h"

#include "base/budget.h"

#include <string.h>

#define FIRST_CHUNK (2 * BH_KIB)
#define LARGEST_CHUNK (8 * BH_MIB)
#define CHUNK_SHARE 64 // of the budget

static char *add_chunk(struct bh_arena *arena, size_t size)
{
	BH_PUSH(arena->chunks, (struct bh_arena_chunk){bh_bulk_create(size), size});
	arena->total_bytes += size;
	return BH_LAST(arena->chunks).start;
}

void *bh_arena_take(struct bh_arena *arena, size_t size)
{
	size = bh_round_up(size ? size : 1, sizeof(uint64_t));
	if (size > arena->left) {
		size_t largest = bh_min(LARGEST_CHUNK, bh_budget_bytes() / CHUNK_SHARE);
		size_t chunk = bh_min(bh_max(arena->total_bytes, FIRST_CHUNK), largest);
		if (size > chunk / 2)
			return add_chunk(arena, size);
		arena->next = add_chunk(arena, chunk);
		arena->left = chunk;
	}
	arena->next += size;
	arena->left -= size;
	return arena->next - size;
}

void *bh_arena_copy(struct bh_arena *arena, const void *bytes, size_t size)
{
	return memcpy(bh_arena_take(arena, size), bytes, size);
}

void bh_arena_deinit(struct bh_arena *arena)
{
	BH_EACH(chunk, arena->chunks)
		bh_bulk_destroy(chunk->start, chunk->size);
	free(arena->chunks.at);
	*arena = (struct bh_arena){0};
}
