#include "watch/alarm.h"

// By default growth is what the last seconds have added to the high of the minutes before. A node
// that goes up and down between the same bounds then causes nothing.
#define RISE_TIME (5 * BH_SECOND)
#define RISING_MEMORY (60 * BH_SECOND)
#define STEEP_MEMORY (600 * BH_SECOND)
#define SHRUNK_TIME (30 * BH_SECOND)
#define LEAST_RISE (16 * BH_MIB)
#define RISE_SHARE 32  // of the high
#define RISING_SHARE 4 // of a rise that would be a trigger

#define LEAST_PROCESS (128 * BH_MIB)
#define PROCESS_SHARE 4 // of the node, as it was at first
#define DEFAULT_MESSAGES 100000
#define LEAST_DOUBLING (256 * BH_MIB)
#define DEFAULT_PERCENT 80
#define REARMING_TENTHS 9
#define FLOOR_TIME (600 * BH_SECOND)
#define LEAST_CREEP (32 * BH_MIB)
#define CREEP_SHARE 8 // of the floor

// A culprit has at least these shares of the growth. A heap that grows leaves several times its
// size behind, in the copies that it has moved out of.
#define SHARE_OF_BLOCKS 8
#define SHARE_OF_RESIDENT 16

const char *bh_cause_name(enum bh_cause cause)
{
	static const char *const names[BH_CAUSES] = {"near_limit", "growth",     "process_size",
						     "queue",      "total_size", "creep"};
	return names[cause];
}

static uint64_t or_default(uint64_t threshold, uint64_t usual)
{
	return threshold == BH_UNKNOWN ? usual : threshold ? threshold : UINT64_MAX;
}

// The highest of the polls that are from `youngest_ns` to `oldest_ns` old, or else the nearest.
static uint64_t high_bytes(const struct bh_alarm *alarm, uint64_t youngest_ns, uint64_t oldest_ns)
{
	uint64_t now = BH_LAST(alarm->polls).time_ns;
	uint64_t high = alarm->polls.at[0].rss_bytes;
	BH_EACH(poll, alarm->polls) {
		uint64_t age = now - poll->time_ns;
		if (age < youngest_ns)
			break;
		high = age >= oldest_ns ? poll->rss_bytes : bh_max(high, poll->rss_bytes);
	}
	return high;
}

// A node that has just started, or just been busy, gives memory back for a while. The size at which
// it was found is then no high that it returns to, and would hide the first part of a spike.
static bool has_shrunk_since_found(const struct bh_alarm *alarm)
{
	uint64_t now = BH_LAST(alarm->polls).time_ns;
	return !alarm->cooled_ns && now - alarm->first.time_ns < STEEP_MEMORY &&
	       high_bytes(alarm, 0, SHRUNK_TIME) + LEAST_RISE / RISING_SHARE <=
		       alarm->polls.at[0].rss_bytes;
}

static void forget(struct bh_alarm *alarm, uint64_t age_ns)
{
	size_t old = BH_COUNT_UP_TO(alarm->polls, BH_LAST(alarm->polls).time_ns - age_ns) - 1;
	alarm->polls.count -= old;
	memmove(alarm->polls.at, alarm->polls.at + old,
		alarm->polls.count * sizeof(*alarm->polls.at));
}

static void remember(struct bh_alarm *alarm, struct bh_poll poll)
{
	if (!alarm->polls.count)
		alarm->first = poll;
	BH_PUSH(alarm->polls, poll);
	if (poll.time_ns - alarm->polls.at[0].time_ns > STEEP_MEMORY * 11 / 10)
		forget(alarm, STEEP_MEMORY);
	else if (has_shrunk_since_found(alarm))
		forget(alarm, SHRUNK_TIME);
}

// The last poll that was still as low as any of the seconds before, give or take a little.
static struct bh_poll find_foot(const struct bh_alarm *alarm)
{
	const struct bh_poll *now = &BH_LAST(alarm->polls);
	const struct bh_poll *foot = now;
	uint64_t low = now->rss_bytes;
	for (size_t i = alarm->polls.count - 1;
	     i-- && now->time_ns - alarm->polls.at[i + 1].time_ns < RISE_TIME;)
		low = bh_min(low, alarm->polls.at[i].rss_bytes);
	while (foot->rss_bytes > low + (now->rss_bytes - low) / RISE_SHARE)
		foot--;
	return *foot;
}

static void follow_floor(struct bh_floor *floor, struct bh_poll poll)
{
	if (floor->start_ns && poll.time_ns < floor->start_ns + FLOOR_TIME) {
		floor->low_bytes = bh_min(floor->low_bytes, poll.rss_bytes);
		return;
	}
	if (floor->is_settled) {
		floor->saved_bytes = floor->bytes ? bh_min(floor->saved_bytes, floor->low_bytes)
						  : floor->low_bytes;
		floor->bytes = floor->low_bytes;
		floor->base_bytes = floor->base_bytes ? floor->base_bytes : floor->bytes;
	}
	floor->is_settled = floor->start_ns;
	floor->start_ns = poll.time_ns;
	floor->low_bytes = poll.rss_bytes;
}

