#include "output/json/recording.h"

static json_t *point_value(const struct bh_sample *sample)
{
	return sample ? json_pack("{s:o, s:o}", "time_ms", bh_json_number(sample->time_ms),
				  "rss_bytes", bh_json_number(sample->rss_bytes))
		      : json_null();
}

void bh_json_summary(struct bh_json *json, const struct bh_summary *summary, size_t limit)
{
	static const struct bh_column texts[] = {
		{"summary", BH_TEXTS, offsetof(struct bh_summary, lines)},
		{"snapshots", BH_TEXTS, offsetof(struct bh_summary, snapshots)},
		{0},
	};
	static const struct bh_column event_columns[] = {
		{"event", BH_TEXT, offsetof(struct bh_event, kind)},
		{"time_ms", BH_NUMBER, offsetof(struct bh_event, time_ms)},
		{"cause", BH_TEXT, offsetof(struct bh_event, cause)},
		{"summary", BH_TEXT, offsetof(struct bh_event, summary)},
		{"pid", BH_PID_TEXT, offsetof(struct bh_event, pid)},
		{"table", BH_TEXT, offsetof(struct bh_event, table)},
		{"file", BH_TEXT, offsetof(struct bh_event, file)},
		{0},
	};
	const struct bh_run *run = summary->incident.run;
	json_t *value = bh_json_row(json, texts, summary);
	json_t *events = json_array();
	BH_EACH(event, summary->events)
		json_array_append_new(events, bh_json_row(json, event_columns, event));
	json_object_update_new(value, json_pack("{s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "first",
						point_value(run->samples.at), "onset",
						point_value(summary->incident.onset), "peak",
						point_value(summary->incident.peak), "last",
						point_value(&BH_LAST(run->samples)), "sample_count",
						bh_json_number(run->samples.count), "run_count",
						bh_json_number(summary->recording->runs.count),
						"events", events));
	bh_json_value(json, "rss_bytes", bh_json_number(summary->source.facts.rss_bytes));
	bh_json_value(json, "story", value);
	BH_JSON_ROWS(json, "findings", bh_finding_columns, summary->findings, limit);
}
