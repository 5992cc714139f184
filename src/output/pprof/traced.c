#include "output/pprof/profiles.h"
#include "trace/events.h"
#include "trace/fields.h"

// In the order of the file, where a viewer that ignores the default takes the last.
enum measure {
	ALLOCATED_COUNT,
	ALLOCATED_BYTES,
	PEAK_BYTES,
	LIVE_COUNT,
	LIVE_BYTES,
	MEASURES
};

struct profiler {
	struct bh_pprof *profile;
	const char *syntax;
	bh_strings *warnings;
	bool has_stream, has_leaks;
	uint64_t dropped_count;
	bh_words stack;
};

static void add_frames(struct profiler *profiler, const json_t *frames)
{
	for (size_t i = 0; i < json_array_size(frames); i++) {
		const json_t *frame = json_array_get(frames, i);
		BH_AUTO_TEXT bh_text name = {0};
		bh_put_traced_frame(&name, profiler->syntax, frame);
		BH_PUSH(profiler->stack,
			bh_pprof_location(profiler->profile, bh_text_string(&name),
					  bh_traced_text(frame, "file").at,
					  bh_known(bh_traced_number(frame, "line"))));
	}
}

// Where there is no Erlang code, the port's driver or the thread stands at the root.
static int64_t *sample_of(struct profiler *profiler, const json_t *event)
{
	const char *driver = bh_traced_text(event, "driver").at;
	const char *thread = bh_traced_text(event, "thread").at;
	profiler->stack.count = 0;
	add_frames(profiler, json_object_get(event, "native_stack"));
	size_t native_count = profiler->stack.count;
	add_frames(profiler, json_object_get(event, "stack"));
	add_frames(profiler, json_object_get(json_object_get(event, "caller"), "stack"));
	if (profiler->stack.count == native_count) {
		BH_AUTO_FREE char *name = bh_format("%s %s", driver ? "port" : "thread",
						    driver   ? driver
						    : thread ? thread
							     : "?");
		BH_PUSH(profiler->stack, bh_pprof_location(profiler->profile, name, NULL, 0));
	}
	return bh_pprof_sample(profiler->profile, &profiler->stack,
			       (struct bh_pprof_label[]){{"type", bh_traced_text(event, "type").at},
							 {"thread", thread}});
}

static struct bh_error *add_to(int64_t *value, uint64_t more)
{
	return __builtin_add_overflow(*value, more, value)
		       ? bh_error_create(BH_CORRUPT,
					 "its sizes add up to more than any machine has")
		       : NULL;
}

static void note_end(struct profiler *profiler, const json_t *event)
{
	const json_t *warnings = json_object_get(event, "warnings");
	profiler->profile->duration_ns += bh_known(bh_traced_number(event, "time_ms")) * BH_MS;
	profiler->dropped_count += bh_known(bh_traced_number(event, "dropped_count"));
	for (size_t i = 0; i < json_array_size(warnings); i++) {
		const char *warning = json_string_value(json_array_get(warnings, i));
		if (warning)
			bh_strings_add(profiler->warnings, "%s", warning);
	}
}

static struct bh_error *take_event(void *context, json_t *event)
{
	struct profiler *profiler = context;
	const char *kind = bh_traced_text(event, "event").at;
	if (!strcmp(kind, "allocation")) {
		int64_t *values = sample_of(profiler, event);
		profiler->has_stream = true;
		values[ALLOCATED_COUNT]++;
		return add_to(&values[ALLOCATED_BYTES],
			      bh_known(bh_traced_number(event, "size_bytes")));
	}
	if (!strcmp(kind, "leak")) {
		int64_t *values = sample_of(profiler, event);
		BH_TRY(add_to(&values[LIVE_COUNT],
			      bh_known(bh_traced_number(event, "block_count"))));
		return add_to(&values[LIVE_BYTES], bh_known(bh_traced_number(event, "live_bytes")));
	}
	if (!strcmp(kind, "peak"))
		return add_to(&sample_of(profiler, event)[PEAK_BYTES],
			      bh_known(bh_traced_number(event, "live_bytes")));
	if (!strcmp(kind, "start") && !profiler->profile->taken_at)
		profiler->profile->taken_at = bh_known(bh_traced_number(event, "started_at"));
	if (!strcmp(kind, "end"))
		note_end(profiler, event);
	profiler->has_stream |= json_is_integer(json_object_get(event, "min_size_bytes"));
	profiler->has_leaks |= !strcmp(kind, "sampled");
	return NULL;
}

struct bh_error *bh_profile_trace(struct bh_pprof *profile, const char *path, const char *syntax,
				  bh_strings *warnings)
{
	static const struct bh_pprof_measure measures[MEASURES] = {{"alloc_objects", "count"},
								   {"alloc_space", "bytes"},
								   {"peak_space", "bytes"},
								   {"inuse_objects", "count"},
								   {"inuse_space", "bytes"}};
	*profile = (struct bh_pprof){.measures = measures};
	struct profiler profiler = {.profile = profile, .syntax = syntax, .warnings = warnings};
	bool is_whole = false;
	struct bh_error *error = bh_trace_read(path, take_event, &profiler, &is_whole);
	free(profiler.stack.at);
	BH_TRY(error);
	if (!profiler.has_stream && !profiler.has_leaks)
		return bh_error_create(BH_FAILED, "it has no allocations, and is cut off before "
						  "the summary that has its leaks");
	if (!is_whole)
		bh_strings_add(warnings, "the trace is cut off before its end");
	if (profiler.dropped_count)
		bh_strings_add(warnings, "%s not in the profile",
			       bh_show_many(profiler.dropped_count,
					    "allocation was dropped, and is",
					    "allocations were dropped, and are")
				       .text);
	// A measure that was not traced is left out, rather than given as zero.
	size_t end = profiler.has_leaks ? MEASURES : PEAK_BYTES;
	profile->first_measure = profiler.has_stream ? ALLOCATED_COUNT : PEAK_BYTES;
	profile->measure_count = end - profile->first_measure;
	profile->default_measure = measures[end - 1].name;
	return NULL;
}
