// Large terms that many processes have, by their fingerprints.
#include "analysis/diagnosis/kinds/like_data.h"

#define MOST_FAMILIES 200
#define FAMILY_SHARE 16 // of the threshold, from which a term adds to a finding

// The copies of one term: a run in the table of processes's sorted list.
struct family {
	uint64_t saving_bytes;
	size_t first, count;
};

// A part of a process's data that a finding has.
struct claim {
	struct bh_span span;
	size_t earlier; // 1 + the index of the process's claim before it, or 0
};

struct claims {
	struct bh_map latest; // pid to 1 + its last claim
	BH_VEC(struct claim) all;
};

// All the terms of which one group of processes has most copies.
struct mistake {
	uint64_t group_key, bytes, term_count;
	struct bh_fingerprint print;           // of the term that wastes most
	struct bh_process_row *holder, *other; // of that, in the group and outside it
	BH_VEC(struct share {
		struct bh_process_row *row;
		uint64_t bytes;
		uint64_t process_count;
	}) shares;
	struct bh_map share_index;
};

struct mistakes {
	BH_VEC(struct mistake) all;
	struct bh_map index;
	struct claims claims;
};

struct sighting {
	struct bh_style style;
	uint64_t hash;
	char *path, *label, *shape;
};

static struct bh_sort_key key_of_copy(const void *element)
{
	const struct bh_copy_row *copy = element;
	return (struct bh_sort_key){.first = copy->print.hash, .second = copy->pid};
}

static int compare_families(const void *a, const void *b)
{
	return bh_compare_words(b, a);
}

static bool is_claimed(const struct claims *claims, const struct bh_copy_row *copy)
{
	for (size_t at = bh_map_get(&claims->latest, copy->pid); at && claims->all.at;
	     at = claims->all.at[at - 1].earlier) {
		struct bh_span span = claims->all.at[at - 1].span;
		if (copy->print.position < bh_span_end(span) &&
		    span.start < copy->print.position + copy->print.size_bytes)
			return true;
	}
	return false;
}

static struct bh_error *look(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	struct sighting *sighting = context;
	struct bh_marks marks;
	bh_fingerprints prints = {0};
	bh_marks_init(&marks, process);
	bh_fingerprint_large_terms(&marks, &prints);
	BH_EACH(print, prints) {
		bh_term term = print->term;
		BH_EACH(entry, process->dictionary)
			term = *entry == term && bh_is_atom(bh_element(process, term, 2, 0))
				       ? bh_element(process, term, 2, 1)
				       : term;
		if (print->hash == sighting->hash && !sighting->path)
			bh_locate_term(&marks, sighting->style, term, &sighting->path,
				       &sighting->label, &sighting->shape);
	}
	free(prints.at);
	bh_marks_deinit(&marks);
	return NULL;
}

// Processes of other groups are among the suspects only if that one has too few.
static void list_suspects(const struct mistake *mistake, struct bh_suspects *suspects)
{
	uint64_t count = 0;
	BH_EACH(share, mistake->shares)
		count += share->row->group_key == mistake->group_key ? share->process_count : 0;
	bool is_alike = count >= BH_LEAST_HOLDERS;
	BH_EACH(share, mistake->shares) {
		if (is_alike && share->row->group_key != mistake->group_key)
			continue;
		bh_accuse(suspects, share->row, share->row == mistake->holder);
		suspects->count -= share->row->count - share->process_count;
	}
	suspects->added_count = bh_min(suspects->added_count, suspects->count);
	suspects->bytes = mistake->bytes;
}

static void report(struct bh_verdict *verdict, const struct mistake *mistake)
{
	struct bh_suspects suspects = {0};
	list_suspects(mistake, &suspects);
	struct sighting sighting = {.style = verdict->view.style, .hash = mistake->print.hash};
	bh_revisit(verdict, suspects.largest, look, &sighting);
	BH_AUTO_FREE char *path = sighting.path;
	BH_AUTO_FREE char *label = sighting.label;
	struct bh_case *found =
		bh_open_copies(verdict, &suspects, mistake->print.size_bytes,
			       bh_format("each hold a copy of the same %s %s",
					 bh_show_size(mistake->print.size_bytes).text,
					 sighting.shape ? sighting.shape : "term"));
	struct bh_finding *finding = &found->finding;
	found->what = sighting.shape;
	BH_EACH(share, mistake->shares)
		bh_claim_copy(found, share->row, share->bytes);
	if (path)
		bh_cite(finding, "in %s it is at %s", bh_show_pid(verdict->node, finding->pid).text,
			label);
	if (mistake->term_count > 1)
		bh_cite(finding, "they also hold copies of %s",
			bh_show_many(mistake->term_count - 1, "other term", "other terms").text);
	BH_SAID other = mistake->other && suspects.are_alike
				? bh_pid_words(verdict, mistake->other->vitals.pid)
				: NULL;
	if (other)
		bh_cite(finding, "%s has it too, and may be where it comes from", other);
	bh_cite_room(found);
	bh_point_at(verdict, finding, path);
	free((void *)suspects.rows.at);
}

