#include "beam/scope.h"

#include <xxhash.h>

#define DEEPEST_TREE 160
#define MOST_STEPS ((uint64_t)1 << 26)
#define STEPS_OF_A_TREE 64 // a step is one look at a binding or a point

void bh_scopes_init(struct bh_scopes *scopes, struct bh_origins *origins)
{
	*scopes = (struct bh_scopes){.origins = origins};
	BH_PUSH(scopes->bindings, (struct bh_binding){0});
}

void bh_scopes_deinit(struct bh_scopes *scopes)
{
	free(scopes->bindings.at);
	free(scopes->points.at);
}

static bool spend(struct bh_scopes *scopes, uint64_t steps)
{
	scopes->step_count += steps;
	scopes->has_failed |= scopes->step_count > MOST_STEPS;
	return !scopes->has_failed;
}

bool bh_scopes_descend(struct bh_scopes *scopes)
{
	scopes->has_failed |= scopes->depth == DEEPEST_TREE;
	scopes->depth += spend(scopes, STEPS_OF_A_TREE);
	return !scopes->has_failed;
}

bh_origin bh_scopes_ascend(struct bh_scopes *scopes, bh_origin result)
{
	scopes->depth--;
	return result;
}

void bh_bind(struct bh_scopes *scopes, uint64_t key, struct bh_bytes name, bh_origin origin)
{
	if (!spend(scopes, STEPS_OF_A_TREE))
		return;
	BH_PUSH(scopes->bindings,
		(struct bh_binding){
			.key = key, .name = name, .origin = origin, .previous = scopes->scope});
	scopes->scope = (uint32_t)scopes->bindings.count - 1;
}

const struct bh_binding *bh_look_up(struct bh_scopes *scopes, uint64_t key, uint32_t outer)
{
	const struct bh_binding *all = scopes->bindings.at;
	for (uint32_t at = scopes->scope; at > outer && spend(scopes, 1); at = all[at].previous) {
		if (all[at].key == key)
			return &all[at];
	}
	return NULL;
}

bh_origin bh_open_scope(struct bh_scopes *scopes, bh_origin origin)
{
	const struct bh_binding *all = scopes->bindings.at;
	for (uint32_t at = scopes->scope; origin && at && spend(scopes, 1); at = all[at].previous)
		scopes->origins->all.at[origin].is_ambiguous |=
			!all[at].key && all[at].origin == origin;
	bh_bind(scopes, 0, (struct bh_bytes){0}, origin);
	return origin;
}

bh_origin bh_made(struct bh_scopes *scopes, bh_origin origin)
{
	struct bh_origin_entry *entry = &scopes->origins->all.at[origin];
	entry->is_ambiguous |= entry->is_vague && entry->clause == scopes->clause;
	entry->clause = scopes->clause;
	return origin;
}

bh_origin bh_made_part(struct bh_scopes *scopes, bh_origin part)
{
	return scopes->origins->all.at[part].kind == BH_OF_SET ? bh_made(scopes, part) : part;
}

bh_origin bh_made_choice(struct bh_scopes *scopes, const bh_ids *branches)
{
	bh_origin choice = BH_NO_VALUE;
	bool is_new = false;
	BH_EACH(branch, *branches) {
		is_new |= choice != BH_NO_VALUE && *branch != BH_NO_VALUE && *branch != choice;
		choice = bh_origin_either(scopes->origins, choice, *branch);
	}
	return is_new ? bh_made(scopes, choice) : choice;
}

bh_origin bh_reach(struct bh_scopes *scopes, uint32_t line, bh_origin place)
{
	BH_PUSH(scopes->points,
		(struct bh_point){.line = line, .place = place, .scope = scopes->scope});
	return bh_made(scopes, place);
}

bh_origin bh_reach_call(struct bh_scopes *scopes, uint32_t line, struct bh_callee callee,
			const bh_origin arguments[BH_SEEN_ARGUMENTS])
{
	struct bh_origins *origins = scopes->origins;
	bh_origin place =
		bh_reach(scopes, line, bh_origin_call(origins, line, callee.name, callee.arity));
	bh_origin result = bh_origin_result(origins, line, callee, arguments);
	return result == place || origins->all.at[result].kind == BH_OF_CALL
		       ? result
		       : bh_made(scopes, result);
}

bh_origin bh_reach_unnamed(struct bh_scopes *scopes, uint32_t line, const char *name)
{
	return bh_reach(scopes, line, bh_origin_call(scopes->origins, line, bh_bytes_of(name), 0));
}

static bool is_same(struct bh_bytes one, struct bh_bytes other)
{
	return one.size == other.size && (!one.size || !memcmp(one.at, other.at, one.size));
}

static bool is_shadowed(struct bh_scopes *scopes, uint32_t scope, uint32_t binding)
{
	const struct bh_binding *all = scopes->bindings.at;
	for (uint32_t at = scope; at > binding && spend(scopes, 1); at = all[at].previous) {
		if (all[at].is_from_macro == all[binding].is_from_macro &&
		    is_same(all[at].name, all[binding].name))
			return true;
	}
	return false;
}

static int merit_of(const struct bh_binding *variable)
{
	return !variable->name.size        ? 0
	       : *variable->name.at == '_' ? 1
	       : variable->is_from_macro   ? 2
					   : 3;
}

// Of several names for one value, the last of those that say most.
static struct bh_bytes variable_in(struct bh_scopes *scopes, uint32_t scope, bh_origin origin)
{
	const struct bh_binding *all = scopes->bindings.at;
	uint32_t best = 0;
	for (uint32_t at = scope; at && spend(scopes, 1); at = all[at].previous) {
		if (all[at].origin == origin && merit_of(&all[at]) > merit_of(&all[best]) &&
		    !is_shadowed(scopes, scope, at))
			best = at;
	}
	return all[best].name;
}

// How well a point fits where a process stands.
enum fit {
	ANYWHERE,  // as for code that was inlined from another function
	SAME_LINE, // as for a call that the compiler added
	SAME_PLACE
};

static enum fit fit_of(const struct bh_point *point, uint32_t line, bh_origin place)
{
	return point->place == place ? SAME_PLACE : point->line == line ? SAME_LINE : ANYWHERE;
}

// All the points that fit best have to agree. A `receive` has no line, so it fits any of its kind.
struct bh_bytes bh_variable_at(struct bh_scopes *scopes, uint32_t line, bh_origin place,
			       bh_origin origin)
{
	const struct bh_origin_entry *entry = &scopes->origins->all.at[origin];
	const struct bh_bytes none = {0};
	if (origin < BH_RECEIVED || entry->is_ambiguous || !place ||
	    !spend(scopes, 2 * scopes->points.count))
		return none;
	enum fit best = scopes->origins->all.at[place].kind == BH_OF_CALL ? ANYWHERE : SAME_PLACE;
	BH_EACH(point, scopes->points)
		best = bh_max(best, fit_of(point, line, place));
	// One expression computed it, so a point where it has no name is not the one.
	bool may_pass_over = entry->is_computed && (place == BH_RECEIVED || best == ANYWHERE);
	struct bh_bytes found = none;
	BH_EACH(point, scopes->points) {
		if (fit_of(point, line, place) != best)
			continue;
		struct bh_bytes name = variable_in(scopes, point->scope, origin);
		if (!name.size && may_pass_over)
			continue;
		if (!name.size || (found.size && !is_same(found, name)))
			return none;
		found = name;
	}
	return scopes->has_failed ? none : found;
}

uint64_t bh_name_key(struct bh_bytes name, uint64_t number)
{
	return bh_mix(XXH3_64bits(name.at, name.size), number);
}
