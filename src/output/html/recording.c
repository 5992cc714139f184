// A recording's part of the report: its summary, and a timeline that is thinned out to fit.
#include "output/json/recording.h"
#include "base/utf8.h"
#include "os/room.h"
#include "output/html/html.h"

#define MOST_SAMPLES 1500
#define MOST_EVENTS 200
#define MOST_INCIDENTS 100
#define MOST_TRACKS 50
#define DRAWN_TRACKS 6
#define UNRANKED SIZE_MAX

typedef BH_VEC(const struct bh_sample *) samples;

// One process, table or allocator, through all the samples.
struct track {
	uint64_t key, first_bytes;
	uint64_t peak_bytes, peak_ms;
	size_t rank; // among those that grew in the incident, the culprit first; or UNRANKED
	const void *at_peak;    // its row
	uint64_t binary_bytes;  // the part of its peak that is binaries
	uint64_t message_count; // the most that it had
};

struct reading {
	uint64_t key, bytes, binary_bytes, message_count;
	const void *row;
};

struct subject {
	const char *name;
	// False past the last of them.
	bool (*read)(const struct bh_sample *sample, size_t index, struct reading *reading);
	// That of a grower, or 0 if it is of another subject.
	uint64_t (*key_of)(const struct bh_grower *grower);
	bool has_messages;
	json_t *(*describe)(const struct bh_spelling *spelling, const struct track *track);
};

// A process counts a binary once for each handle, so it may count more than the whole node has.
static bool read_process(const struct bh_sample *sample, size_t index, struct reading *reading)
{
	if (index >= sample->processes.count)
		return false;
	const struct bh_sampled_process *row = &sample->processes.at[index];
	uint64_t binary_bytes =
		bh_min(bh_known(row->binary_bytes), bh_sample_blocks(sample, BH_BINARY_ALLOCATOR));
	uint64_t bytes = bh_own_bytes(row->heap_bytes, row->message_count) + binary_bytes;
	*reading = (struct reading){.key = row->pid,
				    .bytes = row->heap_bytes == BH_UNKNOWN ? BH_UNKNOWN : bytes,
				    .binary_bytes = row->binary_bytes == BH_UNKNOWN ? BH_UNKNOWN
										    : binary_bytes,
				    .message_count = row->message_count,
				    .row = row};
	return true;
}

static bool read_table(const struct bh_sample *sample, size_t index, struct reading *reading)
{
	if (index >= sample->tables.count)
		return false;
	const struct bh_sampled_table *row = &sample->tables.at[index];
	*reading = (struct reading){
		.key = bh_text_key(row->id), .bytes = row->memory_bytes, .row = row};
	return true;
}

static bool read_allocator(const struct bh_sample *sample, size_t index, struct reading *reading)
{
	if (index >= sample->allocators.count)
		return false;
	const struct bh_sampled_allocator *row = &sample->allocators.at[index];
	*reading = (struct reading){
		.key = bh_text_key(row->name), .bytes = row->carrier_bytes, .row = row};
	return true;
}

static uint64_t process_key(const struct bh_grower *grower)
{
	return grower->process ? grower->process->pid : 0;
}

static uint64_t table_key(const struct bh_grower *grower)
{
	return grower->table ? bh_text_key(grower->table->id) : 0;
}

static json_t *describe_process(const struct bh_spelling *spelling, const struct track *track)
{
	const struct bh_sampled_process *row = track->at_peak;
	json_t *stack = json_array();
	for (size_t i = 0; row->stack && i < row->stack->count; i++)
		json_array_append_new(stack, bh_site_to_json(spelling->node, spelling->style,
							     row->stack->frames[i]));
	json_t *value = json_pack(
		"{s:s, s:o, s:o}", "pid", bh_show_pid(spelling->node, row->pid).text, "name",
		bh_name_to_json(spelling->node, spelling->style, row->name), "stack", stack);
	bh_json_set(value, "heap_bytes", row->heap_bytes);
	bh_json_set(value, "binary_bytes", track->binary_bytes);
	bh_json_set(value, "message_count", track->message_count);
	return value;
}

static json_t *describe_table(const struct bh_spelling *spelling, const struct track *track)
{
	const struct bh_sampled_table *row = track->at_peak;
	return json_pack("{s:o}", "name",
			 bh_name_to_json(spelling->node, spelling->style, row->name));
}

static json_t *describe_allocator(const struct bh_spelling *spelling, const struct track *track)
{
	(void)spelling;
	const struct bh_sampled_allocator *row = track->at_peak;
	return json_pack("{s:o}", "name", bh_json_text(bh_bytes_of(row->name)));
}