static uint64_t creep_bytes(const struct bh_alarm *alarm)
{
	const struct bh_floor *floor = &alarm->floor;
	return bh_less(floor->bytes, bh_max(floor->base_bytes, floor->saved_bytes));
}

// A slow leak sets off nothing else for days, and only a snapshot shows its cause.
static bool has_crept(const struct bh_alarm *alarm)
{
	uint64_t bytes = creep_bytes(alarm);
	return bytes >= or_default(alarm->thresholds.creep_bytes,
				   bh_max(LEAST_CREEP, (alarm->floor.bytes - bytes) / CREEP_SHARE));
}

void bh_alarm_poll(struct bh_alarm *alarm, struct bh_poll poll)
{
	remember(alarm, poll);
	follow_floor(&alarm->floor, poll);
	uint64_t rate = alarm->thresholds.growth_bytes_per_second;
	uint64_t high = high_bytes(alarm, RISE_TIME, STEEP_MEMORY);
	uint64_t enough = bh_max(LEAST_RISE, high / RISE_SHARE);
	uint64_t rise = bh_less(poll.rss_bytes, high_bytes(alarm, RISE_TIME, RISING_MEMORY));
	if (rate == BH_UNKNOWN)
		alarm->is_steep = poll.rss_bytes >= high + enough;
	else
		alarm->is_steep =
			rate && poll.rss_bytes >= high_bytes(alarm, BH_SECOND, BH_SECOND) + rate;
	bool was_rising = alarm->is_rising;
	alarm->is_rising = alarm->is_steep || rise >= enough / RISING_SHARE;
	if (alarm->is_rising && !was_rising)
		alarm->foot = find_foot(alarm);
	alarm->rise_bytes =
		bh_less(poll.rss_bytes, (alarm->is_rising ? alarm->foot : alarm->first).rss_bytes);
}

// How much the node has of all that it could get; BH_UNKNOWN if there is no telling.
static uint64_t limit_percent(const struct bh_sample *sample)
{
	return sample->room_bytes == BH_UNKNOWN
		       ? BH_UNKNOWN
		       : sample->rss_bytes * 100 / (sample->rss_bytes + sample->room_bytes);
}

static uint64_t weight(const struct bh_sampled_process *process)
{
	return bh_own_bytes(process->heap_bytes, process->message_count) +
	       bh_known(process->binary_bytes);
}

static bool has_doubled(const struct bh_alarm *alarm, const struct bh_sampled_process *process)
{
	return weight(process) >= 2 * bh_map_get(&alarm->named, process->pid);
}

static void blame(const struct bh_alarm *alarm, const struct bh_survey *survey,
		  struct bh_trigger *trigger)
{
	uint64_t most = bh_max(survey->block_growth / SHARE_OF_BLOCKS,
			       alarm->rise_bytes / SHARE_OF_RESIDENT);
	*trigger = (struct bh_trigger){0};
	for (size_t i = 0; i < survey->process_growth.count; i++) {
		if (survey->process_growth.at[i] > bh_max(most, trigger->growth_bytes))
			*trigger =
				(struct bh_trigger){.process = &survey->sample.processes.at[i],
						    .growth_bytes = survey->process_growth.at[i]};
	}
	for (size_t i = 0; i < survey->table_growth.count; i++) {
		if (survey->table_growth.at[i] > bh_max(most, trigger->growth_bytes))
			*trigger = (struct bh_trigger){.table = &survey->sample.tables.at[i],
						       .growth_bytes = survey->table_growth.at[i]};
	}
}

// By default, one that has always been large is no news.
static bool find_large_process(const struct bh_alarm *alarm, const struct bh_survey *survey,
			       struct bh_trigger *trigger)
{
	const struct bh_thresholds *set = &alarm->thresholds;
	uint64_t most_bytes = or_default(
		set->process_bytes, bh_max(LEAST_PROCESS, alarm->first.rss_bytes / PROCESS_SHARE));
	uint64_t most_messages = or_default(set->message_count, DEFAULT_MESSAGES);
	for (size_t i = 0; i < survey->process_growth.count; i++) {
		const struct bh_sampled_process *process = &survey->sample.processes.at[i];
		uint64_t growth = survey->process_growth.at[i];
		uint64_t messages = bh_known(process->message_count);
		bool is_long =
			messages >= most_messages && (set->message_count != BH_UNKNOWN ||
						      2 * growth >= bh_own_bytes(0, messages));
		bool is_large =
			bh_known(process->heap_bytes) >= most_bytes &&
			(set->process_bytes != BH_UNKNOWN || 2 * growth >= process->heap_bytes);
		if ((is_long || is_large) && has_doubled(alarm, process)) {
			*trigger =
				(struct bh_trigger){.cause = is_long ? BH_QUEUE : BH_PROCESS_SIZE,
						    .process = process,
						    .growth_bytes = growth};
			return true;
		}
	}
	return false;
}

