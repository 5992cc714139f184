// A node is {Kind, Annotation, Parts...}.
#include "beam/erlang.h"

#define AT bh_tree_at
#define IS bh_tree_is_tagged
#define WIDEST_RECORD 256

struct walker {
	struct bh_scopes *scopes;
	struct bh_origins *origins;
	const struct bh_definitions *definitions;
};

// An annotation is a line, {Line, Column}, or a list with one of those as its `location`.
static uint32_t line_of(const struct bh_tree *node)
{
	const struct bh_tree *place = AT(node, 1);
	if (place->kind == BH_TREE_LIST && bh_tree_find(place, "location"))
		place = bh_tree_find(place, "location");
	if (place->kind == BH_TREE_TUPLE)
		place = AT(place, 0);
	return place->kind == BH_TREE_INTEGER ? (uint32_t)place->number : 0;
}

static struct bh_bytes name_of(const struct bh_tree *node)
{
	return bh_tree_text(AT(node, 2));
}

static const struct bh_tree *fields_of(const struct walker *walker, const struct bh_tree *name)
{
	const struct bh_tree *fields =
		bh_map_pointer(&walker->definitions->records, bh_name_key(bh_tree_text(name), 0));
	return fields && name->kind == BH_TREE_ATOM && bh_tree_size(fields) < WIDEST_RECORD ? fields
											    : NULL;
}

static const struct bh_tree *untyped(const struct bh_tree *field)
{
	return IS(field, "typed_record_field") ? AT(field, 1) : field;
}

// Its index in the tuple, or 0.
static uint32_t field_index(const struct bh_tree *fields, const struct bh_tree *atom)
{
	struct bh_bytes name = name_of(atom);
	for (uint32_t i = 0; fields && IS(atom, "atom") && i < bh_tree_size(fields); i++) {
		struct bh_bytes own = name_of(AT(untyped(AT(fields, i)), 2));
		if (own.size == name.size && !memcmp(own.at, name.at, name.size))
			return i + 1;
	}
	return 0;
}

static bh_origin element_of(struct walker *walker, bh_origin tuple, uint32_t index)
{
	return bh_made_part(walker->scopes, bh_origin_element(walker->origins, tuple, index));
}

// bh_scopes_descend limits the recursion below.
// NOLINTBEGIN(misc-no-recursion)

static bh_origin evaluate(struct walker *walker, const struct bh_tree *node);

// A variable that was bound after `outer` is compared, and any other is bound anew.
static void match(struct walker *walker, const struct bh_tree *node, bh_origin origin,
		  uint32_t outer)
{
	struct bh_scopes *scopes = walker->scopes;
	struct bh_origins *origins = walker->origins;
	if (!bh_scopes_descend(scopes))
		return;
	for (; IS(node, "cons"); node = AT(node, 3)) {
		match(walker, AT(node, 2), bh_made_part(scopes, bh_origin_head(origins, origin)),
		      outer);
		origin = bh_made_part(scopes, bh_origin_tail(origins, origin));
	}
	if (IS(node, "var")) {
		uint64_t key = bh_name_key(name_of(node), 0);
		if (!bh_tree_is(AT(node, 2), "_") && !bh_look_up(scopes, key, outer))
			bh_bind(scopes, key, name_of(node), origin);
	} else if (IS(node, "match")) {
		match(walker, AT(node, 2), origin, outer);
		match(walker, AT(node, 3), origin, outer);
	} else if (IS(node, "tuple")) {
		for (uint32_t i = 0; i < bh_tree_size(AT(node, 2)); i++)
			match(walker, AT(AT(node, 2), i), element_of(walker, origin, i), outer);
	} else if (IS(node, "record")) {
		const struct bh_tree *fields = fields_of(walker, AT(node, 2));
		BH_EACH_CHILD(field, AT(node, 3))
		{
			uint32_t index = field_index(fields, AT(field, 2));
			match(walker, AT(field, 3),
			      index ? element_of(walker, origin, index) : BH_UNTRACED, outer);
		}
	} else if (IS(node, "map")) {
		BH_EACH_CHILD(pair, AT(node, 2))
		{
			bh_origin value =
				bh_origin_key(origins, origin, evaluate(walker, AT(pair, 2)));
			match(walker, AT(pair, 3), bh_made_part(scopes, value), outer);
		}
	} else if (IS(node, "bin")) {
		BH_EACH_CHILD(segment, AT(node, 2))
		match(walker, AT(segment, 2), BH_UNTRACED, outer);
	} else if (IS(node, "op")) { // "prefix" ++ Rest
		match(walker, AT(node, 4), BH_UNTRACED, outer);
	}
	bh_scopes_ascend(scopes, origin);
}