static void add_values(json_t *row, const struct subject *subject, uint64_t key,
		       const samples *kept)
{
	json_t *values = json_array();
	json_auto_t *counts = json_array();
	BH_EACH(sample, *kept) {
		if (!bh_sample_is_full(*sample))
			continue;
		struct reading reading;
		struct reading found = {.bytes = BH_UNKNOWN, .message_count = BH_UNKNOWN};
		for (size_t i = 0; subject->read(*sample, i, &reading); i++)
			found = reading.key == key ? reading : found;
		json_array_append_new(values, bh_json_number(found.bytes));
		json_array_append_new(counts, bh_json_number(found.message_count));
	}
	json_object_set_new(row, "values", values);
	if (subject->has_messages)
		json_object_set(row, "message_counts", counts);
}

// If the samples show no growth, the culprit is the process that set off the trigger.
static size_t rank_of(const struct subject *subject, const struct bh_incident *incident,
		      uint64_t key)
{
	for (size_t i = 0; subject->key_of && i < incident->growers.count; i++) {
		if (subject->key_of(&incident->growers.at[i]) == key)
			return i;
	}
	return subject->has_messages && key == bh_culprit_pid(incident) ? 0 : UNRANKED;
}

static int compare_tracks(const void *a, const void *b)
{
	const struct track *left = a;
	const struct track *right = b;
	return left->rank != right->rank ? bh_order(left->rank, right->rank)
					 : bh_order(right->peak_bytes, left->peak_bytes);
}

// Peaks are over all samples, whether or not those are kept.
static void write_tracks(struct bh_json *json, const struct subject *subject,
			 const struct bh_incident *incident, const samples *kept, size_t limit)
{
	BH_VEC(struct track) tracks = {0};
	struct bh_map index = {0};
	BH_EACH(sample, incident->run->samples) {
		struct reading reading;
		for (size_t i = 0; subject->read(sample, i, &reading); i++) {
			if (reading.bytes == BH_UNKNOWN)
				continue;
			struct track *track = BH_INDEXED(
				tracks, &index, reading.key,
				(struct track){.key = reading.key,
					       .first_bytes = reading.bytes,
					       .rank = rank_of(subject, incident, reading.key),
					       .message_count = BH_UNKNOWN});
			if (reading.message_count != BH_UNKNOWN)
				track->message_count = bh_max(bh_known(track->message_count),
							      reading.message_count);
			if (track->at_peak && reading.bytes <= track->peak_bytes)
				continue;
			track->peak_bytes = reading.bytes;
			track->peak_ms = sample->time_ms;
			track->at_peak = reading.row;
			track->binary_bytes = reading.binary_bytes;
		}
	}
	BH_SORT(tracks, compare_tracks);
	json_t *rows = json_array();
	for (size_t i = 0; i < bh_min(tracks.count, bh_room(MOST_TRACKS, limit)); i++) {
		const struct track *track = &tracks.at[i];
		json_t *row = subject->describe(&json->spelling, track);
		bh_json_set(row, "first_bytes", track->first_bytes);
		bh_json_set(row, "peak_bytes", track->peak_bytes);
		bh_json_set(row, "peak_ms", track->peak_ms);
		json_object_set_new(row, "has_grown", json_boolean(track->rank != UNRANKED));
		if (i < DRAWN_TRACKS)
			add_values(row, subject, track->key, kept);
		json_array_append_new(rows, row);
	}
	bh_json_value(json, subject->name, bh_html_excerpt(rows, tracks.count));
	bh_map_deinit(&index);
	free(tracks.at);
}

static uint64_t distance(uint64_t a, uint64_t b)
{
	return bh_max(a, b) - bh_min(a, b);
}

