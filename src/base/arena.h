// Many blocks that never move and are released together. A zeroed arena is empty.
#pragma once

#include "base/vec.h"

struct bh_arena {
	BH_VEC(struct bh_arena_chunk {
		char *start;
		size_t size;
	}) chunks;
	char *next;
	size_t left;
	size_t total_bytes;
};

// Aligned to a word; the contents are unspecified.
void *bh_arena_take(struct bh_arena *arena, size_t size) __attribute__((returns_nonnull));
void *bh_arena_copy(struct bh_arena *arena, const void *bytes, size_t size);
void bh_arena_deinit(struct bh_arena *arena);
