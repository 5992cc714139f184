#include "os/cache.h"

#include "base/budget.h"

#include <string.h>

#define SLOTS ((size_t)1024)
#define LONGEST_RUN ((size_t)32)

static size_t slot_of(const struct bh_cache *cache, bh_addr page)
{
	// Carriers are aligned alike, so the high bits have to take part; runs stay contiguous.
	return (page + (page / SLOTS) * 7 * LONGEST_RUN) & (cache->slot_count - 1);
}

static bool fetch(struct bh_cache *cache, bh_addr page, size_t count)
{
	size_t slot = slot_of(cache, page);
	bool is_read = bh_read(cache->source, page * BH_PAGE, count * BH_PAGE,
			       cache->pages + slot * BH_PAGE);
	for (size_t i = 0; i < count; i++)
		cache->tags[slot + i] = (struct bh_cache_tag){page + i, is_read ? cache->epoch : 0};
	cache->expected = page + count;
	return is_read;
}

static const char *find_page(struct bh_cache *cache, bh_addr page)
{
	size_t slot = slot_of(cache, page);
	if (cache->tags[slot].page != page || cache->tags[slot].epoch != cache->epoch) {
		if (cache->may_read && !cache->may_read(cache->context))
			return NULL;
		bool is_sequential = cache->may_read_ahead && page == cache->expected;
		cache->run_pages = is_sequential ? bh_min(cache->run_pages * 2, LONGEST_RUN) : 1;
		size_t count = bh_min(cache->run_pages, LONGEST_RUN - page % LONGEST_RUN);
		if (!fetch(cache, page, count) && (count == 1 || !fetch(cache, page, 1)))
			return NULL;
	}
	return cache->pages + slot * BH_PAGE;
}

static bool read_pages(struct bh_cache *cache, bh_addr address, size_t size, char *out)
{
	while (size) {
		const char *page = find_page(cache, address / BH_PAGE);
		size_t part = bh_min(size, BH_PAGE - address % BH_PAGE);
		if (!page)
			return false;
		memcpy(out, page + address % BH_PAGE, part);
		out += part;
		address += part;
		size -= part;
	}
	return true;
}

static bool cache_read(struct bh_memory *self, bh_addr address, size_t size, void *out)
{
	struct bh_cache *cache = BH_CONTAINER(self, struct bh_cache, memory);
	if (size > 2 * BH_PAGE)
		return (!cache->may_read || cache->may_read(cache->context)) &&
		       bh_read(cache->source, address, size, out);
	if (cache->is_shared)
		pthread_mutex_lock(&cache->lock);
	bool is_read = read_pages(cache, address, size, out);
	if (cache->is_shared)
		pthread_mutex_unlock(&cache->lock);
	return is_read;
}

void bh_cache_init(struct bh_cache *cache, struct bh_memory *source, bool may_read_ahead)
{
	size_t slot_count = bh_budget_scale(SLOTS);
	*cache = (struct bh_cache){
		.memory = {.read = cache_read},
		.source = source,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.pages = bh_bulk_create(slot_count * BH_PAGE),
		.tags = bh_alloc(slot_count, sizeof(*cache->tags)),
		.slot_count = slot_count,
		.epoch = 1,
		.run_pages = 1,
		.may_read_ahead = may_read_ahead,
	};
}

void bh_cache_deinit(struct bh_cache *cache)
{
	bh_bulk_destroy(cache->pages, cache->slot_count * BH_PAGE);
	free(cache->tags);
}

void bh_cache_forget(struct bh_cache *cache)
{
	cache->epoch++;
}
