// A flat map from words to words, for lookups on the heap walker's path, where a node per entry
// would cost more than the walk. A zeroed one is empty. Absent keys read as 0.
#pragma once

#include "base/alloc.h"

struct bh_map {
	struct bh_map_entry {
		uint64_t key, value; // key 0 marks a free entry
	} * entries;
	size_t count, capacity; // capacity is a power of two
	uint64_t zero_value;    // the value of key 0
};

void bh_map_grow(struct bh_map *map);
void bh_map_reserve(struct bh_map *map, size_t count); // of keys in all
void bh_map_deinit(struct bh_map *map);
void bh_map_clear(struct bh_map *map); // and keeps its room
// Whether another key can be added, and leave as much of the budget to others as the map takes.
bool bh_map_has_room(const struct bh_map *map);

static inline bool bh_map_is_full(const struct bh_map *map)
{
	return !map->entries || map->count * 4 >= map->capacity * 3;
}

// Folds a word into a hash.
static inline uint64_t bh_mix(uint64_t hash, uint64_t word)
{
	__uint128_t product =
		(__uint128_t)(hash ^ word ^ 0x2d358dccaa6c78a5U) * 0x9e3779b97f4a7c15U;
	return ((uint64_t)product ^ (uint64_t)(product >> 64)) + (hash << 7);
}

uint64_t bh_text_key(const char *text); // its hash; 0 for NULL

// Where the search for a key begins, in a map that has entries.
static inline struct bh_map_entry *bh_map_home(const struct bh_map *map, uint64_t key)
{
	return &map->entries[bh_mix(0, key) & (map->capacity - 1)];
}

// For a loop that fills a large map: call it with the key that comes BH_MAP_AHEAD keys later.
#define BH_MAP_AHEAD 16
static inline void bh_map_prefetch(const struct bh_map *map, uint64_t key)
{
	__builtin_prefetch(bh_map_home(map, key), 1);
}

static inline struct bh_map_entry *bh_map_probe(const struct bh_map *map, uint64_t key)
{
	size_t mask = map->capacity - 1;
	size_t at = (size_t)(bh_map_home(map, key) - map->entries);
	while (map->entries[at].key && map->entries[at].key != key)
		at = (at + 1) & mask;
	return &map->entries[at];
}

static inline uint64_t bh_map_get(const struct bh_map *map, uint64_t key)
{
	if (!key)
		return map->zero_value;
	return map->entries ? bh_map_probe(map, key)->value : 0;
}

// The value of a key, added if absent. The pointer lasts until the next addition.
static inline uint64_t *bh_map_at(struct bh_map *map, uint64_t key)
{
	if (!key)
		return &map->zero_value;
	if (bh_map_is_full(map))
		bh_map_grow(map);
	struct bh_map_entry *entry = bh_map_probe(map, key);
	map->count += !entry->key;
	entry->key = key;
	return &entry->value;
}

// For maps whose values are pointers.
static inline void *bh_map_pointer(const struct bh_map *map, uint64_t key)
{
	return (void *)(uintptr_t)bh_map_get(map, key); // NOLINT(performance-no-int-to-ptr)
}

// For an array (a BH_VEC) with an index: the element that has this key, which is first appended as
// the last arguments give it if there is none. The pointer lasts until the next addition.
#define BH_INDEXED(vec, index, key, ...)                                                           \
	({                                                                                         \
		bool is_new_ = false;                                                              \
		__typeof__(*(vec).at) *element_ =                                                  \
			bh_indexed(&(vec), sizeof(*element_), index, key, &is_new_);               \
		if (is_new_)                                                                       \
			*element_ = (__VA_ARGS__);                                                 \
		element_;                                                                          \
	})
void *bh_indexed(void *vec, size_t stride, struct bh_map *index, uint64_t key, bool *is_new)
	__attribute__((returns_nonnull));
