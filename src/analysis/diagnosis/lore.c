#include "analysis/diagnosis/lore.h"

#include "analysis/diagnosis/verdict.h"
#include "analysis/libraries/advice.h"

static bool is_owner(struct bh_node *node, const struct bh_process_row *row, const char *names)
{
	return row &&
	       (bh_is_among(bh_atom_text(node, row->vitals.name), names) ||
		(row->origin && bh_is_among(bh_atom_text(node, row->origin->module), names)) ||
		(row->duty && bh_is_among(bh_bytes_of(row->duty->one), names)));
}

static bool has_frame(struct bh_node *node, const struct bh_process_row *row, const char *modules)
{
	for (size_t i = 0; row && row->detail && i < row->detail->stack.count; i++) {
		const struct bh_site *site = row->detail->stack.at[i].site;
		if (site && bh_is_among(bh_atom_text(node, site->module), modules))
			return true;
	}
	return false;
}

static bool has_text(const struct bh_case *found, const char *text)
{
	const char *texts[3 + BH_MAIN_SHAPES] = {found->finding.path, found->what};
	for (size_t i = 0; found->clues && i <= BH_MAIN_SHAPES; i++)
		texts[2 + i] = i ? found->clues->shapes[i - 1].name : found->clues->captured_shape;
	for (size_t i = 0; i < BH_COUNT(texts); i++) {
		if (texts[i] && strstr(texts[i], text))
			return true;
	}
	return false;
}

static bool matches(const struct bh_case *found, const struct bh_process_row *row,
		    const struct bh_cause *cause, const struct bh_advice *advice)
{
	struct bh_node *node = found->verdict->node;
	return (!advice->owners || is_owner(node, row, advice->owners)) &&
	       (!advice->frames || (!found->table && has_frame(node, row, advice->frames))) &&
	       (!advice->text || has_text(found, advice->text)) &&
	       (!advice->kinds ||
		bh_is_among(bh_bytes_of(found->evidence.kind->name), advice->kinds)) &&
	       (!advice->causes ||
		bh_is_among(bh_bytes_of(cause ? cause->name : "none"), advice->causes));
}

// What a request or a connection holds is mostly put there by the user's code.
static const struct bh_library *find_owner(const struct bh_case *found,
					   const struct bh_process_row *row)
{
	const struct bh_library *library =
		row && row->origin ? bh_library_of(found->verdict->node, row->origin->module)
				   : NULL;
	return library && !library->is_runtime && !row->own_frame &&
			       !(row->duty && row->duty->has_sorts)
		       ? library
		       : NULL;
}

static const struct bh_process_row *row_of(const struct bh_case *found)
{
	return bh_reading_process(&found->verdict->reading, found->finding.pid);
}

static const struct bh_advice *find_advice(const struct bh_case *found,
					   const struct bh_cause *cause)
{
	for (const struct bh_advice *advice = bh_library_advice; advice->fix; advice++) {
		if (matches(found, row_of(found), cause, advice))
			return advice;
	}
	return NULL;
}

bool bh_library_bounds(const struct bh_case *found, const struct bh_cause *cause)
{
	const struct bh_advice *advice = find_advice(found, cause);
	return advice && advice->is_bounded && !found->evidence.is_near_limit;
}

void bh_apply_lore(struct bh_case *found, const struct bh_cause *cause)
{
	struct bh_finding *finding = &found->finding;
	const struct bh_advice *advice = find_advice(found, cause);
	if (advice) {
		if (advice->what)
			bh_cite(finding, "%s", advice->what);
		if (cause)
			bh_advise_text(finding, advice->fix);
		else
			bh_suggest(finding, advice->fix);
		return;
	}
	const struct bh_library *library = find_owner(found, row_of(found));
	if (library && cause && cause->changes_data)
		bh_advise(finding,
			  "This belongs to %s, so do not change it yourself. Look at how your code "
			  "uses "
			  "%s, for an option that bounds it, and for a newer version.",
			  library->name, library->name);
}
