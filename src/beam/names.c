#include "beam/names.h"

#include "beam/elixir.h"
#include "beam/flow.h"
#include "beam/wording.h"
#include "term/etf.h"

#define MOST_RECORD_BYTES (16 * BH_MIB) // of their trees
#define MOST_FUNS 1000

// {function, _, Name, Arity, _} in Erlang, and {{Name, Arity}, _, _, _} in Elixir
static void note_function(struct bh_beam *beam, struct bh_bytes form)
{
	const char *start = form.at;
	struct bh_etf_token name;
	struct bh_etf_token arity;
	if (bh_take_tuple(&form, 4) &&
	    (beam->forms.language == BH_ELIXIR
		     ? bh_take_tuple(&form, 2)
		     : bh_take_atom(&form, "function") && bh_etf_skip(&form, 1)) &&
	    bh_etf_next(&form, &name) && bh_etf_is_atom(name.tag) && bh_etf_next(&form, &arity) &&
	    arity.tag == BH_ETF_BYTE)
		*bh_map_at(&beam->definitions.functions, bh_name_key(name.text, arity.length)) =
			1 + (uint64_t)(start - beam->forms.terms.at);
}

// {attribute, _, record, {Name, Fields}}
static void note_record(struct bh_beam *beam, struct bh_bytes form)
{
	if (!bh_take_tuple(&form, 4) || !bh_take_atom(&form, "attribute") ||
	    !bh_etf_skip(&form, 1) || !bh_take_atom(&form, "record") ||
	    beam->arena.total_bytes > MOST_RECORD_BYTES)
		return;
	const struct bh_tree *record = bh_tree_parse(&beam->arena, form);
	if (record)
		*bh_map_at(&beam->definitions.records,
			   bh_name_key(bh_tree_text(bh_tree_at(record, 0)), 0)) =
			(uintptr_t)bh_tree_at(record, 1);
}

void bh_beam_init(struct bh_beam *beam, struct bh_bytes file)
{
	*beam = (struct bh_beam){0};
	bh_bytecode_init(&beam->code, file);
	bh_forms_init(&beam->forms, file);
	struct bh_bytes input = beam->forms.terms;
	for (uint64_t i = 0; i < beam->forms.count; i++) {
		note_function(beam, input);
		note_record(beam, input);
		if (!bh_etf_skip(&input, 1))
			break;
	}
}

void bh_beam_deinit(struct bh_beam *beam)
{
	bh_bytecode_deinit(&beam->code);
	bh_forms_deinit(&beam->forms);
	bh_map_deinit(&beam->definitions.records);
	bh_map_deinit(&beam->definitions.functions);
	bh_arena_deinit(&beam->arena);
}

char *bh_function_key(struct bh_bytes name, unsigned arity)
{
	return bh_format("%.*s/%u", (int)name.size, name.at, arity);
}

char *bh_frame_key(bool is_in_receive, unsigned line, uint64_t slot_count)
{
	return bh_format("%s %u %u", is_in_receive ? "receive" : "call", line,
			 (unsigned)slot_count);
}

struct naming {
	struct bh_origins origins;
	struct bh_stops stops;
	struct bh_scopes scopes;
	struct bh_arena arena;
	struct bh_map vetted; // each slot's entry, to the origin that it was made for
	json_t *functions;
};

static void walk_source(struct naming *naming, const struct bh_beam *beam,
			const struct bh_function *function)
{
	struct bh_bytes terms = beam->forms.terms;
	uint64_t start = bh_map_get(&beam->definitions.functions,
				    bh_name_key(function->name, function->arity));
	const struct bh_tree *tree =
		start ? bh_tree_parse(&naming->arena, (struct bh_bytes){terms.at + start - 1,
									terms.size - start + 1})
		      : NULL;
	if (tree && beam->forms.language == BH_ELIXIR)
		bh_walk_elixir(&naming->scopes, tree);
	else if (tree)
		bh_walk_erlang(&naming->scopes, &beam->definitions, tree);
	naming->scopes.has_failed |= naming->origins.is_full;
	bh_origins_spread_ambiguity(&naming->origins);
}

static json_t *text_or_null(struct bh_bytes text)
{
	json_t *string = text.size && !memchr(text.at, 0, text.size)
				 ? json_stringn(text.at, text.size)
				 : NULL;
	return string ? string : json_null();
}

