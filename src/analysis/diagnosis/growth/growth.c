#include "analysis/diagnosis/growth/growth.h"

#include "analysis/node/phrases.h"

#define DAY_SECONDS 86400
#define LEAST_ARRIVALS 20 // in a group that is not large
#define LARGE_GROUP 100
#define FAR_DAYS 3650

static struct bh_trend trend_of(const struct bh_series *series, struct bh_subject subject)
{
	bh_points points = {0};
	bh_series_points(series, subject, &points);
	struct bh_trend trend = bh_trend_of(&points);
	free(points.at);
	return trend;
}

static struct bh_trend finish(const struct bh_series *series, const uint64_t *values)
{
	bh_points points = {0};
	for (size_t round = 0; round < series->times.count; round++)
		BH_PUSH(points, (struct bh_point){series->times.at[round], values[round]});
	struct bh_trend trend = bh_trend_of(&points);
	free(points.at);
	return trend;
}

static struct bh_trend count_messages(const struct bh_case *found)
{
	const struct bh_series *series = found->verdict->series;
	BH_AUTO_FREE uint64_t *counts = bh_alloc(series->times.count, sizeof(*counts));
	BH_EACH(row, found->suspects.rows) {
		for (size_t round = 0; round < series->times.count; round++)
			counts[round] += bh_known(bh_series_value(
				series, (struct bh_subject){BH_MESSAGES, (*row)->vitals.pid},
				round));
	}
	return finish(series, counts);
}

// Those that are there at the end, and those of the first reading for as long as they lasted.
// Processes that came and went between the two are traffic, and do not count.
static struct bh_trend count_members(const struct bh_case *found)
{
	const struct bh_series *series = found->verdict->series;
	const struct bh_suspects *suspects = &found->suspects;
	size_t rounds = series->times.count;
	if (series->lacks_room || suspects->added_count)
		return suspects->count * 2 >= found->verdict->reading.processes.process_count
			       ? trend_of(series, (struct bh_subject){BH_PROCESS_COUNT})
			       : (struct bh_trend){.course = BH_UNSURE};
	BH_AUTO_FREE uint64_t *counts = bh_alloc(rounds + 1, sizeof(*counts));
	BH_EACH(row, suspects->rows) {
		uint64_t arrival = bh_map_get(&series->arrivals, (*row)->vitals.pid);
		counts[arrival ? arrival - 1 : rounds]++;
	}
	BH_EACH(departure, series->departures) {
		bool is_member = departure->group_key == suspects->largest->group_key;
		counts[0] += is_member;
		counts[departure->round] -= is_member;
	}
	for (size_t round = 1; round < rounds; round++)
		counts[round] += counts[round - 1];
	return finish(series, counts);
}

// Some members stand for all. The course is that of most of their bytes.
static struct bh_trend weigh_members(const struct bh_case *found)
{
	const struct bh_series *series = found->verdict->series;
	struct bh_trend sum = {.course = BH_UNSURE};
	uint64_t weights[BH_RISES + 1] = {0};
	BH_EACH(row, found->suspects.rows) {
		struct bh_trend trend = trend_of(
			series, (struct bh_subject){found->subject.measure, (*row)->vitals.pid});
		if (!trend.sample_count)
			continue;
		weights[trend.course] += bh_max(trend.highest, 1);
		sum.course =
			weights[trend.course] > weights[sum.course] ? trend.course : sum.course;
		sum.per_second += trend.per_second;
		sum.first += trend.first;
		sum.last += trend.last;
		sum.lowest += trend.lowest;
		sum.highest += trend.highest;
		sum.sample_count = bh_max(sum.sample_count, trend.sample_count);
	}
	if (found->subject.measure == BH_WORK)
		sum.course = !sum.sample_count       ? BH_UNSURE
			     : sum.first == sum.last ? BH_LEVEL
						     : BH_CYCLES;
	return sum;
}

static uint64_t data_of(const struct bh_case *found)
{
	uint64_t bytes = 0;
	BH_EACH(row, found->suspects.rows)
		bytes += bh_data_size(*row);
	return found->subject.measure == BH_DATA ? bh_min(bytes, found->finding.bytes)
						 : found->finding.bytes;
}