static bh_origin evaluate_body(struct walker *walker, const struct bh_tree *body)
{
	bh_origin last = BH_UNTRACED;
	BH_EACH_CHILD(node, body)
	last = evaluate(walker, node);
	return last;
}

// The ways through an expression that branches.
struct branches {
	uint32_t outer; // the scope before them
	bh_ids results;
	bh_ids scopes; // at their ends
};

static void end_branch(struct walker *walker, struct branches *branches, bh_origin result)
{
	BH_PUSH(branches->results, result);
	BH_PUSH(branches->scopes, walker->scopes->scope);
	walker->scopes->scope = branches->outer;
}

// {clause, _, Patterns, Guards, Body}
static void add_clauses(struct walker *walker, struct branches *branches,
			const struct bh_tree *clauses, bh_origin subject)
{
	uint32_t start = walker->scopes->scope;
	BH_EACH_CHILD(clause, clauses)
	{
		walker->scopes->scope = start;
		match(walker, AT(AT(clause, 2), 0), subject, 0);
		end_branch(walker, branches, evaluate_body(walker, AT(clause, 4)));
	}
}

// A variable that every branch binds stays in scope.
static bh_origin join(struct walker *walker, struct branches *branches)
{
	struct bh_scopes *scopes = walker->scopes;
	uint32_t joined = branches->outer;
	bh_ids values = {0};
	uint32_t at = branches->scopes.count ? *branches->scopes.at : 0;
	while (at > branches->outer && !scopes->has_failed) {
		struct bh_binding variable = scopes->bindings.at[at];
		values.count = 0;
		BH_EACH(end, branches->scopes) {
			scopes->scope = *end;
			const struct bh_binding *own =
				bh_look_up(scopes, variable.key, branches->outer);
			if (!own)
				break;
			BH_PUSH(values, own->origin);
		}
		scopes->scope = joined;
		if (values.count == branches->scopes.count)
			bh_bind(scopes, variable.key, variable.name,
				bh_made_choice(scopes, &values));
		joined = scopes->scope;
		at = variable.previous;
	}
	scopes->scope = joined;
	bh_origin result = bh_made_choice(scopes, &branches->results);
	free(values.at);
	free(branches->results.at);
	free(branches->scopes.at);
	return result;
}

static bh_origin evaluate_case(struct walker *walker, const struct bh_tree *node)
{
	bool is_if = IS(node, "if");
	bh_origin subject = is_if ? BH_UNTRACED : evaluate(walker, AT(node, 2));
	struct branches branches = {.outer = walker->scopes->scope};
	add_clauses(walker, &branches, AT(node, is_if ? 2 : 3), subject);
	return join(walker, &branches);
}

// {'receive', _, Clauses}, perhaps with a time and a body
static bh_origin evaluate_receive(struct walker *walker, const struct bh_tree *node)
{
	evaluate(walker, AT(node, 3));
	struct branches branches = {.outer = walker->scopes->scope};
	add_clauses(walker, &branches, AT(node, 2), bh_reach(walker->scopes, 0, BH_RECEIVED));
	if (bh_tree_size(AT(node, 4)))
		end_branch(walker, &branches, evaluate_body(walker, AT(node, 4)));
	return join(walker, &branches);
}

// {'try', _, Body, Clauses, Handlers, After}
static bh_origin evaluate_try(struct walker *walker, const struct bh_tree *node)
{
	struct branches branches = {.outer = walker->scopes->scope};
	bh_origin result = evaluate_body(walker, AT(node, 2));
	if (bh_tree_size(AT(node, 3)))
		add_clauses(walker, &branches, AT(node, 3), result);
	else
		end_branch(walker, &branches, result);
	add_clauses(walker, &branches, AT(node, 4), BH_UNTRACED);
	branches.scopes.count = 0;
	result = join(walker, &branches);
	evaluate_body(walker, AT(node, 5));
	walker->scopes->scope = branches.outer;
	return result;
}

// {'maybe', _, Body}, perhaps with {'else', _, Clauses}
static bh_origin evaluate_maybe(struct walker *walker, const struct bh_tree *node)
{
	struct branches branches = {.outer = walker->scopes->scope};
	evaluate_body(walker, AT(node, 2));
	end_branch(walker, &branches, BH_UNTRACED);
	add_clauses(walker, &branches, AT(AT(node, 3), 2), BH_UNTRACED);
	branches.scopes.count = 0;
	return join(walker, &branches);
}

