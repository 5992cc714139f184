#include "analysis/diagnosis/explain.h"

#include "analysis/diagnosis/causes/common.h"
#include "analysis/diagnosis/growth/growth.h"
#include "analysis/diagnosis/lore.h"

#define ADDRESS_OF(name) &bh_##name##_cause,
const struct bh_cause *const bh_causes[] = {BH_EACH_CAUSE(ADDRESS_OF) NULL};

const struct bh_cause *bh_choose_cause(const struct bh_evidence *evidence, enum bh_fit *fit)
{
	const struct bh_cause *best = NULL;
	*fit = BH_NO_FIT;
	for (size_t i = 0; bh_causes[i]; i++) {
		enum bh_fit its = bh_causes[i]->weigh(evidence);
		best = its > *fit ? bh_causes[i] : best;
		*fit = bh_max(*fit, its);
	}
	return best;
}

bool bh_needs_look(const struct bh_evidence *evidence)
{
	enum bh_fit fit = BH_NO_FIT;
	const struct bh_cause *cause = bh_choose_cause(evidence, &fit);
	// These are judged by the look, whatever the processes were doing before it.
	bool must_last =
		evidence->kind == &bh_dead_binaries_kind || evidence->kind == &bh_mailbox_kind ||
		evidence->kind == &bh_pinned_binary_kind || evidence->blocks.dead_resource_count;
	return evidence->processes.count && (must_last || (cause && cause->needs_look));
}

enum bh_grade bh_grade_of(const struct bh_evidence *evidence, enum bh_fit fit, bool is_usual)
{
	if (!fit && !is_usual && evidence->look.gone_share <= 0.5)
		fit = bh_by_growth(evidence);
	return fit == BH_PROVES ? BH_PROBLEM : fit == BH_FITS ? BH_SUSPECT : BH_INFO;
}

// With no cause there is no fix, and this says what would find one.
static const char *what_would_settle(const struct bh_case *found)
{
	const struct bh_evidence *evidence = &found->evidence;
	if (bh_rises(evidence))
		return "Nothing here shows why it grows. Take two snapshots some minutes apart, "
		       "and "
		       "`beamheap diff` shows which part does.";
	if (bh_passes(evidence))
		return "It comes and goes, so nothing needs doing unless its peaks are too high.";
	if (bh_is_bounded(evidence))
		return "It is not growing, so nothing needs doing if it is meant to be this large.";
	if (found->is_usual || !bh_is_large(evidence))
		return "Nothing shows that this is wrong.";
	if (evidence->growth.trend.course)
		return "A longer --over, or `beamheap watch`, shows whether it grows.";
	if (!bh_source_has(found->verdict->source, BH_HAS_PRESENT))
		return "One reading does not show whether it should be this large. `beamheap diff` "
		       "with a "
		       "later one shows whether it grows.";
	return found->subject.measure ? "One reading does not show whether it should be this "
					"large. --over 30s shows "
					"whether it grows."
				      : "One reading does not show whether it should be this "
					"large. `beamheap watch` "
					"shows whether it grows.";
}

// What the cause has to say comes first, and then the facts that the kind found.
void bh_explain(struct bh_case *found)
{
	struct bh_finding *finding = &found->finding;
	enum bh_fit fit = BH_NO_FIT;
	const struct bh_cause *cause = bh_choose_cause(&found->evidence, &fit);
	bh_strings facts = {0};
	finding->grade =
		bh_max(finding->grade, bh_grade_of(&found->evidence, fit, found->is_usual));
	found->is_cut_back = bh_library_bounds(found, cause);
	if (found->is_cut_back) {
		finding->grade =
			bh_min(finding->grade, bh_is_much(&found->evidence) ? BH_SUSPECT : BH_INFO);
		cause = cause && cause->changes_data ? NULL : cause;
	}
	finding->is_near_limit = found->evidence.is_near_limit;
	if (cause) {
		facts = finding->evidence;
		finding->evidence = (bh_strings){0};
		finding->cause = cause->name;
		cause->tell(found);
	} else if (!found->is_settled) {
		bh_suggest(finding, what_would_settle(found));
	}
	bh_apply_lore(found, cause);
	bh_cite_growth(found);
	BH_EACH(line, facts)
		BH_PUSH(finding->evidence, *line);
	free(facts.at);
}

static bool is_of_family(const struct bh_case *found, const struct bh_finding *finding)
{
	struct bh_node *node = found->verdict->node;
	BH_EACH(table, found->verdict->reading.tables) {
		if (found->table && table->ets.owner == finding->pid &&
		    bh_bytes_are(bh_atom_text(node, table->ets.name), finding->table))
			return bh_table_family(node, &table->ets) ==
			       bh_table_family(node, &found->table->ets);
	}
	return false;
}

static bool is_about_the_same(const struct bh_case *found, const struct bh_finding *finding)
{
	const struct bh_finding *own = &found->finding;
	if (own->kind == finding->kind && own->kind == &bh_fragmentation_kind)
		return !found->evidence.is_remainder;
	if (own->table || finding->table)
		return own->table && finding->table && own->kind == finding->kind &&
		       (!strcmp(own->table, finding->table) || is_of_family(found, finding));
	bool are_heaps = bh_is_of_heaps(&found->evidence) &&
			 bh_is_of_heaps(&(struct bh_evidence){.kind = finding->kind});
	if (own->kind != finding->kind && !are_heaps)
		return false;
	BH_EACH(row, found->suspects.rows) {
		if ((*row)->vitals.pid == finding->pid)
			return true;
	}
	return !found->suspects.count || !finding->pid;
}

static void take_text(char **to, char **from)
{
	free(*to);
	*to = *from;
	*from = NULL;
}

static void lend_cause(const struct bh_case *original, struct bh_finding *finding)
{
	struct bh_case grown = *original;
	struct bh_finding *told = &grown.finding;
	*told = bh_copy_finding(&original->finding);
	bh_strings_deinit(&told->evidence);
	grown.evidence.growth = (struct bh_growth){
		.trend = {.course = BH_RISES},
		.unit = finding->kind == &bh_process_count_kind ? "processes" : NULL,
		// A job that has more than before is only further on.
		.age_seconds = original->evidence.processes.is_job ? 0 : BH_LONGEST_FLUSH};
	bh_explain(&grown);
	if (told->cause) {
		bh_cite(finding, "%s", told->summary);
		BH_EACH(line, told->evidence)
			bh_cite(finding, "%s", *line);
		finding->cause = told->cause;
		finding->root_pid = told->root_pid;
		finding->has_fix = true;
		take_text(&finding->remedy, &told->remedy);
		if (strcmp(told->command, original->finding.command) != 0)
			take_text(&finding->command, &told->command);
	}
	bh_finding_deinit(told);
}

void bh_explain_growth(struct bh_verdict *verdict, struct bh_finding *finding)
{
	const struct bh_case *largest = NULL;
	BH_EACH(found, verdict->cases) {
		if (is_about_the_same(*found, finding) &&
		    (!largest || (*found)->finding.bytes > largest->finding.bytes))
			largest = *found;
	}
	if (largest)
		lend_cause(largest, finding);
}