static void gather_processes(struct bh_case *found)
{
	struct bh_growth *growth = &found->evidence.growth;
	const struct bh_suspects *suspects = &found->suspects;
	growth->trend = count_members(found);
	growth->unit = "processes";
	growth->bytes = found->finding.bytes;
	bool has_more = growth->trend.course == BH_RISES &&
			(suspects->count >= LARGE_GROUP ||
			 growth->trend.last >= growth->trend.first + LEAST_ARRIVALS);
	// Where most came after the start, and their number goes up and down, they are traffic.
	uint64_t settled = 0;
	BH_EACH(row, suspects->rows)
		settled += bh_map_get(&found->verdict->series->arrivals, (*row)->vitals.pid) == 1;
	if (has_more || found->subject.measure == BH_PROCESS_COUNT)
		return;
	if (!found->verdict->series->lacks_room && settled * 2 < suspects->rows.count &&
	    growth->trend.course == BH_CYCLES && suspects->count > 1)
		return;
	growth->trend = weigh_members(found);
	growth->unit = NULL;
	growth->bytes = data_of(found);
}

static void gather_store(struct bh_case *found)
{
	static const char *const units[] = {[BH_TIMER_COUNT] = "timers",
					    [BH_ATOM_COUNT] = "atoms",
					    [BH_MODULE_COUNT] = "modules",
					    [BH_NATIVE_BYTES] = NULL};
	const struct bh_series *series = found->verdict->series;
	struct bh_growth *growth = &found->evidence.growth;
	enum bh_measure measure = found->subject.measure;
	growth->trend = trend_of(series, found->subject);
	growth->unit = units[measure];
	// These counters have more than the finding, and all that they gain is its own.
	growth->bytes = measure >= BH_BLOCK_BYTES || measure == BH_CONNECTION_BYTES
				? growth->trend.last
				: found->finding.bytes;
	struct bh_trend whole = {0};
	if (found->table)
		whole = trend_of(series,
				 (struct bh_subject){BH_TABLE_DATA, found->table->ets.address});
	if (whole.sample_count && growth->trend.course != BH_RISES &&
	    (whole.course != BH_UNSURE || growth->trend.course == BH_LEVEL))
		growth->trend = whole;
}

void bh_gather_growth(struct bh_case *found)
{
	const struct bh_series *series = found->verdict->series;
	struct bh_growth *growth = &found->evidence.growth;
	struct bh_entry_evidence *entries = &found->evidence.entries;
	enum bh_measure measure = found->subject.measure;
	if (!series || !measure)
		return;
	if (measure == BH_MESSAGES)
		*growth = (struct bh_growth){.trend = count_messages(found),
					     .unit = "messages",
					     .bytes = found->finding.bytes};
	else if (measure <= BH_WORK || measure == BH_PROCESS_COUNT)
		gather_processes(found);
	else
		gather_store(found);
	const struct bh_trend *trend = &growth->trend;
	if (trend->course == BH_RISES) {
		growth->bytes_per_second =
			trend->per_second * (double)growth->bytes / (double)bh_max(trend->last, 1);
		growth->age_seconds = (double)bh_min(growth->bytes, found->finding.bytes) /
				      growth->bytes_per_second;
	}
	uint64_t before =
		entries->form ? bh_map_get(&series->entry_counts, bh_holder_id(found)) : 0;
	entries->keeps_count = before && entries->count <= before;
}

void bh_say_pace(bh_text *out, double bytes_per_second)
{
	bh_text_printf(out, "%s a second, or %s a day",
		       bh_show_size((uint64_t)bytes_per_second).text,
		       bh_show_size((uint64_t)(bytes_per_second * DAY_SECONDS)).text);
}

static struct bh_figure show_seconds(double seconds)
{
	return bh_show_span((uint64_t)(seconds * BH_SECOND));
}

