#include "watch/recording/recording.h"

#include "base/file.h"

#include <errno.h>

#define LONGEST_LINE (256 * BH_KIB)
#define MOST_ROWS 64 // in a list of a sample
#define MOST_LISTINGS 3
#define MOST_READ (4 * BH_LARGEST_RING)

struct parser {
	struct bh_recording *recording;
	struct bh_names *names;
	struct bh_run run; // as the segment's first line describes it
	enum bh_sample_depth depth;
	bool has_start;
	bool *overlaps;       // the history goes on past the start of this segment
	struct bh_map stacks; // by the numbers that this segment gives them
};

static uint64_t number(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);
	uint64_t amount = (uint64_t)json_integer_value(value);
	return json_is_integer(value) && !(amount >> 56) ? amount : BH_UNKNOWN;
}

static const char *string(struct parser *parser, const json_t *object, const char *key)
{
	return bh_names_string(parser->names, json_object_get(object, key));
}

static bh_term atom(struct parser *parser, const json_t *object, const char *key)
{
	return bh_names_atom(parser->names, json_object_get(object, key));
}

static bh_term pid(const json_t *object, const char *key)
{
	return bh_names_pid(json_string_value(json_object_get(object, key)));
}

static struct bh_error *parse_start(struct parser *parser, const json_t *line)
{
	uint64_t version = number(line, "version");
	if (!version || version > BH_HISTORY_VERSION)
		return bh_error_hint(
			bh_error_create(
				BH_FAILED,
				"it is a recording of version %s, and this beamheap reads up to %d",
				bh_show_count(version).text, BH_HISTORY_VERSION),
			"Read it with a newer beamheap.");
	const char *erts = string(parser, line, "erts");
	parser->run = (struct bh_run){.os_pid = number(line, "os_pid"),
				      .started_ticks = number(line, "started_ticks"),
				      .otp_release = number(line, "otp_release"),
				      .erts = erts ? erts : "",
				      .name = atom(parser, line, "node"),
				      .is_elixir = json_is_true(json_object_get(line, "elixir"))};
	parser->has_start = true;
	return NULL;
}

static void parse_stack(struct parser *parser, const json_t *line)
{
	const json_t *frames = json_object_get(line, "frames");
	struct bh_sampled_stack stack = {0};
	for (size_t i = 0; i < bh_min(json_array_size(frames), BH_SAMPLED_FRAMES); i++) {
		stack.frames[stack.count] = bh_names_site(parser->names, json_array_get(frames, i));
		stack.count += stack.frames[stack.count] != NULL;
	}
	if (stack.count && number(line, "id") != BH_UNKNOWN)
		*bh_map_at(&parser->stacks, number(line, "id")) =
			(uintptr_t)bh_arena_copy(&parser->names->arena, &stack, sizeof(stack));
}

static void parse_allocator(struct parser *parser, const json_t *row, struct bh_sample *sample)
{
	struct bh_sampled_allocator allocator = {.name = string(parser, row, "name"),
						 .carrier_bytes = number(row, "carrier_bytes"),
						 .block_bytes = number(row, "block_bytes")};
	if (allocator.name)
		BH_PUSH(sample->allocators, allocator);
}

static void parse_process(struct parser *parser, const json_t *row, struct bh_sample *sample)
{
	const struct bh_sampled_stack *origin =
		bh_map_pointer(&parser->stacks, number(row, "initial_call"));
	struct bh_sampled_process process = {
		.pid = pid(row, "pid"),
		.name = atom(parser, row, "name"),
		.initial_call = origin ? origin->frames[0] : NULL,
		.stack = bh_map_pointer(&parser->stacks, number(row, "stack")),
		.heap_bytes = number(row, "heap_bytes"),
		.binary_bytes = number(row, "binary_bytes"),
		.message_count = number(row, "message_count"),
	};
	if (process.pid)
		BH_PUSH(sample->processes, process);
}

static void parse_table(struct parser *parser, const json_t *row, struct bh_sample *sample)
{
	struct bh_sampled_table table = {.id = string(parser, row, "id"),
					 .name = atom(parser, row, "name"),
					 .owner = pid(row, "owner"),
					 .row_count = number(row, "row_count"),
					 .memory_bytes = number(row, "memory_bytes")};
	if (table.id && table.name)
		BH_PUSH(sample->tables, table);
}

// A run begins with its first sample, so that none is without.
static struct bh_run *current_run(struct parser *parser, bool may_add)
{
	struct bh_recording *recording = parser->recording;
	if (recording->runs.count && BH_LAST(recording->runs).os_pid == parser->run.os_pid &&
	    BH_LAST(recording->runs).started_ticks == parser->run.started_ticks)
		return &BH_LAST(recording->runs);
	if (may_add)
		BH_PUSH(recording->runs, parser->run);
	return may_add ? &BH_LAST(recording->runs) : NULL;
}

static void destroy_run(struct bh_run *run)
{
	BH_EACH(sample, run->samples)
		bh_sample_deinit(sample);
	free(run->samples.at);
	free(run->events.at);
}

