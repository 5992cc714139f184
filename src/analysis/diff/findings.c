#include "analysis/diff/findings.h"

#include "analysis/diagnosis/growth/growth.h"

#define LEAST_TIMED (10 * BH_SECOND) // sources have their times to the second
#define GROWTH_SHARE 500             // of the subject
#define HOUR_SECONDS 3600
#define SHOWN_PATHS 2
#define SHOWN_SHAPES 3
#define MANY_TERMS 16 // fewer are wrappers around the data
#define NOTABLE_SHARE 10

static uint64_t per_second(uint64_t growth, uint64_t elapsed_ns)
{
	return (uint64_t)((double)growth * BH_SECOND / (double)elapsed_ns);
}

// Whether something of `bytes` grew by enough, and at a rate that passes the threshold in an hour.
static bool grows_fast(const struct bh_diff *diff, uint64_t growth, uint64_t bytes)
{
	return growth >= bh_max(BH_LEAST_GROWTH, bytes / GROWTH_SHARE) &&
	       per_second(growth, diff->elapsed_ns + BH_SECOND) * HOUR_SECONDS >=
		       diff->threshold_bytes;
}

static void cite_pace(const struct bh_diff *diff, struct bh_finding *finding)
{
	bh_text line = {0};
	finding->growth_bytes_per_second = per_second(finding->bytes, diff->elapsed_ns);
	bh_text_printf(&line, "it grew by %s in %s: ", bh_show_size(finding->bytes).text,
		       bh_show_span(diff->elapsed_ns).text);
	bh_say_pace(&line, (double)finding->bytes * BH_SECOND / (double)diff->elapsed_ns);
	bh_cite_text(finding, &line);
}

static struct bh_finding *add(struct bh_diff *diff, const struct bh_finding_kind *kind,
			      bool is_problem, const char *subject, uint64_t growth, uint64_t bytes)
{
	struct bh_finding *finding =
		bh_findings_add(&diff->findings, kind, is_problem, growth,
				bh_format("%s grew by %s, to %s", subject,
					  bh_show_size(growth).text, bh_show_size(bytes).text));
	bh_suggest(finding,
		   "Nothing here shows why. Two sources cannot tell a leak from a buffer between "
		   "two flushes; `beamheap why --over 60s` on the running node can.");
	bh_set_command(finding, diff->style, "memory", diff->argument, "");
	return finding;
}

struct bh_finding *bh_add_growth(struct bh_diff *diff, const struct bh_finding_kind *kind,
				 const char *subject, int64_t growth, uint64_t bytes)
{
	uint64_t gain = bh_gain(growth);
	bool is_timed = diff->is_same_run == BH_YES && diff->elapsed_ns != BH_UNKNOWN;
	bool is_problem =
		gain >= diff->threshold_bytes ||
		(is_timed && bytes >= diff->threshold_bytes && grows_fast(diff, gain, bytes));
	if (!is_problem && gain < diff->least_bytes)
		return NULL;
	struct bh_finding *finding = add(diff, kind, is_problem, subject, gain, bytes);
	if (is_timed && diff->elapsed_ns >= LEAST_TIMED)
		cite_pace(diff, finding);
	return finding;
}

struct bh_finding *bh_add_swing(struct bh_diff *diff, const struct bh_finding_kind *kind,
				const char *subject, int64_t growth, uint64_t bytes)
{
	return bh_gain(growth) >= diff->threshold_bytes
		       ? add(diff, kind, false, subject, bh_gain(growth), bytes)
		       : NULL;
}

void bh_cite_counts(struct bh_finding *finding, const char *what, const uint64_t counts[BH_SIDES])
{
	if (bh_sum(counts[BH_OLD], counts[BH_NEW]) == BH_UNKNOWN)
		return;
	BH_PUSH(finding->evidence, counts[BH_OLD] == counts[BH_NEW]
					   ? bh_format("the number of %s stayed at %s", what,
						       bh_show_count(counts[BH_NEW]).text)
					   : bh_format("%s went from %s to %s", what,
						       bh_show_count(counts[BH_OLD]).text,
						       bh_show_count(counts[BH_NEW]).text));
}

void bh_cite_change(struct bh_finding *finding, const char *lead, const struct bh_change *change)
{
	bh_text line = {0};
	bool is_estimate = change->is_inferred;
	bh_text_printf(&line, "%s%s %s %s", is_estimate ? "about " : "",
		       bh_show_change(change->growth_bytes).text, lead, change->name);
	if (bh_known(change->counts[BH_NEW]) > 1 && change->counts[BH_OLD] != BH_UNKNOWN &&
	    change->counts[BH_NEW] != change->counts[BH_OLD])
		bh_text_printf(&line, ", from %s to %s of them",
			       bh_show_count(change->counts[BH_OLD]).text,
			       bh_show_count(change->counts[BH_NEW]).text);
	bh_cite_text(finding, &line);
}

static bool is_in_mailbox(const struct bh_change *path)
{
	return bh_starts_with(path->name, "mailbox[");
}

static bool is_within(const char *inner, const char *outer)
{
	return bh_starts_with(inner, outer) && strlen(inner) > strlen(outer) &&
	       strchr(".[", inner[strlen(outer)]);
}

// The path is followed for as long as a step keeps most of the growth, and no further than the
// container that has more elements.
static const struct bh_change *find_main(const bh_changes *paths)
{
	const struct bh_change *main = NULL;
	BH_EACH(path, *paths) {
		if (path->growth_bytes <= 0 || is_in_mailbox(path))
			continue;
		if (main && !is_within(path->name, main->name))
			continue;
		const uint64_t *counts = path->counts;
		bool is_element = main && strchr(path->name + strlen(main->name), '[') &&
				  bh_less(counts[BH_NEW], counts[BH_OLD]) >
					  4 * bh_less(main->counts[BH_NEW], main->counts[BH_OLD]);
		if (main && (is_element || path->weight * 5 < main->weight * 3))
			break;
		main = path;
	}
	return main;
}

// Lists, maps and tuples say less than a path does.
static void cite_shapes(struct bh_finding *finding, const bh_changes *shapes, bool has_path)
{
	size_t shown = 0;
	for (int wants_names = 1; wants_names >= has_path && !shown; wants_names--) {
		BH_EACH(shape, *shapes) {
			if ((strpbrk(shape->name, "{/") || !wants_names) && shown < SHOWN_SHAPES &&
			    bh_gain(shape->growth_bytes) * NOTABLE_SHARE >= finding->bytes &&
			    shape->counts[BH_NEW] >= shape->counts[BH_OLD] + MANY_TERMS) {
				bh_cite_change(finding, "retained by", shape);
				shown++;
			}
		}
	}
}

const char *bh_cite_insides(struct bh_finding *finding, const struct bh_insides *insides)
{
	const struct bh_change *main = find_main(&insides->paths);
	if (main && main->weight * NOTABLE_SHARE < finding->bytes)
		main = NULL;
	if (main)
		bh_cite_change(finding, "at", main);
	cite_shapes(finding, &insides->shapes, main);
	return main ? main->name : NULL;
}

void bh_cite_messages(struct bh_finding *finding, const struct bh_insides *insides)
{
	const struct bh_change *last = NULL;
	size_t shown = 0;
	BH_EACH(path, insides->paths) {
		if (is_in_mailbox(path) && path->name[strlen(path->name) - 1] == ']' &&
		    !(last && is_within(path->name, last->name)) && shown < SHOWN_PATHS &&
		    bh_gain(path->growth_bytes) * NOTABLE_SHARE >= finding->bytes) {
			bh_cite_change(finding, "at", last = path);
			shown++;
		}
	}
}