// Even steps alone would lose a spike of seconds in a recording of days. So a sample is kept when
// either the time or the size has moved by a step, and the steps widen until few enough are left.
// The sample before a jump is kept too, or the line would begin to rise too early.
static void thin_out(samples *kept, const struct bh_run *run, size_t most)
{
	const struct bh_sample *peak = run->samples.at;
	const struct bh_sample *last = &BH_LAST(run->samples);
	BH_EACH(sample, run->samples)
		peak = bh_known(sample->rss_bytes) > bh_known(peak->rss_bytes) ? sample : peak;
	for (uint64_t steps = MOST_SAMPLES; !kept->count || (kept->count > most && steps);
	     steps /= 2) {
		uint64_t step_ms = distance(last->time_ms, run->samples.at->time_ms) / (steps + 1);
		uint64_t step_bytes = bh_known(peak->rss_bytes) / (steps + 1);
		kept->count = 0;
		BH_EACH(sample, run->samples) {
			const struct bh_sample *before = kept->count ? BH_LAST(*kept) : NULL;
			if (run->samples.count <= most || !before || sample == peak ||
			    sample == last ||
			    distance(sample->time_ms, before->time_ms) > step_ms ||
			    distance(sample->rss_bytes, before->rss_bytes) > step_bytes ||
			    distance(sample[1].rss_bytes, before->rss_bytes) > 2 * step_bytes)
				BH_PUSH(*kept, sample);
		}
	}
}

static void write_samples(struct bh_json *json, const samples *kept)
{
	json_t *rss_times = json_array();
	json_t *rss_values = json_array();
	json_t *sample_times = json_array();
	uint64_t limit_bytes = BH_UNKNOWN;
	BH_EACH(at, *kept) {
		const struct bh_sample *sample = *at;
		json_array_append_new(rss_times, bh_json_number(sample->time_ms));
		json_array_append_new(rss_values, bh_json_number(sample->rss_bytes));
		if (bh_sample_is_full(sample))
			json_array_append_new(sample_times, bh_json_number(sample->time_ms));
		limit_bytes = sample->limit_bytes == BH_UNKNOWN ? limit_bytes : sample->limit_bytes;
	}
	bh_json_value(json, "rss_times", rss_times);
	bh_json_value(json, "rss_values", rss_values);
	bh_json_value(json, "sample_times", sample_times);
	bh_json_count(json, "limit_bytes", limit_bytes);
}

static json_t *events_value(const struct bh_run *run, size_t most)
{
	json_t *rows = json_array();
	for (size_t i = bh_less(run->events.count, most); i < run->events.count; i++) {
		const struct bh_event *event = &run->events.at[i];
		json_array_append_new(rows,
				      json_pack("{s:o, s:o, s:o}", "kind",
						bh_json_text(bh_bytes_of(event->kind)), "time_ms",
						bh_json_number(event->time_ms), "summary",
						bh_json_text(bh_bytes_of(event->summary))));
	}
	return bh_html_excerpt(rows, run->events.count);
}

static void write_timeline(struct bh_json *json, const struct bh_incident *incident, size_t limit)
{
	static const struct subject subjects[] = {
		{"processes", read_process, process_key, true, describe_process},
		{"tables", read_table, table_key, false, describe_table},
		{"allocators", read_allocator, NULL, false, describe_allocator},
	};
	bh_json_value(json, "events", events_value(incident->run, bh_room(MOST_EVENTS, limit)));
	samples kept = {0};
	thin_out(&kept, incident->run, bh_room(MOST_SAMPLES, limit));
	write_samples(json, &kept);
	bh_json_value(json, "has_ended", json_boolean(bh_run_end(incident->run)));
	bh_json_count(json, "sample_count", incident->run->samples.count);
	for (size_t i = 0; i < BH_COUNT(subjects); i++)
		write_tracks(json, &subjects[i], incident, &kept, limit);
	free(kept.at);
}

// An incident by itself, with only the samples and events around it.
static void write_view(FILE *out, const struct bh_summary *summary, size_t limit)
{
	struct bh_incident incident = summary->incident;
	struct bh_run part = bh_run_around(&incident);
	struct bh_json json;
	incident.run = &part;
	fprintf(out, "\"%s\": ", summary->id);
	bh_json_begin(&json, out, &summary->about, summary->style);
	bh_json_story(&json, summary, 0);
	write_timeline(&json, &incident, limit);
	bh_json_end(&json);
}

void bh_html_recording(struct bh_html *html, const struct bh_summary *summary, size_t limit)
{
	struct bh_json json;
	bh_html_part(html, "recording", &json, &summary->about, summary->style);
	bh_json_story(&json, summary, 0);
	bh_json_string(&json, "argument", summary->about.argument);
	bh_json_incidents(&json, summary, bh_room(MOST_INCIDENTS, limit));
	write_timeline(&json, &summary->incident, limit);
	fputs(",\n\"views\": {", html->out);
	if (summary->id)
		write_view(html->out, summary, limit);
	BH_EACH(aside, summary->asides) {
		fputc(',', html->out);
		write_view(html->out, *aside, limit);
	}
	fputc('}', html->out);
	bh_json_end(&json);
}