// The copies that no earlier family has, and the group that has most of those.
static uint64_t list_free_copies(struct bh_verdict *verdict, const struct claims *claims,
				 const struct family *family, bh_words *indexes,
				 uint64_t *group_key)
{
	const struct bh_copy_row *copies = verdict->reading.processes.copies.at;
	struct bh_map counts = {0};
	uint64_t process_count = 0;
	bool has_row = false;
	for (size_t i = family->first; i < family->first + family->count; i++) {
		if (is_claimed(claims, &copies[i]))
			continue;
		const struct bh_process_row *row =
			bh_reading_process(&verdict->reading, copies[i].pid);
		bool is_crowd = bh_is_crowd(copies[i].pid);
		process_count += is_crowd ? copies[i].process_count
					  : !indexes->count ||
						    copies[BH_LAST(*indexes)].pid != copies[i].pid;
		has_row |= !is_crowd;
		BH_PUSH(*indexes, i);
		if ((*bh_map_at(&counts, row->group_key) += copies[i].count) >=
		    bh_map_get(&counts, *group_key))
			*group_key = row->group_key;
	}
	bh_map_deinit(&counts);
	return has_row ? process_count : 0;
}

static void add_copy(struct mistake *mistake, struct claims *claims, struct bh_process_row *row,
		     const struct bh_copy_row *copy, bool is_original)
{
	uint64_t bytes = (copy->count - is_original) * copy->print.size_bytes;
	uint64_t *latest = bh_map_at(&claims->latest, copy->pid);
	BH_PUSH(claims->all,
		(struct claim){{copy->print.position, copy->print.size_bytes}, *latest});
	*latest = claims->all.count;
	struct share *share = BH_INDEXED(mistake->shares, &mistake->share_index, copy->pid,
					 (struct share){.row = row});
	share->bytes += bytes;
	share->process_count = !bh_is_crowd(copy->pid) ? 1
			       : mistake->term_count > 1
				       ? bh_max(share->process_count, copy->process_count)
				       : share->process_count + copy->process_count;
	mistake->bytes += bytes;
}

// One copy has to be somewhere. It is taken to be one outside the group, if there is such.
static void add_family(struct bh_verdict *verdict, struct mistakes *mistakes,
		       const struct family *family)
{
	const struct bh_copy_row *copies = verdict->reading.processes.copies.at;
	bh_words indexes = {0};
	uint64_t key = 0;
	if (list_free_copies(verdict, &mistakes->claims, family, &indexes, &key) < BH_LEAST_HOLDERS)
		indexes.count = 0;
	struct bh_process_row *holder = NULL;
	const uint64_t *original = NULL;
	BH_EACH(index, indexes) {
		struct bh_process_row *row =
			bh_reading_process(&verdict->reading, copies[*index].pid);
		if (bh_is_crowd(row->vitals.pid))
			continue;
		original =
			row->group_key != key && (!original || row->vitals.name) ? index : original;
		holder = row->group_key == key && (!holder || row < holder) ? row : holder;
	}
	if (holder) {
		struct mistake *mistake = BH_INDEXED(
			mistakes->all, &mistakes->index, key,
			(struct mistake){
				.group_key = key,
				.print = copies[family->first].print,
				.holder = holder,
				.other = original ? bh_reading_process(&verdict->reading,
								       copies[*original].pid)
						  : NULL});
		mistake->term_count++;
		BH_EACH(index, indexes)
			add_copy(mistake, &mistakes->claims,
				 bh_reading_process(&verdict->reading, copies[*index].pid),
				 &copies[*index], index == (original ? original : indexes.at));
	}
	free(indexes.at);
}

static void find(struct bh_verdict *verdict)
{
	struct bh_process_table *processes = &verdict->reading.processes;
	BH_VEC(struct family) families = {0};
	BH_SORT_BY_KEY(processes->copies, key_of_copy);
	for (size_t first = 0, end = 0; first < processes->copies.count; first = end) {
		const struct bh_copy_row *copies = processes->copies.at;
		uint64_t saving = 0;
		uint64_t holders = 0;
		for (; end < processes->copies.count &&
		       copies[end].print.hash == copies[first].print.hash;
		     end++) {
			saving +=
				(copies[end].count - (end == first)) * copies[end].print.size_bytes;
			holders += copies[end].process_count;
		}
		if (holders >= BH_LEAST_HOLDERS &&
		    saving >= verdict->threshold_bytes / FAMILY_SHARE)
			BH_PUSH(families, (struct family){.saving_bytes = saving,
							  .first = first,
							  .count = end - first});
	}
	BH_SORT(families, compare_families);
	struct mistakes mistakes = {0};
	for (size_t i = 0; i < bh_min(families.count, MOST_FAMILIES); i++)
		add_family(verdict, &mistakes, &families.at[i]);
	BH_EACH(mistake, mistakes.all) {
		if (mistake->bytes >= verdict->threshold_bytes)
			report(verdict, mistake);
		free(mistake->shares.at);
		bh_map_deinit(&mistake->share_index);
	}
	BH_EACH(group, verdict->groups)
		bh_compare_members(verdict, group);
	bh_map_deinit(&mistakes.claims.latest);
	bh_map_deinit(&mistakes.index);
	free(mistakes.claims.all.at);
	free(mistakes.all.at);
	free(families.at);
}

const struct bh_finding_kind bh_duplicates_kind = {
	.name = "duplicates",
	.rules = {{.apply = find, .needs = BH_HAS_NODE}},
	.line = BH_HEAP_LIVE,
};
