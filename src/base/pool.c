#include "base/pool.h"

#include <xxhash.h>

uint32_t bh_pool_number(struct bh_pool *pool, const char *text)
{
	size_t size = strlen(text) + 1;
	char **kept = BH_INDEXED(pool->texts, &pool->index, XXH3_64bits(text, size),
				 bh_arena_copy(&pool->arena, text, size));
	return (uint32_t)(kept - pool->texts.at);
}

char *bh_pool_keep(struct bh_pool *pool, const char *text)
{
	if (!text)
		return NULL;
	uint32_t number = bh_pool_number(pool, text);
	return pool->texts.at[number];
}

void bh_pool_deinit(struct bh_pool *pool)
{
	free(pool->texts.at);
	bh_map_deinit(&pool->index);
	bh_arena_deinit(&pool->arena);
	*pool = (struct bh_pool){0};
}