static json_t *describe_slot(struct naming *naming, const struct bh_stop *stop, bh_origin origin)
{
	BH_AUTO_TEXT bh_text words = {0};
	bh_put_origin(&words, &naming->origins, origin, stop->function);
	return json_pack(
		"[o, o]",
		text_or_null(bh_variable_at(&naming->scopes, stop->line, stop->place, origin)),
		text_or_null((struct bh_bytes){words.at, words.count}));
}

// The slots of all the stops that cannot be told from this one. NULL if `may_add` is false and
// there are none yet, or if the function's name is not text.
static json_t *find_slots(struct naming *naming, const struct bh_stop *stop, bool may_add)
{
	BH_AUTO_FREE char *name = bh_function_key(stop->function->name, stop->function->arity);
	BH_AUTO_FREE char *key =
		stop->kind == BH_AT_CAPTURE
			? bh_format(BH_CAPTURES_KEY)
			: bh_frame_key(stop->kind == BH_IN_RECEIVE, stop->line, stop->count);
	if (may_add && !json_object_get(naming->functions, name))
		json_object_set_new(naming->functions, name, json_object());
	json_t *places = json_object_get(naming->functions, name);
	if (may_add && !json_object_get(places, key))
		json_object_set_new(places, key, json_array());
	json_t *slots = json_object_get(places, key);
	while (slots && json_array_size(slots) < stop->count &&
	       !json_array_append_new(slots, json_null()))
		;
	return slots;
}

// A slot that is empty or constant at one stop holds nothing there that could be misnamed.
static void add_stop(struct naming *naming, const struct bh_stop *stop)
{
	bool is_last = stop->kind == BH_IN_LAST_CALL;
	json_t *slots = find_slots(naming, stop, !is_last);
	for (uint32_t i = 0; slots && i < stop->count; i++) {
		bh_origin origin = naming->stops.slots.at[stop->first + i];
		json_t *known = json_array_get(slots, i);
		if (origin == BH_NO_VALUE || bh_is_constant(&naming->origins, origin) ||
		    (is_last && bh_map_get(&naming->vetted, (uintptr_t)known) == origin))
			continue;
		json_auto_t *own = describe_slot(naming, stop, origin);
		if (!json_is_array(known)) {
			json_array_set(slots, i, own);
			*bh_map_at(&naming->vetted, (uintptr_t)own) = origin;
			continue;
		}
		for (size_t part = 0; part < json_array_size(known); part++) {
			if (!json_equal(json_array_get(known, part), json_array_get(own, part)))
				json_array_set_new(known, part, json_null());
		}
	}
}

void bh_name_slots(struct bh_beam *beam, const struct bh_function *function, json_t *functions)
{
	struct naming naming = {.functions = json_object()};
	bh_origins_init(&naming.origins);
	bh_stops_init(&naming.stops, &beam->code, function, &naming.origins);
	bh_scopes_init(&naming.scopes, &naming.origins);
	if (naming.stops.all.count)
		walk_source(&naming, beam, function);
	for (int is_last = 0; is_last < 2; is_last++) {
		BH_EACH(stop, naming.stops.all) {
			// A fun that is made in several functions is not this one's to name.
			if ((stop->kind == BH_IN_LAST_CALL) == is_last &&
			    bh_is_part_of(stop->function, function))
				add_stop(&naming, stop);
		}
	}
	json_object_update_new(functions, naming.functions);
	bh_map_deinit(&naming.vetted);
	bh_scopes_deinit(&naming.scopes);
	bh_stops_deinit(&naming.stops);
	bh_origins_deinit(&naming.origins);
	bh_arena_deinit(&naming.arena);
}

void bh_name_captures(struct bh_beam *beam, json_t *functions)
{
	BH_VEC(const struct bh_function *) funs = {0};
	BH_EACH(function, beam->code.functions) {
		if (function->captured_count && funs.count < MOST_FUNS)
			BH_PUSH(funs, function);
	}
	json_auto_t *all = json_object();
	BH_EACH(function, beam->code.functions) {
		size_t i = bh_is_lifted(function) ? funs.count : 0;
		while (i < funs.count && !bh_is_part_of(funs.at[i], function))
			i++;
		if (i < funs.count)
			bh_name_slots(beam, function, all);
	}
	free(funs.at);
	const char *key = NULL;
	json_t *places = NULL;
	json_object_foreach(all, key, places) {
		json_t *captures = json_object_get(places, BH_CAPTURES_KEY);
		if (captures)
			json_object_set_new(functions, key,
					    json_pack("{s:O}", BH_CAPTURES_KEY, captures));
	}
}