// A level that has fired is raised, and comes back when the node has fallen well below it.
static void rearm(struct bh_alarm *alarm, const struct bh_sample *sample, bool has_cooled)
{
	uint64_t first = alarm->first.rss_bytes;
	uint64_t total =
		or_default(alarm->thresholds.total_bytes, first + bh_max(first, LEAST_DOUBLING));
	uint64_t percent = or_default(alarm->thresholds.limit_percent, DEFAULT_PERCENT);
	if (!alarm->next_total_bytes || sample->rss_bytes < total / 10 * REARMING_TENTHS)
		alarm->next_total_bytes = total;
	if (!alarm->next_percent ||
	    (has_cooled && bh_known(limit_percent(sample)) * 10 / REARMING_TENTHS < percent))
		alarm->next_percent = percent;
}

static bool find_cause(const struct bh_alarm *alarm, const struct bh_survey *survey,
		       struct bh_trigger *trigger)
{
	const struct bh_sample *sample = &survey->sample;
	bool is_settled = BH_LAST(alarm->polls).time_ns >= alarm->settled_ns;
	blame(alarm, survey, trigger);
	if (bh_known(limit_percent(sample)) >= alarm->next_percent)
		trigger->cause = BH_NEAR_LIMIT;
	else if (alarm->is_steep && (is_settled || trigger->process))
		trigger->cause = BH_GROWTH;
	else if (find_large_process(alarm, survey, trigger))
		return true;
	else if (sample->rss_bytes >= alarm->next_total_bytes)
		trigger->cause = BH_TOTAL_SIZE;
	else if (has_crept(alarm))
		trigger->cause = BH_CREEP;
	else
		return false;
	return true;
}

// A cool-down must not let a harmless trigger hide a fatal one. Each exception doubles the stake
// or halves the room, so there are few.
static bool is_graver(const struct bh_alarm *alarm, const struct bh_trigger *trigger)
{
	if (trigger->cause == BH_NEAR_LIMIT)
		return true;
	if (!trigger->process)
		return BH_LAST(alarm->polls).rss_bytes >= 2 * alarm->saved_bytes;
	return trigger->process->pid != alarm->culprit &&
	       weight(trigger->process) >= 2 * bh_map_get(&alarm->named, alarm->culprit);
}

static bool find_update(const struct bh_alarm *alarm, const struct bh_survey *survey,
			struct bh_trigger *trigger)
{
	BH_EACH(process, survey->sample.processes) {
		if (process->pid == alarm->culprit && has_doubled(alarm, process)) {
			*trigger = (struct bh_trigger){.is_update = true, .process = process};
			return true;
		}
	}
	return false;
}

static void acknowledge(struct bh_alarm *alarm, const struct bh_sample *sample,
			const struct bh_trigger *trigger)
{
	uint64_t percent = bh_known(limit_percent(sample));
	if (trigger->process)
		*bh_map_at(&alarm->named, trigger->process->pid) = weight(trigger->process);
	alarm->saved_bytes = sample->rss_bytes;
	if (trigger->is_update)
		return;
	if (trigger->cause == BH_CREEP)
		alarm->floor.base_bytes = alarm->floor.bytes;
	else
		alarm->floor = (struct bh_floor){.base_bytes = alarm->floor.base_bytes};
	alarm->culprit = trigger->process ? trigger->process->pid : BH_NONE;
	alarm->cooled_ns = BH_LAST(alarm->polls).time_ns + alarm->thresholds.cool_down_ns;
	if (sample->rss_bytes >= alarm->next_total_bytes)
		alarm->next_total_bytes = 2 * sample->rss_bytes;
	if (percent >= alarm->next_percent)
		alarm->next_percent = percent + bh_max((100 - percent) / 2, 2);
}

bool bh_alarm_judge(struct bh_alarm *alarm, const struct bh_survey *survey,
		    struct bh_trigger *trigger)
{
	uint64_t now = BH_LAST(alarm->polls).time_ns;
	bool has_cooled = now >= alarm->cooled_ns;
	if (now < alarm->settled_ns) {
		alarm->first.rss_bytes = bh_max(alarm->first.rss_bytes, survey->sample.rss_bytes);
		alarm->next_total_bytes = alarm->cooled_ns ? alarm->next_total_bytes : 0;
	}
	rearm(alarm, &survey->sample, has_cooled);
	bool is_due =
		(find_cause(alarm, survey, trigger) && (has_cooled || is_graver(alarm, trigger))) ||
		(!has_cooled && find_update(alarm, survey, trigger));
	if (is_due)
		acknowledge(alarm, &survey->sample, trigger);
	return is_due;
}

void bh_alarm_deinit(struct bh_alarm *alarm)
{
	free(alarm->polls.at);
	bh_map_deinit(&alarm->named);
	*alarm = (struct bh_alarm){0};
}
