#include "analysis/diagnosis/rules.h"

#define MANY_ATOMS 200000 // more than the code of a large system has
#define GENERATED_PERCENT 80
#define LEAST_NEW_ATOMS 100
#define DAY_SECONDS 86400

bool bh_are_generated(const struct bh_atom_row *atoms)
{
	return atoms->pattern &&
	       atoms->pattern_count * 100 >= atoms->sample_count * GENERATED_PERCENT;
}

static void find(struct bh_verdict *verdict)
{
	const struct bh_atom_row *atoms = &verdict->reading.summaries.atoms;
	uint64_t bytes = bh_known(verdict->reading.ledger.rows[BH_ATOMS].bytes);
	bool is_generated = bh_are_generated(atoms);
	int64_t added = verdict->before ? bh_growth(verdict, bh_subject(BH_ATOM_COUNT, 0)) : 0;
	// Loading code makes atoms too, but not to one pattern.
	double seconds_left = added >= LEAST_NEW_ATOMS && is_generated
				      ? (double)bh_less(atoms->limit, atoms->count) /
						(double)added * (double)verdict->elapsed_ns /
						BH_SECOND
				      : 2 * DAY_SECONDS;
	bool is_problem = bh_is_near(atoms->count, atoms->limit) || seconds_left < DAY_SECONDS ||
			  (is_generated && atoms->count >= MANY_ATOMS);
	if (!atoms->count || !bh_known(atoms->limit) ||
	    (!is_problem && bytes < verdict->threshold_bytes))
		return;

	struct bh_finding *finding = bh_findings_add(
		&verdict->findings, &bh_atoms_kind, is_problem, bytes,
		bh_format("the node has %s of the %s atoms that it may (%d%%)",
			  bh_show_count(atoms->count).text, bh_show_count(atoms->limit).text,
			  (int)(atoms->count * 100 / atoms->limit)));
	if (atoms->pattern && !strcmp(atoms->pattern, "*"))
		bh_cite(finding, "%s of the newest %s are numbers or random words",
			bh_show_count(atoms->pattern_count).text,
			bh_show_count(atoms->sample_count).text);
	else if (atoms->pattern)
		bh_cite(finding, "%s of the newest %s are like %s",
			bh_show_count(atoms->pattern_count).text,
			bh_show_count(atoms->sample_count).text, atoms->pattern);
	bh_text line = {0};
	BH_EACH(name, atoms->newest)
		bh_text_printf(&line, "%s%s", line.count ? ", " : "the newest are ", *name);
	if (line.count)
		bh_cite_text(finding, &line);
	if (seconds_left < DAY_SECONDS)
		bh_cite(finding, "%s made in %s; at that rate the limit is %s away",
			bh_show_many((uint64_t)added, "was", "were").text,
			bh_show_time(verdict->elapsed_ns).text,
			bh_show_many((uint64_t)seconds_left / 60, "minute", "minutes").text);
	bh_point_to(verdict, finding, "memory", NULL);
}

const struct bh_finding_kind bh_atoms_kind = {
	.name = "atoms",
	.rules = {{.apply = find, .needs = BH_HAS_NODE}},
	.remedy = "Atoms are never freed, and at the limit the VM ends. Find where these are made "
		  "from data (list_to_atom, String.to_atom, a JSON decoder's atom keys, "
		  "binary_to_term without safe) and keep binaries, or use binary_to_existing_atom. "
		  "A larger +t only buys time.",
};
