// Keeps one copy of each text, and numbers them from 0. A zeroed pool is empty.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "base/text.h"

struct bh_pool {
	BH_VEC(char *) texts; // by number; they never move
	struct bh_map index;
	struct bh_arena arena;
};

uint32_t bh_pool_number(struct bh_pool *pool, const char *text);
char *bh_pool_keep(struct bh_pool *pool, const char *text); // NULL for NULL
void bh_pool_deinit(struct bh_pool *pool);
