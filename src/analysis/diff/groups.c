// The findings about processes. Like processes make one, which names the one that grew most.
#include "analysis/diff/findings.h"
#include "analysis/diff/steps.h"

#define MANY_MORE 100 // processes, or links and monitors
#define EMPTY_RATIO 5
#define ALONE_PERCENT 99

struct inquiry {
	struct bh_diff *diff;
	struct bh_group_pair *group;
	char *subject;
	struct bh_insides insides;
};

static int64_t growth_of(const struct bh_group_pair *group, enum bh_part part)
{
	return (int64_t)(group->parts[BH_NEW][part] - group->parts[BH_OLD][part]);
}

static char *describe(const struct bh_diff *diff, const struct bh_group_pair *group)
{
	enum bh_side side = group->members[BH_NEW].count ? BH_NEW : BH_OLD;
	const struct bh_verdict *verdict = diff->sides[side];
	bh_text text = {0};
	if (group->members[side].count == 1)
		bh_say_process(&text, verdict->node, verdict->view.style,
			       group->members[side].at[0]);
	else
		bh_text_printf(&text, "%s processes of %s",
			       bh_show_count(group->members[side].count).text, group->change.name);
	return bh_text_take(&text);
}

// Whether the part is one member's, and the others have next to none.
static bool is_alone(const struct bh_group_pair *group, enum bh_part part)
{
	uint64_t growth = group->leaders[part].growth;
	return group->members[BH_NEW].count == 1 ||
	       (growth <= bh_gain(growth_of(group, part)) &&
		growth * 100 >= group->parts[BH_NEW][part] * ALONE_PERCENT);
}

static void name_leader(const struct inquiry *inquiry, struct bh_finding *finding,
			enum bh_part part)
{
	struct bh_verdict *verdict = inquiry->diff->sides[BH_NEW];
	const struct bh_group_pair *group = inquiry->group;
	const struct bh_top_grower *leader = &group->leaders[part];
	finding->pid = leader->row->vitals.pid;
	finding->process_count = is_alone(group, part) ? 1 : group->members[BH_NEW].count;
	finding->is_inferred = group->change.is_inferred;
	bh_point_at(verdict, finding, NULL);
	if (finding->kind == &bh_process_count_kind)
		return;
	if (finding->process_count > 1) {
		bh_text line = {0};
		bh_say_process(&line, verdict->node, verdict->view.style, leader->row);
		bh_text_printf(&line, " grew most, by %s%s", bh_show_size(leader->growth).text,
			       part == BH_PART_DATA && !group->has_unread_data ? " of live data"
									       : "");
		bh_cite_text(finding, &line);
	}
	if (finding->process_count > 1 &&
	    group->change.counts[BH_OLD] != group->change.counts[BH_NEW])
		bh_cite_counts(finding, "such processes", group->change.counts);
	bh_detail_of(verdict, leader->row);
	bh_cite_activity(verdict, finding, leader->row);
}

// `lead` goes before the subject.
static struct bh_finding *add(const struct inquiry *inquiry, bh_adder *adder,
			      const struct bh_finding_kind *kind, const char *lead,
			      enum bh_part part, int64_t growth, uint64_t bytes)
{
	const struct bh_verdict *verdict = inquiry->diff->sides[BH_NEW];
	BH_AUTO_TEXT bh_text subject = {0};
	bh_text_add(&subject, lead);
	if (is_alone(inquiry->group, part))
		bh_say_process(&subject, verdict->node, verdict->view.style,
			       inquiry->group->leaders[part].row);
	else
		bh_text_add(&subject, inquiry->subject);
	return adder(inquiry->diff, kind, bh_text_string(&subject), growth, bytes);
}

static struct bh_finding *add_part(const struct inquiry *inquiry, bh_adder *adder,
				   const struct bh_finding_kind *kind, const char *lead,
				   enum bh_part part)
{
	return add(inquiry, adder, kind, lead, part, growth_of(inquiry->group, part),
		   inquiry->group->parts[BH_NEW][part]);
}

static bool find_backlog(struct inquiry *inquiry)
{
	const struct bh_group_pair *group = inquiry->group;
	struct bh_finding *finding = add_part(inquiry, bh_add_growth, &bh_mailbox_kind,
					      "the messages waiting for ", BH_PART_BACKLOG);
	if (!finding)
		return false;
	bh_cite_counts(finding, "messages",
		       (uint64_t[]){group->parts[BH_OLD][BH_PART_MESSAGE_COUNT],
				    group->parts[BH_NEW][BH_PART_MESSAGE_COUNT]});
	bh_cite_messages(finding, &inquiry->insides);
	name_leader(inquiry, finding, BH_PART_BACKLOG);
	const struct bh_process_row *row = group->leaders[BH_PART_BACKLOG].row;
	finding->frame = row->own_frame;
	return true;
}

