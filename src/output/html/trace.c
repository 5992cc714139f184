// A trace's part of the report.
#include "base/utf8.h"
#include "os/room.h"
#include "output/html/html.h"
#include "trace/events.h"
#include "trace/fields.h"
#include "trace/sites.h"

#define MOST_STACKS 300 // in each list
#define TIME_STEPS 120
#define LARGEST_NUMBER ((uint64_t)1 << 53) // that a page holds exactly

// The first events of one kind, which the file has largest first, and the sum over all of them.
struct list {
	const char *event, *key, *size_key;
	json_t *rows;
	uint64_t count, bytes;
};

enum {
	SITES,
	LEAKS,
	PEAKS,
	FAILURES,
	LISTS
};

struct digest {
	size_t most_rows;
	json_t *singles; // by the name of the event
	struct list lists[LISTS];
	struct bh_sites sites;
	BH_VEC(struct moment {
		uint64_t time_ms;
		uint64_t bytes;
	}) moments;
	uint64_t last_ms;
};

static uint64_t quantity_of(const json_t *event, const char *key)
{
	uint64_t number = bh_traced_number(event, key);
	return number > LARGEST_NUMBER ? 0 : number;
}

static void add_row(const struct digest *digest, struct list *list, json_t *event)
{
	list->bytes += quantity_of(event, list->size_key);
	if (list->count++ < digest->most_rows)
		json_array_append(list->rows, event);
}

static struct bh_error *take_event(void *context, json_t *event)
{
	struct digest *digest = context;
	const char *kind = bh_traced_text(event, "event").at;
	digest->last_ms = bh_max(digest->last_ms, quantity_of(event, "time_ms"));
	if (!strcmp(kind, "start") && json_object_get(digest->singles, kind))
		return bh_error_create(BH_FAILED, "it holds several traces, one after another");
	if (!strcmp(kind, "start") || !strcmp(kind, "sampled") || !strcmp(kind, "end"))
		json_object_set(digest->singles, kind, event);
	// The file's own sites are told apart by their innermost frames only, and may be cut off.
	if (!strcmp(kind, "allocation") && quantity_of(event, "size_bytes")) {
		bh_sites_add(&digest->sites, event);
		BH_PUSH(digest->moments, (struct moment){quantity_of(event, "time_ms"),
							 quantity_of(event, "size_bytes")});
	}
	for (struct list *list = digest->lists + LEAKS; list < digest->lists + LISTS; list++) {
		if (!strcmp(kind, list->event))
			add_row(digest, list, event);
	}
	return NULL;
}

// The bytes that were allocated in each step of time.
static json_t *steps_value(const struct digest *digest)
{
	uint64_t step_ms = digest->last_ms / TIME_STEPS + 1;
	uint64_t sums[TIME_STEPS] = {0};
	BH_EACH(moment, digest->moments)
		sums[moment->time_ms / step_ms] += moment->bytes;
	json_t *bytes = json_array();
	for (size_t i = 0; i <= digest->last_ms / step_ms; i++)
		json_array_append_new(bytes, bh_json_number(sums[i]));
	return json_pack("{s:o, s:o}", "step_ms", bh_json_number(step_ms), "bytes", bytes);
}

static void write_digest(struct bh_html *html, struct digest *digest, const char *path)
{
	json_auto_t *sites = json_array();
	bh_sites_conclude(&digest->sites, sites);
	for (size_t i = 0; i < json_array_size(sites); i++)
		add_row(digest, &digest->lists[SITES], json_array_get(sites, i));
	struct bh_json json;
	bh_html_part(html, "trace", &json, NULL, (struct bh_style){0});
	bh_json_string(&json, "argument", path);
	bh_json_value(&json, "events", json_incref(digest->singles));
	bh_json_count(&json, "allocation_count", digest->moments.count);
	bh_json_value(&json, "steps", steps_value(digest));
	for (const struct list *list = digest->lists; list < digest->lists + LISTS; list++)
		bh_json_value(&json, list->key,
			      json_pack("{s:O, s:o, s:o}", "rows", list->rows, "count",
					bh_json_number(list->count), "bytes",
					bh_json_number(list->bytes)));
	bh_json_end(&json);
}

struct bh_error *bh_html_trace(struct bh_html *html, const char *path, size_t limit, bool *is_whole)
{
	struct digest digest = {
		.most_rows = bh_room(MOST_STACKS, limit),
		.singles = json_object(),
		.lists =
			{
				[SITES] = {"site", "sites", "total_bytes", json_array()},
				[LEAKS] = {"leak", "leaks", "live_bytes", json_array()},
				[PEAKS] = {"peak", "peaks", "live_bytes", json_array()},
				[FAILURES] = {"failed_allocation", "failures", "size_bytes",
					      json_array()},
			},
		.sites = {.by_whole_stack = true},
	};
	struct bh_error *error = bh_trace_read(path, take_event, &digest, is_whole);
	if (!error)
		write_digest(html, &digest, path);
	for (size_t i = 0; i < LISTS; i++)
		json_decref(digest.lists[i].rows);
	json_decref(digest.singles);
	bh_sites_deinit(&digest.sites);
	free(digest.moments.at);
	return error ? bh_error_wrap(error, "%s", path) : NULL;
}
