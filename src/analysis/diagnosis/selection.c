#include "analysis/diagnosis/selection.h"

#include "analysis/diagnosis/causes.h"
#include "analysis/node/phrases.h"

// `:cache` and `cache` are one name, and so are `Shop.Cache` and `Elixir.Shop.Cache`.
static bool is_name(const char *word, struct bh_bytes name)
{
	BH_AUTO_FREE char *module = bh_format("Elixir.%s", word);
	return name.size &&
	       (bh_bytes_are(name, word + (*word == ':')) || bh_bytes_are(name, module));
}

static bool is_pid(const char *word, struct bh_node *node, bh_term pid)
{
	BH_AUTO_FREE char *normal = bh_normal_pid(word);
	return normal && !strcmp(normal, bh_show_pid(node, pid).text);
}

static bool names_one(const char *word, struct bh_node *node, const struct bh_process_row *row)
{
	return is_name(word, bh_atom_text(node, row->vitals.name)) ||
	       (row->label && is_name(word, bh_bytes_of(row->label))) ||
	       (!bh_is_crowd(row->vitals.pid) && is_pid(word, node, row->vitals.pid));
}

// Like processes go by their module, and by what their author calls them.
static bool names_group(const char *word, struct bh_node *node, const struct bh_process_row *row)
{
	return is_name(word, bh_atom_text(node, row->application)) ||
	       (row->origin && is_name(word, bh_atom_text(node, row->origin->module))) ||
	       (row->topic && !strcmp(word, row->topic));
}

static const struct bh_process_row *find_row(struct bh_reading *reading, bh_term pid)
{
	return reading && pid ? bh_reading_process(reading, pid) : NULL;
}

static bool names_a_member(const char *word, struct bh_reading *reading, uint64_t group_key)
{
	BH_EACH(row, reading->processes.rows) {
		if (row->group_key == group_key && names_one(word, reading->node, row))
			return true;
	}
	return false;
}

static bool names_owner(const char *word, struct bh_reading *reading, const char *table_name)
{
	BH_EACH(table, reading->tables) {
		const struct bh_process_row *owner = find_row(reading, table->ets.owner);
		if (owner &&
		    bh_bytes_are(bh_atom_text(reading->node, table->ets.name), table_name) &&
		    is_name(word, bh_atom_text(reading->node, owner->application)))
			return true;
	}
	return false;
}

// To ask for one process is to ask for a finding about all of its group. To ignore one process
// does not hide the others.
static bool is_about(const char *word, const struct bh_finding *finding, struct bh_reading *reading,
		     bool is_wanted)
{
	if (!strcmp(word, finding->kind->name) || (finding->cause && !strcmp(word, finding->cause)))
		return true;
	if (finding->table && (is_name(word, bh_bytes_of(finding->table)) ||
			       (reading && names_owner(word, reading, finding->table))))
		return true;
	const struct bh_process_row *row = find_row(reading, finding->pid);
	if (!row)
		return false;
	if (names_group(word, reading->node, row))
		return true;
	return finding->process_count > 1
		       ? is_wanted && names_a_member(word, reading, row->group_key)
		       : names_one(word, reading->node, row);
}

static bool is_about_any(const bh_choices *words, const struct bh_finding *finding,
			 struct bh_reading *reading, bool is_wanted)
{
	BH_EACH(word, *words) {
		if (is_about(*word, finding, reading, is_wanted))
			return true;
	}
	return false;
}

static bool is_in_node(const char *word, struct bh_reading *reading)
{
	BH_EACH(row, reading->processes.rows) {
		if (names_one(word, reading->node, row) || names_group(word, reading->node, row))
			return true;
	}
	BH_EACH(table, reading->tables) {
		if (is_name(word, bh_atom_text(reading->node, table->ets.name)))
			return true;
	}
	return false;
}

bool bh_names_something(const char *word, const bh_findings *findings, struct bh_reading *reading)
{
	bool is_known = reading && is_in_node(word, reading);
	for (size_t i = 0; bh_finding_kinds[i]; i++)
		is_known |= !strcmp(word, bh_finding_kinds[i]->name);
	for (size_t i = 0; bh_causes[i]; i++)
		is_known |= !strcmp(word, bh_causes[i]->name);
	BH_EACH(finding, *findings)
		is_known |= is_about(word, finding, reading, true);
	return is_known;
}

uint64_t bh_select(bh_findings *findings, const struct bh_finding_selection *selection,
		   struct bh_reading *reading)
{
	size_t kept = 0;
	BH_EACH(finding, *findings) {
		bool is_small = finding->bytes < selection->threshold_bytes &&
				!finding->kind->leads && !finding->is_near_limit;
		if (is_small || is_about_any(&selection->ignored, finding, reading, false) ||
		    (selection->only.count &&
		     !is_about_any(&selection->only, finding, reading, true)))
			bh_finding_deinit(finding);
		else
			findings->at[kept++] = *finding;
	}
	uint64_t dropped = findings->count - kept;
	findings->count = kept;
	return dropped;
}
