// The events of a recording, each with a sentence. They hold names and sizes, and never data.
#pragma once

#include "os/fate.h"
#include "watch/alarm.h"
#include "watch/saver.h"

json_t *bh_event_create(const char *kind, uint64_t time_ms, char *summary); // takes that

json_t *bh_start_event(uint64_t time_ms, struct bh_source *source, const char *folder);
json_t *bh_trigger_event(struct bh_source *source, const struct bh_alarm *alarm,
			 const struct bh_sample *sample, const struct bh_trigger *trigger);
json_t *bh_save_event(uint64_t time_ms, struct bh_source *source, const struct bh_save_order *order,
		      const struct bh_save_result *result);
json_t *bh_dumping_event(uint64_t time_ms, const char *path); // which may be NULL
json_t *bh_end_event(uint64_t time_ms, const struct bh_ending *ending, uint64_t rss_bytes,
		     bool redacts);
