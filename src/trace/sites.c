#include "trace/sites.h"

#include <string.h>

#define SITE_FRAMES 3 // a helper such as lists:map/2 is often the innermost

static uint64_t mix_value(uint64_t hash, const json_t *value)
{
	BH_AUTO_FREE char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY);
	return bh_mix(hash, bh_text_key(text));
}

static uint64_t mix_stack(uint64_t hash, const json_t *stack, size_t frames)
{
	for (size_t i = 0; i < bh_min(frames, json_array_size(stack)); i++)
		hash = mix_value(hash, json_array_get(stack, i));
	return hash;
}

static uint64_t site_key(const json_t *event, size_t frames)
{
	uint64_t key = mix_value(mix_value(0, json_object_get(event, "type")),
				 json_object_get(event, "driver"));
	key = mix_stack(key, json_object_get(event, "stack"), frames);
	key = mix_stack(key, json_object_get(event, "native_stack"), frames);
	// A caller's own frames come after those of `gen` and `file`.
	return mix_stack(key, json_object_get(json_object_get(event, "caller"), "stack"),
			 2 * frames);
}

uint64_t bh_site_key(const json_t *allocation)
{
	return site_key(allocation, SITE_FRAMES);
}

void bh_sites_add(struct bh_sites *sites, json_t *allocation)
{
	uint64_t size = (uint64_t)json_integer_value(json_object_get(allocation, "size_bytes"));
	uint64_t key = site_key(allocation, sites->by_whole_stack ? UINT32_MAX : SITE_FRAMES);
	struct bh_call_site *site =
		BH_INDEXED(sites->rows, &sites->index, key, (struct bh_call_site){0});
	site->count++;
	site->total_bytes += size;
	if (site->largest && size <= site->largest_bytes)
		return;
	json_decref(site->largest);
	site->largest = json_incref(allocation);
	site->largest_bytes = size;
}

void bh_sites_conclude(struct bh_sites *sites, json_t *events)
{
	BH_SORT_DOWN(sites->rows, total_bytes);
	BH_EACH(site, sites->rows) {
		json_t *event = json_pack("{s:s, s:I, s:I, s:I}", "event", "site", "count",
					  (json_int_t)site->count, "total_bytes",
					  (json_int_t)site->total_bytes, "largest_bytes",
					  (json_int_t)site->largest_bytes);
		json_object_update_missing(event, site->largest);
		json_object_del(event, "size_bytes");
		json_object_del(event, "time_ms");
		json_array_append_new(events, event);
	}
}

void bh_sites_deinit(struct bh_sites *sites)
{
	BH_EACH(site, sites->rows)
		json_decref(site->largest);
	free(sites->rows.at);
	bh_map_deinit(&sites->index);
}
