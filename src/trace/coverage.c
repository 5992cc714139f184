#include "trace/coverage.h"

#include "base/clock.h"
#include "os/procfs.h"
#include "source/live/live.h"
#include "source/open.h"

#include <math.h>

#define BLOCK_OVERHEAD 32 // the most that an allocator adds to a small request
#define LOOKS 4
#define LONGEST_LOOKING (300 * BH_MS)
#define LEAST_MISSED BH_MIB
#define MISSED_SHARE 10 // of the growth

// The channel fills with samples, and is one of the node's mapped files.
static uint64_t channel_bytes(struct bh_source *source)
{
	struct bh_stores *stores = bh_source_stores(source);
	uint64_t bytes = 0;
	BH_EACH(mapping, bh_live_capture(source)->live.mappings) {
		if (strstr(mapping->name, BH_CHANNEL_NAME))
			bytes += stores->operations->resident_bytes(stores, mapping->span);
	}
	return bytes;
}

static uint64_t gauge(struct bh_source *source)
{
	struct bh_stores *stores = bh_source_stores(source);
	uint64_t bytes = bh_gauge_outside(stores);
	if (bytes == BH_UNKNOWN)
		return bytes;
	bytes = bh_less(bytes, channel_bytes(source));
	bh_allocator_gauges allocators = {0};
	bh_gauge_allocators(stores, &allocators);
	BH_EACH(allocator, allocators)
		bytes += strcmp(allocator->name, "driver_alloc") ? 0 : allocator->block_bytes;
	free(allocators.at);
	return bytes;
}

struct bh_native_level bh_native_level_of(pid_t pid, const struct bh_options *options,
					  bool is_first)
{
	struct bh_native_level level = {.bytes = BH_UNKNOWN};
	struct bh_options gentle = *options;
	gentle.max_pause_ns = gentle.max_park_ns = 0;
	gentle.freeze = false;
	gentle.jobs = 1;
	struct bh_source *source = NULL;
	struct bh_error *error = bh_source_open_pid(pid, "the node", &gentle, &source);
	uint64_t end_ns = bh_now_ns() + LONGEST_LOOKING;
	for (unsigned look = 0; !error && look < LOOKS && (!look || bh_now_ns() < end_ns); look++) {
		error = bh_live_list_again(source, true);
		uint64_t ns = bh_now_ns();
		uint64_t bytes = error ? BH_UNKNOWN : gauge(source);
		if (bytes != BH_UNKNOWN &&
		    (level.bytes == BH_UNKNOWN || (bytes > level.bytes) == is_first))
			level = (struct bh_native_level){.bytes = bytes, .ns = ns};
	}
	bh_error_destroy(error);
	bh_source_destroy(source);
	// A node that ended on the way reads as empty.
	if (!bh_procfs_is_alive(pid))
		level.bytes = BH_UNKNOWN;
	return level;
}

struct bh_coverage bh_coverage_of(struct bh_native_level before, struct bh_native_level after,
				  const struct bh_leaks *leaks)
{
	if (before.bytes == BH_UNKNOWN || after.bytes == BH_UNKNOWN)
		return (struct bh_coverage){0};
	struct bh_estimate_sum seen = bh_leaks_native(leaks);
	uint64_t growth = bh_less(after.bytes, before.bytes);
	// The levels are read while the hooks are off, so some of the growth came outside the
	// trace.
	double traced_share =
		fmin((double)leaks->elapsed_ns / (double)bh_max(after.ns - before.ns, 1), 1);
	uint64_t missed = bh_less((uint64_t)((double)growth * traced_share),
				  (uint64_t)(seen.bytes + seen.blocks * BLOCK_OVERHEAD) +
					  bh_estimate_error_bytes(&seen));
	return (struct bh_coverage){
		.is_known = true,
		.growth_bytes = (int64_t)(after.bytes - before.bytes),
		.seen_bytes = (uint64_t)llround(seen.bytes),
		.missed_bytes = missed >= bh_max(growth / MISSED_SHARE, LEAST_MISSED) ? missed : 0,
	};
}

static json_t *value_of(const struct bh_coverage *coverage, int64_t number)
{
	return coverage->is_known ? json_integer(number) : json_null();
}

void bh_coverage_describe(const struct bh_coverage *coverage, json_t *event)
{
	json_object_set_new(event, "native_growth_bytes",
			    value_of(coverage, coverage->growth_bytes));
	json_object_set_new(event, "native_seen_bytes",
			    value_of(coverage, (int64_t)coverage->seen_bytes));
	json_object_set_new(event, "native_missed_bytes",
			    value_of(coverage, (int64_t)coverage->missed_bytes));
}