// The memory of its cgroup or machine, or the limit on the number of such things.
static void cite_time_left(struct bh_case *found)
{
	const struct bh_host *host = &bh_source_facts(found->verdict->source)->host;
	const struct bh_growth *growth = &found->evidence.growth;
	const struct bh_limit *limit = &found->limit;
	const char *what = bh_known(host->cgroup_limit_bytes) ? "its cgroup's memory is full"
							      : "the machine's memory is full";
	double seconds = bh_known(host->room_bytes)
				 ? (double)host->room_bytes / growth->bytes_per_second
				 : (double)FAR_DAYS * DAY_SECONDS;
	double to_limit = limit->what
				  ? (double)bh_less(limit->most, limit->used) /
					    (double)bh_max(limit->own, 1) *
					    (double)growth->trend.last / growth->trend.per_second
				  : seconds;
	if (to_limit < seconds)
		bh_cite(&found->finding, "at that pace the node reaches its limit of %s %s in %s",
			bh_show_count(limit->most).text, limit->what, show_seconds(to_limit).text);
	else if (seconds < (double)FAR_DAYS * DAY_SECONDS)
		bh_cite(&found->finding, "at that pace %s in %s", what, show_seconds(seconds).text);
}

static void cite_age(struct bh_case *found)
{
	double uptime =
		(double)bh_known(bh_source_facts(found->verdict->source)->host.uptime_seconds);
	double age = found->evidence.growth.age_seconds;
	if (bh_is_young(&found->evidence))
		bh_cite(&found->finding,
			"at that pace all of it came in the last %s, so it may be a buffer that is "
			"about to be emptied; a longer --over would show",
			show_seconds(age).text);
	else if (age * 2 >= uptime && age <= uptime * 1.5)
		bh_cite(&found->finding,
			"at that pace it took %s to build up, and the node has run for %s: it has "
			"probably leaked from the start",
			show_seconds(age).text, show_seconds(uptime).text);
}

static struct bh_phrase show_value(const struct bh_growth *growth, uint64_t value)
{
	struct bh_phrase phrase;
	double scale = (double)growth->bytes / (double)bh_max(growth->trend.last, 1);
	if (growth->unit)
		return bh_show_many(value, growth->unit, growth->unit);
	snprintf(phrase.text, sizeof(phrase.text), "%s",
		 bh_show_size((uint64_t)((double)value * scale)).text);
	return phrase;
}

static void cite_rise(struct bh_case *found, struct bh_figure span)
{
	const struct bh_growth *growth = &found->evidence.growth;
	bh_text line = {0};
	bh_text_printf(&line, "it grew steadily for %s", span.text);
	if (growth->unit)
		bh_text_printf(&line, ", from %s to %s", bh_show_count(growth->trend.first).text,
			       show_value(growth, growth->trend.last).text);
	bh_text_add(&line, ": ");
	bh_say_pace(&line, growth->bytes_per_second);
	bh_cite_text(&found->finding, &line);
	if (found->is_cut_back)
		return;
	cite_time_left(found);
	cite_age(found);
}

void bh_cite_growth(struct bh_case *found)
{
	const struct bh_series *series = found->verdict->series;
	const struct bh_growth *growth = &found->evidence.growth;
	const struct bh_trend *trend = &growth->trend;
	struct bh_finding *finding = &found->finding;
	if (!series || !trend->course)
		return;
	struct bh_figure span = bh_show_span(BH_LAST(series->times) - series->times.at[0]);
	if (trend->course != BH_UNSURE)
		finding->growth_bytes_per_second = (uint64_t)growth->bytes_per_second;
	if (trend->course == BH_RISES)
		cite_rise(found, span);
	else if (found->subject.measure == BH_WORK && !growth->unit && trend->course != BH_UNSURE)
		bh_cite(finding, "it %s in %s",
			trend->course == BH_LEVEL ? "did no work" : "was at work", span.text);
	else if (trend->course == BH_LEVEL)
		bh_cite(finding, "it did not grow in %s", span.text);
	else if (trend->course == BH_CYCLES)
		bh_cite(finding,
			"it rose and fell in %s, between %s and %s, and its floor did not rise",
			span.text, show_value(growth, trend->lowest).text,
			show_value(growth, trend->highest).text);
	else if (trend->course == BH_SHRINKS)
		bh_cite(finding, "it shrank in %s, from %s", span.text,
			show_value(growth, trend->first).text);
	else if (trend->sample_count > 1 && trend->last > trend->first)
		bh_cite(finding,
			"it grew by %s in %s, but %s do not show a steady rise; a longer --over "
			"may",
			show_value(growth, trend->last - trend->first).text, span.text,
			bh_show_many(trend->sample_count, "sample", "samples").text);
	else
		bh_cite(finding,
			"it could not be sampled often enough in %s to tell whether it grows",
			span.text);
}
