#include "base/map.h"

void bh_map_grow(struct bh_map *map)
{
	struct bh_map old = *map;
	map->capacity = old.capacity ? old.capacity * 2 : 16;
	map->entries = bh_bulk_create(map->capacity * sizeof(*map->entries));
	for (size_t i = 0; old.entries && i < old.capacity; i++) {
		if (old.entries[i].key)
			*bh_map_probe(map, old.entries[i].key) = old.entries[i];
	}
	bh_map_deinit(&old);
}

void bh_map_deinit(struct bh_map *map)
{
	bh_bulk_destroy(map->entries, map->capacity * sizeof(*map->entries));
	*map = (struct bh_map){0};
}