// The history has the thinned samples of segments that are still there. Those give way.
static void cut_history(struct parser *parser, uint64_t time_ms)
{
	struct bh_recording *recording = parser->recording;
	while (*parser->overlaps && recording->runs.count) {
		struct bh_run *run = &BH_LAST(recording->runs);
		while (run->samples.count && BH_LAST(run->samples).time_ms >= time_ms)
			bh_sample_deinit(&run->samples.at[--run->samples.count]);
		while (run->events.count && BH_LAST(run->events).time_ms >= time_ms)
			run->events.count--;
		if (run->samples.count)
			break;
		destroy_run(&recording->runs.at[--recording->runs.count]);
	}
	*parser->overlaps = false;
}

static void add_sample(struct parser *parser, struct bh_sample sample)
{
	cut_history(parser, sample.time_ms);
	struct bh_run *run = current_run(parser, true);
	// The clock may have been set back between two recorders of one node.
	if (run->samples.count)
		sample.time_ms = bh_max(sample.time_ms, BH_LAST(run->samples).time_ms);
	BH_PUSH(run->samples, sample);
}

static void parse_sample(struct parser *parser, const json_t *line, uint64_t time_ms)
{
	static const struct {
		const char *key;
		void (*parse)(struct parser *parser, const json_t *row, struct bh_sample *sample);
	} lists[] = {{"allocators", parse_allocator},
		     {"processes", parse_process},
		     {"tables", parse_table}};
	struct bh_sample sample = {
		.time_ms = time_ms,
		.rss_bytes = number(line, "rss_bytes"),
		.limit_bytes = number(line, "limit_bytes"),
		.room_bytes = number(line, "room_bytes"),
		.process_count = number(line, "process_count"),
		.heap_bytes = number(line, "heap_bytes"),
		.cached_bytes = number(line, "cached_bytes"),
		.unlisted_heap_bytes = number(line, "unlisted_heap_bytes"),
		.unlisted_message_count = number(line, "unlisted_message_count"),
		.unlisted_table_bytes = number(line, "unlisted_table_bytes"),
	};
	if (sample.rss_bytes == BH_UNKNOWN)
		return;
	for (size_t i = 0; i < BH_COUNT(lists); i++) {
		const json_t *rows = json_object_get(line, lists[i].key);
		for (size_t k = 0; k < bh_min(json_array_size(rows), MOST_ROWS); k++)
			lists[i].parse(parser, json_array_get(rows, k), &sample);
	}
	add_sample(parser, sample);
}

static void parse_event(struct parser *parser, const json_t *line, uint64_t time_ms)
{
	cut_history(parser, time_ms);
	struct bh_run *run = current_run(parser, false);
	struct bh_event event = {.time_ms = time_ms,
				 .kind = string(parser, line, "event"),
				 .cause = string(parser, line, "cause"),
				 .summary = string(parser, line, "summary"),
				 .pid = pid(line, "pid"),
				 .table = string(parser, line, "table"),
				 .file = string(parser, line, "file"),
				 .status = number(line, "status"),
				 .signal = number(line, "signal")};
	if (!run || !event.summary)
		return;
	// A redacted recording has the dump only in its sentence.
	event.has_dump = strstr(event.summary, "; it wrote ");
	json_auto_t *bare = json_copy((json_t *)line);
	json_object_del(bare, "sum");
	BH_AUTO_FREE char *text = json_dumps(bare, JSON_COMPACT);
	if (!text)
		bh_out_of_memory(0);
	event.line = bh_arena_copy(&parser->names->arena, text, strlen(text) + 1);
	BH_PUSH(run->events, event);
}

static struct bh_error *parse_line(struct parser *parser, const json_t *line)
{
	const char *kind = string(parser, line, "event");
	uint64_t time_ms = number(line, "time_ms");
	if (kind && !strcmp(kind, "start"))
		return parse_start(parser, line);
	if (!kind || !parser->has_start)
		return NULL;
	if (!strcmp(kind, "stack"))
		parse_stack(parser, line);
	else if (time_ms != BH_UNKNOWN && !strcmp(kind, "sample"))
		parse_sample(parser, line, time_ms);
	else if (time_ms != BH_UNKNOWN)
		parse_event(parser, line, time_ms);
	return NULL;
}

static bool skim_sample(struct parser *parser, struct bh_bytes line)
{
	struct bh_sample sample;
	bh_sample_init(&sample, 0, 0);
	if (parser->depth != BH_ONLY_SIZES || !parser->has_start ||
	    !bh_line_skim(line, &sample.time_ms, &sample.rss_bytes))
		return false;
	add_sample(parser, sample);
	return true;
}

