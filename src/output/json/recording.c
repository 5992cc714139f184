#include "output/json/recording.h"

#include "watch/summary/tables.h"

static void set_point(json_t *object, const char *key, const struct bh_sample *sample)
{
	json_object_set_new(object, key,
			    sample ? bh_json_row(NULL, &bh_point_table, sample) : json_null());
}

void bh_json_story(struct bh_json *json, const struct bh_summary *summary, size_t limit)
{
	const struct bh_run *run = summary->incident.run;
	json_t *story = json_pack("{s:o, s:o}", "summary", bh_strings_to_json(&summary->lines),
				  "snapshots", bh_strings_to_json(&summary->snapshots));
	set_point(story, "first", run->samples.at);
	set_point(story, "onset", summary->incident.onset);
	set_point(story, "peak", summary->incident.top);
	set_point(story, "last", &BH_LAST(run->samples));
	bh_json_set(story, "sample_count", run->samples.count);
	bh_json_set(story, "run_count", summary->recording->runs.count);
	json_object_set_new(story, "events",
			    BH_JSON_ARRAY(&json->spelling, event, summary->events, 0));
	bh_json_count(json, "rss_bytes", summary->about.facts.rss_bytes);
	bh_json_value(json, "story", story);
	BH_JSON_ROWS(json, "findings", finding, summary->findings, limit);
}

void bh_json_incidents(struct bh_json *json, const struct bh_summary *summary, size_t limit)
{
	bh_json_value(json, "incident", summary->id ? json_string(summary->id) : json_null());
	bh_json_count(json, "incident_count", summary->overview->rows.count);
	BH_JSON_ROWS(json, "incidents", incident, summary->overview->rows, limit);
}
