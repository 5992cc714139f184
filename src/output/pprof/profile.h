// A profile in pprof's format, under construction. Samples with one stack and the same labels are
// added up.
#pragma once

#include "base/file.h"
#include "base/pool.h"

#define BH_MOST_MEASURES 5
#define BH_MOST_LABELS 2

struct bh_pprof_measure {
	const char *name, *unit;
};

struct bh_pprof_label {
	const char *key, *value; // there is none if the second is NULL
};

// Set the first six members and zero the rest.
struct bh_pprof {
	const struct bh_pprof_measure *measures;
	size_t first_measure, measure_count; // of those, the ones that are written
	const char *default_measure;
	uint64_t taken_at, duration_ns; // the first is Unix time; either may be 0

	struct bh_pool texts;
	struct bh_arena stacks;
	bh_words comments;
	BH_VEC(struct bh_pprof_function {
		uint32_t name;
		uint32_t file;
	}) functions;
	BH_VEC(struct bh_pprof_location {
		uint64_t function;
		uint64_t line;
	}) locations;
	BH_VEC(struct bh_pprof_sample {
		uint64_t *stack;
		size_t depth;
		uint32_t labels[BH_MOST_LABELS][2];
		int64_t values[BH_MOST_MEASURES];
	}) samples;
	struct bh_map function_index, location_index, sample_index;
};

void bh_pprof_deinit(struct bh_pprof *profile);
// Names are escaped, since pprof prints them as they are. `file` may be NULL.
uint64_t bh_pprof_location(struct bh_pprof *profile, const char *name, const char *file,
			   uint64_t line);
// The values to add to. `stack` has locations, innermost first; `labels` may be NULL.
int64_t *bh_pprof_sample(struct bh_pprof *profile, const bh_words *stack,
			 const struct bh_pprof_label labels[BH_MOST_LABELS]);
void bh_pprof_comment(struct bh_pprof *profile, const char *text);
struct bh_error *bh_pprof_write(struct bh_pprof *profile, struct bh_output *output); // gzipped
