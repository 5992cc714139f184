#include "output/pprof/profiles.h"

void bh_profile_retention(struct bh_pprof *profile, const struct bh_retention *retention)
{
	// Go's names, which Pyroscope knows. A viewer that ignores the default takes the last.
	static const struct bh_pprof_measure measures[] = {
		{"memory", "bytes"}, {"inuse_objects", "count"}, {"inuse_space", "bytes"}};
	*profile = (struct bh_pprof){
		.measures = measures,
		.first_measure = 0,
		.measure_count = BH_COUNT(measures),
		.default_measure = "inuse_space",
		.taken_at = bh_known(bh_source_facts(retention->source)->taken_at)};
	const struct bh_retainer *places = retention->places.at;
	BH_AUTO_FREE uint64_t *locations = bh_alloc(retention->places.count, sizeof(*locations));
	bh_words stack = {0};
	for (uint32_t id = 1; id < retention->places.count; id++) {
		const struct bh_retainer *place = &places[id];
		locations[id] = bh_pprof_location(profile, place->name, NULL, 0);
		if (!place->count && !place->retained_bytes && !place->memory_bytes)
			continue;
		stack.count = 0;
		for (uint32_t above = id; above; above = places[above].parent)
			BH_PUSH(stack, locations[above]);
		int64_t *values = bh_pprof_sample(profile, &stack, NULL);
		values[0] += (int64_t)place->memory_bytes;
		values[1] += (int64_t)place->count;
		values[2] += (int64_t)place->retained_bytes;
	}
	free(stack.at);
}
