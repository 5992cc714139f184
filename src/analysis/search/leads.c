#include "analysis/search/leads.h"

#include "base/utf8.h"
#include "graph/marks.h"

#define STATES_IN_A_BYTE 4
#define LONGEST_SHORT_LIST 64

enum state {
	UNSEEN,
	SEEN = 1,
	LEAD = 3
};

// A list takes one level, whatever its length.
struct bh_lead_level {
	bh_term unmarked; // the term; or of a list, the first cell that may not be a lead yet
	bh_term cell;     // of a list, the present one
	const bh_term *next;
	uint64_t left;
	bool is_lead;
};

void bh_leads_init(struct bh_leads *leads, const struct bh_needle *needle,
		   const struct bh_searched_literals *searched)
{
	uint32_t first = 0;
	*leads = (struct bh_leads){
		.needle = needle, .searched = searched, .bodies = {.text = needle->text}};
	if (needle->text.at && bh_decode_utf8(needle->text, &first))
		leads->first_character = bh_make_small(first);
}

void bh_leads_deinit(struct bh_leads *leads)
{
	bh_bodies_deinit(&leads->bodies);
	free(leads->literal_leads.at);
	free(leads->states.at);
	free(leads->levels.at);
	bh_map_deinit(&leads->literals);
	bh_map_deinit(&leads->atoms);
	bh_map_deinit(&leads->long_lists);
}

bool bh_is_searched_literal(const struct bh_leads *leads, bh_term term)
{
	const bh_spans *spans = &leads->searched->spans;
	if (!bh_is_pointer(term) || !bh_is_literal(leads->process->node, term))
		return false;
	size_t count = BH_COUNT_UP_TO(*spans, bh_address_of(term));
	return count && bh_span_holds(spans->at[count - 1], bh_address_of(term), BH_WORD);
}

static bool is_wanted_immediate(struct bh_leads *leads, bh_term term)
{
	const struct bh_pattern *pattern = &leads->needle->pattern;
	if (!leads->needle->has_pattern)
		return false;
	if (bh_is_small(term))
		return term == pattern->small;
	if (!bh_is_atom(term))
		return (pattern->kind == BH_IDENTITY_PATTERN || pattern->kind == BH_LIST_PATTERN) &&
		       bh_matches_pattern(leads->process, pattern, term);
	if (pattern->kind != BH_ATOM_PATTERN)
		return false;
	uint64_t *known = bh_map_at(&leads->atoms, term);
	if (!*known)
		*known = bh_matches_pattern(leads->process, pattern, term) ? LEAD : SEEN;
	return *known == LEAD;
}

static enum state state_of(struct bh_leads *leads, bh_term term)
{
	struct bh_place place;
	if (!bh_is_pointer(term))
		return is_wanted_immediate(leads, term) ? LEAD : SEEN;
	if (bh_locate(leads->process, term, &place))
		return leads->states.at[place.index / STATES_IN_A_BYTE] >>
			       2 * (place.index % STATES_IN_A_BYTE) &
		       LEAD;
	if (bh_is_searched_literal(leads, term))
		return bh_map_get(&leads->searched->leads, bh_address_of(term)) ? LEAD : SEEN;
	return (enum state)bh_map_get(&leads->literals, term);
}

static void set_state(struct bh_leads *leads, bh_term term, enum state state)
{
	struct bh_place place;
	bool is_literal = bh_is_literal(leads->process->node, term);
	if (bh_locate(leads->process, term, &place)) {
		leads->states.at[place.index / STATES_IN_A_BYTE] |=
			(uint8_t)(state << 2 * (place.index % STATES_IN_A_BYTE));
		if (is_literal && state == LEAD)
			BH_PUSH(leads->literal_leads, bh_address_of(term));
	} else if (is_literal) {
		*bh_map_at(&leads->literals, term) = state;
	}
}

static bool begins_with_text(struct bh_leads *leads, const struct bh_object *cell)
{
	bh_term rest = cell->term;
	return leads->first_character && cell->children[0] == leads->first_character &&
	       bh_list_begins(leads->process, &rest, leads->needle->text);
}

static bool is_wanted(struct bh_leads *leads, const struct bh_object *object)
{
	const struct bh_needle *needle = leads->needle;
	if (!needle->text.at)
		return !needle->pattern.small && bh_is_needle(leads->process, needle, object);
	if (object->kind == BH_CONS)
		return begins_with_text(leads, object);
	return bh_is_binary(object->kind) &&
	       bh_body_has_text(&leads->bodies, leads->process, object);
}

