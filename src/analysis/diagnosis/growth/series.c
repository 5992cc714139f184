#include "analysis/diagnosis/growth/series.h"

#include <xxhash.h>

uint64_t bh_table_family(struct bh_node *node, const struct bh_ets *table)
{
	BH_AUTO_TEXT bh_text pattern = {0};
	bh_put_pattern(&pattern, bh_atom_text(node, table->name));
	return XXH3_64bits(pattern.at, pattern.count);
}

static uint64_t key_of(struct bh_subject subject)
{
	return bh_mix(subject.id, (uint64_t)subject.measure << 56);
}

void bh_series_add(struct bh_series *series, struct bh_subject subject, uint64_t value)
{
	bh_words *track =
		BH_INDEXED(series->tracks, &series->track_index, key_of(subject), (bh_words){0});
	while (track->count < series->times.count)
		BH_PUSH(*track, BH_UNKNOWN);
	BH_LAST(*track) = bh_known(BH_LAST(*track)) + value;
}

uint64_t bh_series_value(const struct bh_series *series, struct bh_subject subject, size_t round)
{
	uint64_t number = bh_map_get(&series->track_index, key_of(subject));
	const bh_words *track = number ? &series->tracks.at[number - 1] : NULL;
	return track && round < track->count ? track->at[round] : BH_UNKNOWN;
}

void bh_series_points(const struct bh_series *series, struct bh_subject subject, bh_points *points)
{
	for (size_t round = 0; round < series->times.count; round++) {
		uint64_t value = bh_series_value(series, subject, round);
		if (value != BH_UNKNOWN)
			BH_PUSH(*points, (struct bh_point){series->times.at[round], value});
	}
}

void bh_series_deinit(struct bh_series *series)
{
	BH_EACH(track, series->tracks)
		free(track->at);
	free(series->tracks.at);
	free(series->times.at);
	free(series->departures.at);
	bh_map_deinit(&series->groups);
	bh_map_deinit(&series->entry_counts);
	bh_map_deinit(&series->track_index);
	bh_map_deinit(&series->arrivals);
}