static void walk_clause(struct walker *walker, const struct bh_tree *clause, uint32_t line)
{
	uint32_t outer = walker->scopes->scope;
	for (uint32_t i = 0; i < bh_tree_size(AT(clause, 2)); i++)
		match(walker, AT(AT(clause, 2), i),
		      bh_open_scope(walker->scopes, bh_origin_argument(walker->origins, line, i)),
		      outer);
	evaluate_body(walker, AT(clause, 4));
	walker->scopes->scope = outer;
}

// {'fun', _, {clauses, Clauses}} or {named_fun, _, Name, Clauses}
static bh_origin evaluate_fun(struct walker *walker, const struct bh_tree *node)
{
	struct bh_scopes *scopes = walker->scopes;
	bool is_named = IS(node, "named_fun");
	uint32_t outer = scopes->scope;
	bh_origin fun =
		bh_reach(scopes, line_of(node), bh_origin_fun(walker->origins, line_of(node)));
	if (is_named)
		bh_bind(scopes, bh_name_key(name_of(node), 0), name_of(node), BH_UNTRACED);
	if (is_named || IS(AT(node, 2), "clauses")) {
		BH_EACH_CHILD(clause, is_named ? AT(node, 3) : AT(AT(node, 2), 1))
		walk_clause(walker, clause, line_of(node));
	}
	scopes->scope = outer;
	return fun;
}

static void walk_qualifier(struct walker *walker, const struct bh_tree *node, bool is_zipped)
{
	bool is_list = IS(node, "generate") || IS(node, "generate_strict");
	bool is_map = IS(node, "m_generate") || IS(node, "m_generate_strict");
	if (!is_list && !is_map && !IS(node, "b_generate") && !IS(node, "b_generate_strict")) {
		evaluate(walker, node);
		return;
	}
	bh_origin rest = bh_open_scope(
		walker->scopes, bh_origin_rest(walker->origins, evaluate(walker, AT(node, 3))));
	uint32_t outer = walker->scopes->scope;
	if (is_map)
		match(walker, AT(AT(node, 2), 2), BH_UNTRACED, outer);
	match(walker, is_map ? AT(AT(node, 2), 3) : AT(node, 2),
	      is_list && !is_zipped ? bh_origin_head(walker->origins, rest) : BH_UNTRACED, outer);
}

// {lc, _, Element, Qualifiers}. Some compilers give its call the line of the first generator.
static bh_origin evaluate_comprehension(struct walker *walker, const struct bh_tree *node)
{
	uint32_t outer = walker->scopes->scope;
	uint32_t line = line_of(node);
	if (!bh_has_call(walker->origins, line, BH_COMPREHENSION, 0))
		line = line_of(AT(AT(node, 3), 0));
	bh_origin result = bh_reach_unnamed(walker->scopes, line, BH_COMPREHENSION);
	BH_EACH_CHILD(qualifier, AT(node, 3))
	{
		if (!IS(qualifier, "zip")) {
			walk_qualifier(walker, qualifier, false);
			continue;
		}
		BH_EACH_CHILD(generator, AT(qualifier, 2))
		walk_qualifier(walker, generator, true);
	}
	evaluate(walker, AT(node, 2));
	walker->scopes->scope = outer;
	if (IS(node, "mc"))
		return bh_reach(walker->scopes, line,
				bh_origin_call(walker->origins, line, bh_bytes_of("from_list"), 1));
	return result;
}

// {call, _, Function, Arguments}
static bh_origin evaluate_call(struct walker *walker, const struct bh_tree *node)
{
	const struct bh_tree *target = AT(node, 2);
	bool is_remote = IS(target, "remote");
	const struct bh_tree *name = is_remote ? AT(target, 3) : target;
	bh_origin arguments[BH_SEEN_ARGUMENTS] = {0};
	struct bh_callee callee = {.name = name_of(name), .arity = bh_tree_size(AT(node, 3))};
	evaluate(walker, target);
	for (uint32_t i = 0; i < callee.arity; i++) {
		bh_origin argument = evaluate(walker, AT(AT(node, 3), i));
		if (i < BH_SEEN_ARGUMENTS)
			arguments[i] = argument;
	}
	if (!IS(name, "atom") || (is_remote && !IS(AT(target, 2), "atom")))
		return bh_reach_unnamed(walker->scopes, line_of(node), BH_DYNAMIC_CALL);
	if (is_remote)
		callee.module = name_of(AT(target, 2));
	else if (!bh_map_get(&walker->definitions->functions,
			     bh_name_key(callee.name, callee.arity)))
		callee.module = bh_bytes_of("erlang");
	return bh_reach_call(walker->scopes, line_of(node), callee, arguments);
}

