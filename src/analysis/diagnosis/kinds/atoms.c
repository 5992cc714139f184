#include "analysis/diagnosis/rules.h"

#define GENERATED_PERCENT 80
#define LEAST_NEW_ATOMS 100

bool bh_are_generated(const struct bh_atom_row *atoms)
{
	return atoms->pattern &&
	       atoms->pattern_count * 100 >= atoms->sample_count * GENERATED_PERCENT;
}

static uint64_t added_count(const struct bh_verdict *verdict, const struct bh_atom_row *atoms)
{
	return verdict->series ? bh_less(atoms->count,
					 bh_series_value(verdict->series,
							 (struct bh_subject){BH_ATOM_COUNT}, 0))
			       : 0;
}

static void find(struct bh_verdict *verdict)
{
	const struct bh_atom_row *atoms = &verdict->reading.summaries.atoms;
	uint64_t bytes = bh_known(verdict->reading.ledger.rows[BH_ATOMS].bytes);
	bool is_generated = bh_are_generated(atoms);
	bool is_many = is_generated && atoms->count >= BH_MANY_ATOMS;
	if (!atoms->count || !bh_known(atoms->limit) ||
	    !(bh_is_near(atoms->count, atoms->limit) || is_many ||
	      bytes >= verdict->threshold_bytes ||
	      (is_generated && added_count(verdict, atoms) >= LEAST_NEW_ATOMS)))
		return;

	struct bh_case *found = bh_open_case(verdict, &bh_atoms_kind, bytes, bh_format("the node"),
					     bh_format("has %s of the %s atoms that it may (%d%%)",
						       bh_show_count(atoms->count).text,
						       bh_show_count(atoms->limit).text,
						       (int)(atoms->count * 100 / atoms->limit)));
	struct bh_finding *finding = &found->finding;
	// Loading code makes atoms too, but not to one pattern.
	if (is_generated) {
		found->subject.measure = BH_ATOM_COUNT;
		found->evidence.generated_count = atoms->count;
	}
	bh_set_limit(found, (struct bh_limit){.what = "atoms",
					      .most = atoms->limit,
					      .used = atoms->count,
					      .own = atoms->count,
					      .flag = "+t"});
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
}

const struct bh_finding_kind bh_atoms_kind = {
	.name = "atoms",
	.rules = {{.apply = find, .needs = BH_HAS_NODE}},
	.line = BH_ATOMS,
};
