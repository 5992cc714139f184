#include "base/map.h"

#include "base/budget.h"
#include "base/vec.h"

#include <string.h>
#include <xxhash.h>

#define LEAST_CAPACITY 16

uint64_t bh_text_key(const char *text)
{
	return text ? XXH3_64bits(text, strlen(text)) : 0;
}

static void resize(struct bh_map *map, size_t capacity)
{
	struct bh_map old = *map;
	map->capacity = capacity;
	map->entries = bh_bulk_create(map->capacity * sizeof(*map->entries));
	for (size_t i = 0; old.entries && i < old.capacity; i++) {
		if (old.entries[i].key)
			*bh_map_probe(map, old.entries[i].key) = old.entries[i];
	}
	bh_map_deinit(&old);
}

void bh_map_grow(struct bh_map *map)
{
	resize(map, map->capacity ? map->capacity * 2 : LEAST_CAPACITY);
}

void bh_map_reserve(struct bh_map *map, size_t count)
{
	size_t capacity = bh_max(map->capacity, LEAST_CAPACITY);
	while (capacity * 3 <= count * 4)
		capacity *= 2;
	if (count && capacity > map->capacity)
		resize(map, capacity);
}

bool bh_map_has_room(const struct bh_map *map)
{
	return !bh_map_is_full(map) || bh_budget_fits(4 * map->capacity * sizeof(*map->entries));
}

void bh_map_deinit(struct bh_map *map)
{
	bh_bulk_destroy(map->entries, map->capacity * sizeof(*map->entries));
	*map = (struct bh_map){0};
}

void bh_map_clear(struct bh_map *map)
{
	if (map->count)
		memset(map->entries, 0, map->capacity * sizeof(*map->entries));
	map->count = map->zero_value = 0;
}

void *bh_indexed(void *vec, size_t stride, struct bh_map *index, uint64_t key, bool *is_new)
{
	BH_VEC(char) elements;
	memcpy(&elements, vec, sizeof(elements));
	uint64_t *number = bh_map_at(index, key);
	*is_new = !*number;
	if (*is_new) {
		if (elements.count == elements.capacity) {
			elements.capacity = bh_next_capacity(elements.capacity, stride);
			elements.at = bh_resize(elements.at, elements.capacity, stride);
		}
		*number = ++elements.count;
		memcpy(vec, &elements, sizeof(elements));
	}
	return elements.at + (*number - 1) * stride;
}