static void find_wasted_binaries(struct inquiry *inquiry)
{
	const struct bh_group_pair *group = inquiry->group;
	struct bh_verdict *verdict = inquiry->diff->sides[BH_NEW];
	struct bh_finding *finding =
		add_part(inquiry, bh_add_growth, &bh_pinned_binary_kind,
			 "the unused parts of the binaries of ", BH_PART_PINNED);
	if (finding) {
		finding->path = bh_pinned_path_of(verdict, group->leaders[BH_PART_PINNED].row);
		if (finding->path)
			bh_cite(finding, "the slice is at %s", finding->path);
		name_leader(inquiry, finding, BH_PART_PINNED);
		bh_point_to(verdict, finding, "bins", NULL);
	}
	finding = add_part(inquiry, bh_add_swing, &bh_dead_binaries_kind,
			   "the unreachable binaries of ", BH_PART_DEAD);
	if (finding) {
		name_leader(inquiry, finding, BH_PART_DEAD);
		finding->grade =
			bh_is_idle(group->leaders[BH_PART_DEAD].row) ? BH_PROBLEM : BH_INFO;
		bh_point_to(verdict, finding, "bins", NULL);
	}
}

// Whether the group's heaps grew mostly because it has more members, of the usual size.
static bool find_crowd(struct inquiry *inquiry)
{
	const struct bh_group_pair *group = inquiry->group;
	const bh_members *members = &group->members[BH_NEW];
	uint64_t more = bh_less(members->count, group->members[BH_OLD].count);
	int64_t growth = growth_of(group, BH_PART_HEAP) + growth_of(group, BH_PART_OVERHEAD) +
			 growth_of(group, BH_PART_TIES);
	if (more < MANY_MORE ||
	    more * bh_least_bytes(&members->at[members->count / 2]->vitals) * 2 < bh_gain(growth) ||
	    group->leaders[BH_PART_HEAP].growth * 2 > bh_gain(growth))
		return false;
	const uint64_t *parts = group->parts[BH_NEW];
	struct bh_finding *finding =
		add(inquiry, bh_add_growth, &bh_process_count_kind, "the memory of ", BH_PART_HEAP,
		    growth, parts[BH_PART_HEAP] + parts[BH_PART_OVERHEAD] + parts[BH_PART_TIES]);
	if (!finding)
		return false;
	bh_cite_counts(finding, "such processes", group->change.counts);
	name_leader(inquiry, finding, BH_PART_HEAP);
	finding->frame = group->leaders[BH_PART_HEAP].row->origin;
	return true;
}

static const struct bh_site *frame_of(const struct bh_detail *detail, const char *path)
{
	return detail && path && detail->main.path &&
			       (bh_starts_with(path, detail->main.path) ||
				bh_starts_with(detail->main.path, path))
		       ? detail->main_frame.site
		       : NULL;
}

// A heap's capacity comes and goes with its collections, so it counts only with the live data
// that it grew for, or where that is unknown, from the threshold. Returns whether it is dealt with.
static bool find_data(struct inquiry *inquiry, bool with_heaps)
{
	const struct bh_group_pair *group = inquiry->group;
	const uint64_t *parts = group->parts[BH_NEW];
	int64_t binaries = growth_of(group, BH_PART_BINARIES);
	int64_t data = with_heaps ? growth_of(group, BH_PART_DATA) : 0;
	uint64_t room = bh_gain(growth_of(group, BH_PART_HEAP) - data);
	bool has_room = with_heaps && bh_gain(data) * EMPTY_RATIO >= room && data > 0;
	enum bh_part part = binaries > data ? BH_PART_BINARIES : BH_PART_DATA;
	const char *lead = llabs(data) * 20 < binaries   ? "the binaries of "
			   : group->has_unread_data      ? "the memory of "
			   : llabs(binaries) * 20 < data ? "the live data of "
							 : "the live data and binaries of ";
	if (group->has_unread_data && part == BH_PART_DATA &&
	    bh_gain(data + binaries) < inquiry->diff->threshold_bytes)
		return true;
	struct bh_finding *finding =
		add(inquiry, bh_add_growth, &bh_process_heap_kind, lead, part, data + binaries,
		    (with_heaps ? parts[BH_PART_DATA] : 0) + parts[BH_PART_BINARIES]);
	if (!finding)
		return false;
	const char *path = bh_cite_insides(finding, &inquiry->insides);
	if (has_room && room >= BH_LEAST_GROWTH)
		bh_cite(finding, "%s of spare heap came with that", bh_show_size(room).text);
	finding->bytes += has_room ? room : 0;
	if (group->has_unread_data)
		bh_cite(finding, "how much of the heap is live is not known");
	name_leader(inquiry, finding, part);
	const struct bh_process_row *row = group->leaders[part].row;
	bh_point_at(inquiry->diff->sides[BH_NEW], finding, path);
	const struct bh_site *holder = frame_of(row->detail, path);
	finding->frame =
		bh_is_own(inquiry->diff->sides[BH_NEW]->node, holder) ? holder : row->own_frame;
	finding->is_inferred |= group->has_unread_data;
	return has_room;
}

