#include "analysis/diagnosis/rules.h"

#define LEAST_PROCESSES 3
#define MOST_FINDINGS 10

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

struct sighting {
	struct bh_style style;
	uint64_t hash;
	char *path, *shape;
};

static int compare_copies(const void *a, const void *b)
{
	const struct bh_copy_row *left = a;
	const struct bh_copy_row *right = b;
	int by_hash = bh_order(left->print.hash, right->print.hash);
	return by_hash ? by_hash : bh_order(left->pid, right->pid);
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
		if (print->hash == sighting->hash && !sighting->path)
			bh_locate_term(&marks, sighting->style, print->term, &sighting->path,
				       &sighting->shape);
	}
	free(prints.at);
	bh_marks_deinit(&marks);
	return NULL;
}

static void report(struct bh_verdict *verdict, const struct bh_suspects *suspects,
		   const struct bh_fingerprint *print)
{
	struct sighting sighting = {.style = verdict->view.style, .hash = print->hash};
	bh_revisit(verdict, suspects->largest, look, &sighting);
	BH_AUTO_FREE char *path = sighting.path;
	BH_AUTO_FREE char *shape = sighting.shape;
	BH_AUTO_FREE char *predicate = bh_format("each hold a copy of the same %s term",
						 bh_show_size(print->size_bytes).text);
	struct bh_finding *finding =
		bh_add_finding(verdict, suspects, &bh_duplicates_kind, true, predicate);
	if (path)
		bh_cite(finding, "in %s it is %s at %s",
			bh_show_pid(verdict->node, finding->pid).text, shape, path);
	bh_point_at(verdict, finding, path);
	bh_advise(finding, "Sending a term, or spawning a fun that mentions it, copies it. Keep "
			   "one copy in persistent_term if it rarely changes, or in ETS; or pass "
			   "each process only the part it needs.");
}

static void judge(struct bh_verdict *verdict, struct claims *claims, const struct family *family)
{
	const struct bh_copy_row *copies = verdict->reading.processes.copies.at + family->first;
	struct bh_suspects suspects = {.are_alike = true, .is_exact = true};
	bh_words free_copies = {0};
	for (size_t i = 0; i < family->count; i++) {
		struct bh_process_row *row = bh_reading_process(&verdict->reading, copies[i].pid);
		if (is_claimed(claims, &copies[i]))
			continue;
		suspects.bytes +=
			(copies[i].count - !free_copies.count) * copies[i].print.size_bytes;
		BH_PUSH(free_copies, i);
		bool is_new = !suspects.rows.count || BH_LAST(suspects.rows) != row;
		bool is_crowd = bh_is_crowd(copies[i].pid);
		if (is_new)
			BH_PUSH(suspects.rows, row);
		suspects.count += is_crowd ? copies[i].process_count : is_new;
		suspects.added_count += is_crowd ? copies[i].process_count : 0;
		suspects.are_alike &= row->origin == suspects.rows.at[0]->origin;
		if (!is_crowd && (!suspects.largest || row < suspects.largest))
			suspects.largest = row;
	}
	if (suspects.largest && suspects.count >= LEAST_PROCESSES &&
	    suspects.bytes >= verdict->threshold_bytes) {
		report(verdict, &suspects, &copies[0].print);
		BH_EACH(index, free_copies) {
			const struct bh_copy_row *copy = &copies[*index];
			struct bh_process_row *row =
				bh_reading_process(&verdict->reading, copy->pid);
			uint64_t *latest = bh_map_at(&claims->latest, copy->pid);
			BH_PUSH(claims->all,
				(struct claim){{copy->print.position, copy->print.size_bytes},
					       *latest});
			*latest = claims->all.count;
			row->unclaimed_bytes = bh_less(row->unclaimed_bytes,
						       (copy->count - (index == free_copies.at)) *
							       copy->print.size_bytes);
		}
	}
	free(suspects.rows.at);
	free(free_copies.at);
}

static void find(struct bh_verdict *verdict)
{
	struct bh_process_table *processes = &verdict->reading.processes;
	BH_VEC(struct family) families = {0};
	BH_SORT(processes->copies, compare_copies);
	for (size_t first = 0, end = 0; first < processes->copies.count; first = end) {
		uint64_t saving = (processes->copies.at[first].count - 1) *
				  processes->copies.at[first].print.size_bytes;
		for (end = first + 1;
		     end < processes->copies.count &&
		     processes->copies.at[end].print.hash == processes->copies.at[first].print.hash;
		     end++)
			saving += processes->copies.at[end].count *
				  processes->copies.at[end].print.size_bytes;
		if (saving >= verdict->threshold_bytes)
			BH_PUSH(families, (struct family){.saving_bytes = saving,
							  .first = first,
							  .count = end - first});
	}
	BH_SORT(families, compare_families);
	struct claims claims = {0};
	size_t first_finding = verdict->findings.count;
	for (size_t i = 0;
	     i < families.count && verdict->findings.count < first_finding + MOST_FINDINGS; i++)
		judge(verdict, &claims, &families.at[i]);
	bh_map_deinit(&claims.latest);
	free(claims.all.at);
	free(families.at);
}

const struct bh_finding_kind bh_duplicates_kind = {
	.name = "duplicates",
	.rules = {{.apply = find, .needs = BH_HAS_NODE}},
};