// Damage costs the lines that it touches, and adds a warning.
static struct bh_error *parse_file(struct parser parser, const char *name, struct bh_bytes segment)
{
	struct bh_recording *recording = parser.recording;
	struct bh_error *error = NULL;
	uint64_t damaged_count = 0;
	for (size_t at = 0, size = 0; at < segment.size && !error; at += size + 1) {
		const char *start = segment.at + at;
		const char *end = memchr(start, '\n', segment.size - at);
		size = end ? (size_t)(end - start) : segment.size - at;
		struct bh_bytes text = {start, size - (size && start[size - 1] == '\r')};
		bool is_sound = text.size <= LONGEST_LINE && bh_line_is_sound(text);
		if (is_sound && skim_sample(&parser, text))
			continue;
		json_auto_t *line =
			is_sound ? json_loadb(text.at, text.size, JSON_ALLOW_NUL, NULL) : NULL;
		if (line)
			error = parse_line(&parser, line);
		// A last line that has no end is still being written, or was cut off by a kill.
		damaged_count += !line && text.size && (end || !bh_bytes_begin(segment, "{"));
	}
	if (damaged_count && !parser.has_start)
		bh_strings_add(&recording->warnings,
			       "%s is left out: its first line is damaged, or it was compressed or "
			       "converted",
			       name);
	else if (damaged_count)
		bh_strings_add(&recording->warnings, "%s: %s damaged %s left out", name,
			       bh_show_count(damaged_count).text,
			       bh_plural(damaged_count, "line is", "lines are"));
	bh_map_deinit(&parser.stacks);
	return error;
}

static struct bh_recording *create(const char *folder)
{
	struct bh_recording *recording = bh_alloc(1, sizeof(*recording));
	recording->folder = bh_format("%s", folder);
	bh_names_init(&recording->names);
	return recording;
}

// `*is_gone` is for a file that the recorder has just dropped.
static struct bh_error *read_file(const struct parser *parser, const struct bh_folder_file *file,
				  bool *is_gone)
{
	BH_AUTO_FREE char *path =
		bh_folder_path(parser->recording->folder, file->kind, file->number);
	BH_AUTO_TEXT bh_text text = {0};
	const char *name = strrchr(path, '/') + 1;
	*is_gone = !bh_file_load_plain(path, MOST_READ, &text);
	if (*is_gone && errno != ENOENT)
		return bh_error_system("cannot read %s", name);
	return parse_file(*parser, name, (struct bh_bytes){text.at, text.count});
}

// `*is_stale` is set, with nothing read, if the history has been replaced since it was listed.
static struct bh_error *read_files(struct bh_recording *recording, const bh_folder_files *files,
				   enum bh_sample_depth depth, bool *is_stale)
{
	const struct bh_folder_file *history = NULL;
	uint64_t total_bytes = 0;
	BH_EACH(file, *files) {
		total_bytes += bh_is_snapshot(file) ? 0 : file->size_bytes;
		history = file->kind == BH_HISTORY ? file : history;
	}
	if (total_bytes > MOST_READ)
		return bh_error_create(
			BH_TOO_LARGE, "its samples take %s, and a recorder keeps at most %s",
			bh_show_size(total_bytes).text, bh_show_size(BH_LARGEST_RING).text);
	bool overlaps = false;
	struct parser parser = {.recording = recording,
				.names = &recording->names,
				.depth = depth,
				.overlaps = &overlaps};
	*is_stale = false;
	if (history)
		BH_TRY(read_file(&parser, history, is_stale));
	if (*is_stale)
		return NULL;
	bool is_first = true;
	BH_EACH(file, *files) {
		if (bh_is_snapshot(file))
			BH_PUSH(recording->snapshots, *file);
		if (file->kind != BH_SEGMENT)
			continue;
		overlaps = is_first && history && file->number <= history->number;
		BH_TRY(read_file(&parser, file, &(bool){false}));
		is_first = overlaps;
	}
	BH_EACH(run, recording->runs)
		BH_SORT(run->events, bh_compare_words);
	return NULL;
}

struct bh_error *bh_recording_read_files(const char *folder, const bh_folder_files *files,
					 struct bh_recording **recording)
{
	*recording = create(folder);
	return read_files(*recording, files, BH_WHOLE_SAMPLES, &(bool){false});
}

struct bh_error *bh_recording_read(const char *folder, enum bh_sample_depth depth,
				   struct bh_recording **recording)
{
	struct bh_recording *read = *recording = create(folder);
	bh_folder_files files = {0};
	struct bh_error *error = NULL;
	bool is_stale = true;
	for (int tries = 0; tries < MOST_LISTINGS && is_stale && !error; tries++) {
		error = bh_folder_list(folder, &files);
		if (!error)
			error = read_files(read, &files, depth, &is_stale);
	}
	free(files.at);
	if (error || read->runs.count)
		return error;
	if (read->warnings.count)
		return bh_error_create(BH_CORRUPT, "it has no sample that can be read; %s",
				       read->warnings.at[0]);
	return bh_error_hint(
		bh_error_create(BH_FAILED, "it is a folder with no samples from `beamheap watch`"),
		"They are in files named like samples-00000001.ndjson; unpack any that were "
		"compressed.");
}

void bh_recording_destroy(struct bh_recording *recording)
{
	if (!recording)
		return;
	BH_EACH(run, recording->runs)
		destroy_run(run);
	free(recording->runs.at);
	free(recording->snapshots.at);
	bh_strings_deinit(&recording->warnings);
	bh_names_deinit(&recording->names);
	free(recording->folder);
	free(recording);
}