static void find_garbage(struct inquiry *inquiry, bool has_backlog)
{
	const struct bh_group_pair *group = inquiry->group;
	const uint64_t *parts = group->parts[BH_NEW];
	struct bh_finding *finding = add(inquiry, bh_add_swing, &bh_garbage_kind,
					 "the dead and unused heap of ", BH_PART_HEAP,
					 growth_of(group, BH_PART_HEAP) -
						 (int64_t)bh_gain(growth_of(group, BH_PART_DATA)),
					 bh_less(parts[BH_PART_HEAP], parts[BH_PART_DATA]));
	if (!finding)
		return;
	name_leader(inquiry, finding, BH_PART_HEAP);
	if (!has_backlog && bh_is_idle(group->leaders[BH_PART_HEAP].row) &&
	    parts[BH_PART_DATA] * EMPTY_RATIO < parts[BH_PART_HEAP])
		finding->grade = BH_PROBLEM;
}

static void judge(struct bh_diff *diff, struct bh_group_pair *group, bool may_look_inside)
{
	struct inquiry inquiry = {.diff = diff, .group = group, .subject = describe(diff, group)};
	if (may_look_inside)
		bh_look_into_group(diff, group, inquiry.subject, &inquiry.insides);
	if (group->members[BH_NEW].count) {
		bool has_backlog = find_backlog(&inquiry);
		find_wasted_binaries(&inquiry);
		group->is_crowd = find_crowd(&inquiry);
		if (!find_data(&inquiry, !group->is_crowd) && !group->is_crowd)
			find_garbage(&inquiry, has_backlog);
	}
	bh_keep_insides(diff, &inquiry.insides);
	free(inquiry.subject);
}

// The two ends of a link or a monitor are seldom in one group.
static void find_ties(struct bh_diff *diff, const bh_group_pairs *groups)
{
	struct bh_top_grower leader = {0};
	int64_t growth = 0;
	uint64_t bytes = 0;
	uint64_t counts[BH_SIDES] = {0};
	BH_EACH(group, *groups) {
		const struct bh_top_grower *own = &group->leaders[BH_PART_TIE_COUNT];
		if (group->is_crowd || !own->row || growth_of(group, BH_PART_TIE_COUNT) < MANY_MORE)
			continue;
		growth += growth_of(group, BH_PART_TIES);
		bytes += group->parts[BH_NEW][BH_PART_TIES];
		for (enum bh_side side = 0; side < BH_SIDES; side++)
			counts[side] += group->parts[side][BH_PART_TIE_COUNT];
		// Of two ends, the one that set them is to blame.
		uint64_t blame = own->growth + bh_min(own->growth, own->row->monitor_count);
		if (blame >= leader.growth)
			leader = (struct bh_top_grower){.row = own->row, .growth = blame};
	}
	struct bh_finding *finding =
		bh_add_growth(diff, &bh_monitors_kind, "links and monitors", growth, bytes);
	if (!finding || !leader.row)
		return;
	struct bh_verdict *verdict = diff->sides[BH_NEW];
	bh_cite_counts(finding, "their ends", counts);
	bh_text line = {0};
	bh_say_process(&line, verdict->node, verdict->view.style, leader.row);
	bh_text_add(&line, " has most of the new ones");
	bh_cite_text(finding, &line);
	finding->pid = leader.row->vitals.pid;
	bh_point_at(verdict, finding, NULL);
}

static int compare_members(const void *a, const void *b)
{
	return bh_compare_sizes(*(void *const *)a, *(void *const *)b);
}

static uint64_t turnover(const struct bh_group_pair *group)
{
	static const enum bh_part parts[] = {BH_PART_DATA, BH_PART_BACKLOG, BH_PART_BINARIES,
					     BH_PART_PINNED};
	uint64_t bytes = 0;
	for (size_t i = 0; i < BH_COUNT(parts); i++)
		bytes += bh_magnitude(growth_of(group, parts[i]));
	return bytes;
}

static int compare_groups(const void *a, const void *b)
{
	return bh_order(turnover(b), turnover(a));
}

void bh_diff_groups(struct bh_diff *diff, bh_group_pairs *groups)
{
	BH_SORT(*groups, compare_groups);
	BH_EACH(group, *groups) {
		for (enum bh_side side = 0; side < BH_SIDES; side++)
			BH_SORT(group->members[side], compare_members);
		if (group->leaders[BH_PART_DATA].row)
			group->change.pids[BH_NEW] =
				bh_show_pid(bh_source_node(bh_side_source(diff, BH_NEW)),
					    group->leaders[BH_PART_DATA].row->vitals.pid);
		judge(diff, group,
		      group < groups->at + BH_MOST_OPENED && turnover(group) >= BH_LEAST_GROWTH);
	}
	find_ties(diff, groups);
	BH_EACH(group, *groups) {
		BH_PUSH(diff->groups, group->change);
		for (enum bh_side side = 0; side < BH_SIDES; side++)
			free((void *)group->members[side].at);
	}
	free(groups->at);
}