// {op, _, Name, Left}, perhaps with Right
static bh_origin evaluate_operator(struct walker *walker, const struct bh_tree *node)
{
	bh_origin arguments[BH_SEEN_ARGUMENTS] = {evaluate(walker, AT(node, 3))};
	uint32_t outer = walker->scopes->scope;
	arguments[1] = evaluate(walker, AT(node, 4));
	if (bh_tree_is(AT(node, 2), "andalso") || bh_tree_is(AT(node, 2), "orelse")) {
		walker->scopes->scope = outer;
		return BH_UNTRACED;
	}
	bh_origin result =
		bh_reach_call(walker->scopes, line_of(node),
			      (struct bh_callee){.module = bh_bytes_of("erlang"),
						 .name = name_of(node),
						 .arity = bh_tree_size(node) > 4 ? 2 : 1},
			      arguments);
	return bh_tree_is(AT(node, 2), "!") ? arguments[1] : result;
}

static bh_origin evaluate_list(struct walker *walker, const struct bh_tree *node)
{
	bh_ids heads = {0};
	for (; IS(node, "cons"); node = AT(node, 3)) {
		bh_origin head = evaluate(walker, AT(node, 2));
		BH_PUSH(heads, head);
	}
	bh_origin list = evaluate(walker, node);
	while (heads.count)
		list = bh_made(walker->scopes,
			       bh_origin_cons(walker->origins, heads.at[--heads.count], list));
	free(heads.at);
	return list;
}

static bh_origin finish_tuple(struct walker *walker, bh_ids *elements)
{
	bh_origin tuple = bh_origin_tuple(walker->origins, elements);
	free(elements->at);
	return bh_made(walker->scopes, tuple);
}

static bh_origin evaluate_tuple(struct walker *walker, const struct bh_tree *node)
{
	bh_ids elements = {0};
	BH_EACH_CHILD(child, AT(node, 2))
	{
		bh_origin element = evaluate(walker, child);
		BH_PUSH(elements, element);
	}
	return finish_tuple(walker, &elements);
}

// {record, _, Name, Fields}
static bh_origin build_record(struct walker *walker, const struct bh_tree *node,
			      const struct bh_tree *fields)
{
	bh_ids elements = {0};
	BH_PUSH(elements, bh_origin_atom(walker->origins, name_of(node)));
	BH_EACH_CHILD(field, fields)
	{
		bh_origin usual =
			bh_tree_size(untyped(field)) > 3
				? evaluate(walker, AT(untyped(field), 3))
				: bh_origin_atom(walker->origins, bh_bytes_of("undefined"));
		BH_PUSH(elements, usual);
	}
	bool is_known = true;
	BH_EACH_CHILD(field, AT(node, 3))
	{
		uint32_t index = field_index(fields, AT(field, 2));
		elements.at[index] = evaluate(walker, AT(field, 3));
		is_known &= index != 0;
	}
	bh_origin record = finish_tuple(walker, &elements);
	return is_known ? record : BH_UNTRACED;
}

// The same, or {record, _, Record, Name, Fields}
static bh_origin evaluate_record(struct walker *walker, const struct bh_tree *node)
{
	bool is_update = bh_tree_size(node) > 4;
	const struct bh_tree *fields = fields_of(walker, AT(node, 2 + is_update));
	if (fields && !is_update)
		return build_record(walker, node, fields);
	bh_origin record = is_update ? evaluate(walker, AT(node, 2)) : BH_UNTRACED;
	BH_EACH_CHILD(field, AT(node, 3 + is_update))
	record = bh_origin_set_element(walker->origins, record, field_index(fields, AT(field, 2)),
				       evaluate(walker, AT(field, 3)));
	return fields ? bh_made(walker->scopes, record) : BH_UNTRACED;
}

// {record_field, _, Record, Name, Field}
static bh_origin evaluate_field(struct walker *walker, const struct bh_tree *node)
{
	bh_origin record = evaluate(walker, AT(node, 2));
	uint32_t index = field_index(fields_of(walker, AT(node, 3)), AT(node, 4));
	return index ? element_of(walker, record, index) : BH_UNTRACED;
}

// {map, _, Pairs} or {map, _, Map, Pairs}
static bh_origin evaluate_map(struct walker *walker, const struct bh_tree *node)
{
	bool is_update = bh_tree_size(node) > 3;
	bh_origin map = is_update ? evaluate(walker, AT(node, 2)) : BH_ANY_CONSTANT;
	BH_EACH_CHILD(pair, AT(node, 2 + is_update))
	{
		evaluate(walker, AT(pair, 2));
		map = bh_origin_put(walker->origins, map, evaluate(walker, AT(pair, 3)));
	}
	return bh_made(walker->scopes, map);
}