static void mark_lead(struct bh_leads *leads, struct bh_lead_level *level)
{
	if (level->is_lead && level->unmarked == level->cell && !bh_is_cons(level->cell))
		return;
	level->is_lead = true;
	for (; level->unmarked != level->cell;
	     level->unmarked = bh_open(leads->process, level->unmarked).children[1])
		set_state(leads, level->unmarked, LEAD);
	set_state(leads, level->cell, LEAD);
}

// Terms that overlap, in a damaged heap, could take quadratic time if their words were not counted.
static void enter(struct bh_leads *leads, bh_term term, bool is_tail)
{
	struct bh_object object = bh_open(leads->process, term);
	uint64_t words = bh_is_literal(leads->process->node, term) ? 0 : object.size_words;
	set_state(leads, term, SEEN);
	if (!object.kind || words > leads->words_left) {
		leads->fault_count++;
		return;
	}
	leads->words_left -= words;
	if (!is_tail)
		BH_PUSH(leads->levels, (struct bh_lead_level){.unmarked = term});
	struct bh_lead_level *level = &BH_LAST(leads->levels);
	level->cell = term;
	level->next = object.children;
	level->left = bh_is_binary(object.kind) ? 0 : object.child_count;
	if (is_wanted(leads, &object))
		mark_lead(leads, level);
}

static bool search_root(struct bh_leads *leads, bh_term root)
{
	if (state_of(leads, root) == UNSEEN)
		enter(leads, root, false);
	while (leads->levels.count) {
		struct bh_lead_level *level = &BH_LAST(leads->levels);
		if (!level->left) {
			if (--leads->levels.count && level->is_lead)
				mark_lead(leads, level - 1);
			continue;
		}
		bh_term child = *level->next++;
		level->left--;
		enum state state = state_of(leads, child);
		if (state == LEAD)
			mark_lead(leads, level);
		else if (state == UNSEEN)
			enter(leads, child,
			      !level->left && bh_is_cons(level->cell) && bh_is_cons(child));
	}
	return state_of(leads, root) == LEAD;
}

struct roots {
	struct bh_leads *leads;
	bool has_any;
};

static void add_root(void *context, bh_term root)
{
	struct roots *roots = context;
	roots->has_any |= search_root(roots->leads, root);
}

bool bh_find_leads(struct bh_leads *leads, struct bh_process *process)
{
	size_t size = process->area_words / STATES_IN_A_BYTE + 1;
	leads->process = process;
	bh_map_deinit(&leads->long_lists);
	leads->long_lists = (struct bh_map){0};
	leads->words_left = process->area_words;
	BH_RESERVE(leads->states, size);
	memset(leads->states.at, 0, size);
	if (leads->needle->text.at)
		bh_bodies_read(&leads->bodies, process);
	struct roots roots = {.leads = leads};
	bh_each_root(process, add_root, &roots);
	BH_EACH(row, process->rows)
		add_root(&roots, row->term);
	BH_EACH(message, process->messages)
		add_root(&roots, message->term);
	return roots.has_any;
}

bool bh_is_lead(struct bh_leads *leads, bh_term term)
{
	return state_of(leads, term) == LEAD;
}

// A long list may be met by many ways, and is looked through once.
static bool list_has_text(struct bh_leads *leads, struct bh_object cell)
{
	bh_term list = cell.term;
	uint64_t known = bh_map_get(&leads->long_lists, list);
	if (known)
		return known == LEAD;
	struct bh_ring_check ring = {0};
	bool is_found = false;
	while (!is_found && cell.kind == BH_CONS && bh_is_lead(leads, cell.term) &&
	       !bh_closes_ring(&ring, cell.term)) {
		is_found = begins_with_text(leads, &cell);
		cell = bh_open(leads->process, cell.children[1]);
	}
	if (ring.steps > LONGEST_SHORT_LIST)
		*bh_map_at(&leads->long_lists, list) = is_found ? LEAD : SEEN;
	return is_found;
}

bool bh_is_match(struct bh_leads *leads, bh_term lead)
{
	struct bh_object object = bh_open(leads->process, lead);
	if (!bh_is_pointer(lead) || bh_is_binary(object.kind))
		return true;
	return leads->needle->text.at ? list_has_text(leads, object)
				      : bh_is_needle(leads->process, leads->needle, &object);
}