static bh_origin evaluate_binary(struct walker *walker, const struct bh_tree *node)
{
	bool is_constant = true;
	BH_EACH_CHILD(segment, AT(node, 2))
	{
		is_constant &= bh_is_constant(walker->origins, evaluate(walker, AT(segment, 2)));
		if (AT(segment, 3)->kind == BH_TREE_TUPLE)
			is_constant &=
				bh_is_constant(walker->origins, evaluate(walker, AT(segment, 3)));
	}
	return is_constant ? BH_ANY_CONSTANT
			   : bh_reach_unnamed(walker->scopes, line_of(node), BH_NEW_BINARY);
}

static bh_origin evaluate_match(struct walker *walker, const struct bh_tree *node)
{
	bh_origin value = evaluate(walker, AT(node, 3));
	match(walker, AT(node, 2), value, 0);
	return value;
}

static bh_origin evaluate_block(struct walker *walker, const struct bh_tree *node)
{
	return evaluate_body(walker, AT(node, 2));
}

static bh_origin evaluate_catch(struct walker *walker, const struct bh_tree *node)
{
	uint32_t outer = walker->scopes->scope;
	bh_origin result = evaluate(walker, AT(node, 2));
	walker->scopes->scope = outer;
	return IS(AT(node, 2), "call") && result != BH_NO_VALUE ? result : BH_UNTRACED;
}

static bh_origin evaluate_variable(struct walker *walker, const struct bh_tree *node)
{
	const struct bh_binding *variable =
		bh_look_up(walker->scopes, bh_name_key(name_of(node), 0), 0);
	return variable ? variable->origin : BH_UNTRACED;
}

static bh_origin evaluate_other(struct walker *walker, const struct bh_tree *node)
{
	if (IS(node, "atom"))
		return bh_origin_atom(walker->origins, name_of(node));
	if ((IS(node, "integer") || IS(node, "char")) && AT(node, 2)->kind == BH_TREE_INTEGER)
		return bh_origin_integer(walker->origins, AT(node, 2)->number);
	if (IS(node, "nil") ||
	    (IS(node, "string") && AT(node, 2)->kind == BH_TREE_LIST && !bh_tree_size(AT(node, 2))))
		return bh_origin_nil(walker->origins);
	if (IS(node, "string") || IS(node, "float") || IS(node, "integer") ||
	    IS(node, "record_index"))
		return BH_ANY_CONSTANT;
	for (size_t i = node->kind == BH_TREE_TUPLE ? 2 : 0; i < bh_tree_size(node); i++)
		evaluate(walker, AT(node, i));
	return BH_UNTRACED;
}

static bh_origin evaluate(struct walker *walker, const struct bh_tree *node)
{
	static const struct {
		const char *kind;
		bh_origin (*evaluate)(struct walker *walker, const struct bh_tree *node);
	} kinds[] = {
		{"var", evaluate_variable},     {"call", evaluate_call},
		{"match", evaluate_match},      {"maybe_match", evaluate_match},
		{"tuple", evaluate_tuple},      {"cons", evaluate_list},
		{"op", evaluate_operator},      {"case", evaluate_case},
		{"if", evaluate_case},          {"receive", evaluate_receive},
		{"try", evaluate_try},          {"catch", evaluate_catch},
		{"maybe", evaluate_maybe},      {"block", evaluate_block},
		{"record", evaluate_record},    {"record_field", evaluate_field},
		{"map", evaluate_map},          {"bin", evaluate_binary},
		{"fun", evaluate_fun},          {"named_fun", evaluate_fun},
		{"lc", evaluate_comprehension}, {"bc", evaluate_comprehension},
		{"mc", evaluate_comprehension},
	};
	if (!bh_scopes_descend(walker->scopes))
		return BH_UNTRACED;
	size_t i = 0;
	while (i < BH_COUNT(kinds) && !IS(node, kinds[i].kind))
		i++;
	return bh_scopes_ascend(
		walker->scopes,
		(i < BH_COUNT(kinds) ? kinds[i].evaluate : evaluate_other)(walker, node));
}

// NOLINTEND(misc-no-recursion)

// {function, _, Name, Arity, Clauses}
void bh_walk_erlang(struct bh_scopes *scopes, const struct bh_definitions *definitions,
		    const struct bh_tree *function)
{
	struct walker walker = {
		.scopes = scopes, .origins = scopes->origins, .definitions = definitions};
	BH_EACH_CHILD(clause, AT(function, 4))
	{
		scopes->clause++;
		walk_clause(&walker, clause, BH_OF_FUNCTION);
	}
}
