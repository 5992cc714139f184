// A node is {Form, Meta, Arguments}; a variable has an atom for the last. Atoms, numbers, binaries,
// lists and pairs stand for themselves.
#include "beam/elixir.h"

#define AT bh_tree_at

static bool is_node(const struct bh_tree *node)
{
	return node->kind == BH_TREE_TUPLE && node->count == 3;
}

static bool is_form(const struct bh_tree *node, const char *form)
{
	return is_node(node) && bh_tree_is(AT(node, 0), form) && AT(node, 2)->kind == BH_TREE_LIST;
}

static bool is_variable(const struct bh_tree *node)
{
	return is_node(node) && AT(node, 0)->kind == BH_TREE_ATOM &&
	       AT(node, 2)->kind == BH_TREE_ATOM;
}

static const struct bh_tree *argument(const struct bh_tree *node, size_t index)
{
	return AT(AT(node, 2), index);
}

static const struct bh_tree *last_argument(const struct bh_tree *node)
{
	return argument(node, (size_t)bh_tree_size(AT(node, 2)) - 1);
}

// The block or the option of that name, or a tree with nothing in it.
static const struct bh_tree *option(const struct bh_tree *node, const char *name)
{
	const struct bh_tree *found = bh_tree_find(last_argument(node), name);
	return found ? found : AT(node, SIZE_MAX);
}

static uint32_t meta_number(const struct bh_tree *node, const char *key)
{
	const struct bh_tree *number = bh_tree_find(AT(node, 1), key);
	return number && number->kind == BH_TREE_INTEGER ? (uint32_t)number->number : 0;
}

static uint32_t line_of(const struct bh_tree *node)
{
	return meta_number(node, "line");
}

static uint64_t key_of(const struct bh_tree *variable)
{
	return bh_name_key(bh_tree_text(AT(variable, 0)), meta_number(variable, "version"));
}

// The elements of a tuple, or NULL.
static const struct bh_tree *elements_of(const struct bh_tree *node)
{
	if (is_form(node, "{}"))
		return AT(node, 2);
	return node->kind == BH_TREE_TUPLE && node->count == 2 ? node : NULL;
}

// A macro's own variables have its module as their context, or a counter. Those of the language
// itself, such as the one for `&1`, would mean nothing to the reader.
static void bind_variable(struct bh_scopes *scopes, const struct bh_tree *variable,
			  bh_origin origin)
{
	struct bh_bytes name = bh_tree_text(AT(variable, 0));
	struct bh_bytes context = bh_tree_text(AT(variable, 2));
	bool is_from_macro =
		!bh_bytes_are(context, "nil") || bh_tree_find(AT(variable, 1), "counter");
	bool is_hidden = bh_bytes_begin(name, "&") ||
			 (is_from_macro && (!bh_bytes_begin(context, "Elixir.") ||
					    bh_bytes_are(context, "Elixir.Kernel")));
	if (bh_bytes_are(name, "_"))
		return;
	bh_bind(scopes, key_of(variable), is_hidden ? (struct bh_bytes){0} : name, origin);
	BH_LAST(scopes->bindings).is_from_macro = is_from_macro;
}

// bh_scopes_descend limits the recursion below.
// NOLINTBEGIN(misc-no-recursion)

static bh_origin evaluate(struct bh_scopes *scopes, const struct bh_tree *node);
static void match(struct bh_scopes *scopes, const struct bh_tree *node, bh_origin origin);

static void match_list(struct bh_scopes *scopes, const struct bh_tree *list, bh_origin origin)
{
	BH_EACH_CHILD(element, list)
	{
		bool has_tail = is_form(element, "|");
		match(scopes, has_tail ? argument(element, 0) : element,
		      bh_made_part(scopes, bh_origin_head(scopes->origins, origin)));
		origin = bh_made_part(scopes, bh_origin_tail(scopes->origins, origin));
		if (has_tail)
			match(scopes, argument(element, 1), origin);
	}
}

static void match(struct bh_scopes *scopes, const struct bh_tree *node, bh_origin origin)
{
	struct bh_origins *origins = scopes->origins;
	const struct bh_tree *elements = elements_of(node);
	if (!bh_scopes_descend(scopes))
		return;
	if (is_variable(node)) {
		bind_variable(scopes, node, origin);
	} else if (elements) {
		for (uint32_t i = 0; i < bh_tree_size(elements); i++)
			match(scopes, AT(elements, i),
			      bh_made_part(scopes, bh_origin_element(origins, origin, i)));
	} else if (node->kind == BH_TREE_LIST) {
		match_list(scopes, node, origin);
	} else if (is_form(node, "=")) {
		match(scopes, argument(node, 0), origin);
		match(scopes, argument(node, 1), origin);
	} else if (is_form(node, "when")) {
		match(scopes, argument(node, 0), origin);
	} else if (is_form(node, "%")) {
		match(scopes, argument(node, 0),
		      bh_origin_key(origins, origin,
				    bh_origin_atom(origins, bh_bytes_of("__struct__"))));
		match(scopes, argument(node, 1), origin);
	} else if (is_form(node, "%{}")) {
		BH_EACH_CHILD(pair, AT(node, 2))
		{
			bh_origin value =
				bh_origin_key(origins, origin, evaluate(scopes, AT(pair, 0)));
			match(scopes, AT(pair, 1), bh_made_part(scopes, value));
		}
	} else if (is_form(node, "::")) {
		match(scopes, argument(node, 0), BH_UNTRACED);
	} else if (is_node(node) && !is_form(node, "^")) {
		BH_EACH_CHILD(part, AT(node, 2))
		match(scopes, part, BH_UNTRACED);
	}
	bh_scopes_ascend(scopes, origin);
}

static bh_origin evaluate_apart(struct bh_scopes *scopes, const struct bh_tree *node)
{
	uint32_t outer = scopes->scope;
	bh_origin result = evaluate(scopes, node);
	scopes->scope = outer;
	return result;
}

// A clause is {:->, _, [Patterns, Body]}. With a guard, the patterns are one `when` that ends in
// it.
static const struct bh_tree *patterns_of(const struct bh_tree *clause, uint32_t *count)
{
	const struct bh_tree *patterns = argument(clause, 0);
	bool has_guard = is_form(AT(patterns, 0), "when");
	patterns = has_guard ? AT(AT(patterns, 0), 2) : patterns;
	*count = (uint32_t)bh_less(bh_tree_size(patterns), has_guard);
	return patterns;
}

static void add_clauses(struct bh_scopes *scopes, bh_ids *results, const struct bh_tree *clauses,
			bh_origin subject)
{
	uint32_t outer = scopes->scope;
	BH_EACH_CHILD(clause, clauses)
	{
		uint32_t count = 0;
		const struct bh_tree *patterns = patterns_of(clause, &count);
		for (uint32_t i = 0; i < count; i++)
			match(scopes, AT(patterns, i), subject);
		bh_origin result = evaluate(scopes, argument(clause, 1));
		BH_PUSH(*results, result);
		scopes->scope = outer;
	}
}

// Clauses that begin with an expression, as those of `cond` and of `after` do.
static void add_conditions(struct bh_scopes *scopes, bh_ids *results, const struct bh_tree *clauses)
{
	uint32_t outer = scopes->scope;
	BH_EACH_CHILD(clause, clauses)
	{
		evaluate(scopes, AT(argument(clause, 0), 0));
		bh_origin result = evaluate(scopes, argument(clause, 1));
		BH_PUSH(*results, result);
		scopes->scope = outer;
	}
}

static bh_origin join(struct bh_scopes *scopes, bh_ids *results)
{
	bh_origin result = bh_made_choice(scopes, results);
	free(results->at);
	return result;
}

static bh_origin evaluate_case(struct bh_scopes *scopes, const struct bh_tree *node)
{
	bh_ids results = {0};
	add_clauses(scopes, &results, option(node, "do"), evaluate(scopes, argument(node, 0)));
	return join(scopes, &results);
}

static bh_origin evaluate_cond(struct bh_scopes *scopes, const struct bh_tree *node)
{
	bh_ids results = {0};
	add_conditions(scopes, &results, option(node, "do"));
	return join(scopes, &results);
}

static bh_origin evaluate_receive(struct bh_scopes *scopes, const struct bh_tree *node)
{
	bh_ids results = {0};
	bh_reach(scopes, 0, BH_RECEIVED);
	if (option(node, "do")->kind == BH_TREE_LIST)
		add_clauses(scopes, &results, option(node, "do"), BH_RECEIVED);
	add_conditions(scopes, &results, option(node, "after"));
	return join(scopes, &results);
}

static bh_origin evaluate_try(struct bh_scopes *scopes, const struct bh_tree *node)
{
	bh_ids results = {0};
	bh_origin result = evaluate_apart(scopes, option(node, "do"));
	add_clauses(scopes, &results, option(node, "else"), result);
	if (!results.count)
		BH_PUSH(results, result);
	add_clauses(scopes, &results, option(node, "rescue"), BH_UNTRACED);
	add_clauses(scopes, &results, option(node, "catch"), BH_UNTRACED);
	evaluate_apart(scopes, option(node, "after"));
	return join(scopes, &results);
}

static bh_origin evaluate_with(struct bh_scopes *scopes, const struct bh_tree *node)
{
	bh_ids results = {0};
	uint32_t outer = scopes->scope;
	bool has_else = bh_tree_size(option(node, "else"));
	for (const struct bh_tree *step = argument(node, 0);
	     bh_tree_size(AT(node, 2)) && step < last_argument(node); step++) {
		bool may_fail = is_form(step, "<-");
		bh_origin value = evaluate(scopes, may_fail ? argument(step, 1) : step);
		if (may_fail)
			match(scopes, argument(step, 0), value);
		if (may_fail && !is_variable(argument(step, 0)))
			BH_PUSH(results, has_else ? BH_UNTRACED : value);
	}
	bh_origin result = evaluate(scopes, option(node, "do"));
	BH_PUSH(results, result);
	scopes->scope = outer;
	add_clauses(scopes, &results, option(node, "else"), BH_UNTRACED);
	return join(scopes, &results);
}

static void match_argument(struct bh_scopes *scopes, const struct bh_tree *pattern, uint32_t line,
			   uint32_t index)
{
	match(scopes, pattern,
	      bh_open_scope(scopes, bh_origin_argument(scopes->origins, line, index)));
}

static bh_origin evaluate_fn(struct bh_scopes *scopes, const struct bh_tree *node)
{
	uint32_t outer = scopes->scope;
	uint32_t line = line_of(node);
	BH_EACH_CHILD(clause, AT(node, 2))
	{
		uint32_t count = 0;
		const struct bh_tree *patterns = patterns_of(clause, &count);
		for (uint32_t i = 0; i < count; i++)
			match_argument(scopes, AT(patterns, i), line, i);
		evaluate(scopes, argument(clause, 1));
		scopes->scope = outer;
	}
	return bh_reach(scopes, line, bh_origin_fun(scopes->origins, line));
}

// A `for` becomes calls of Enum.map/2 or Enum.reduce/3, and perhaps one more to finish the result.
static bh_origin reach_for(struct bh_scopes *scopes, const struct bh_tree *node)
{
	struct bh_origins *origins = scopes->origins;
	uint32_t line = line_of(node);
	const struct bh_tree *into = bh_tree_find(last_argument(node), "into");
	bool is_reduce = bh_tree_find(last_argument(node), "reduce");
	bool is_list = !is_reduce && (!into || into->kind == BH_TREE_LIST);
	bool is_map = into && is_form(into, "%{}") && !bh_tree_size(AT(into, 2));
	const struct {
		const char *name;
		uint32_t arity;
		bool may_be_last;
	} calls[] = {{"reduce", 3, is_reduce},
		     {"map", 2, is_list},
		     {"reverse", 1, is_list},
		     {"from_list", 1, is_map}};
	bh_origin result = BH_UNTRACED;
	for (size_t i = 0; i < BH_COUNT(calls); i++) {
		if (!bh_has_call(origins, line, calls[i].name, calls[i].arity))
			continue;
		bh_origin call = bh_reach(
			scopes, line,
			bh_origin_call(origins, line, bh_bytes_of(calls[i].name), calls[i].arity));
		result = calls[i].may_be_last ? call : result;
	}
	return result;
}

// Each generator is a fun of the element, and perhaps of an accumulator.
static bh_origin evaluate_for(struct bh_scopes *scopes, const struct bh_tree *node)
{
	uint32_t outer = scopes->scope;
	evaluate_apart(scopes, option(node, "into"));
	evaluate_apart(scopes, option(node, "reduce"));
	bh_origin result = reach_for(scopes, node);
	uint32_t line = 0;
	for (const struct bh_tree *step = argument(node, 0);
	     bh_tree_size(AT(node, 2)) && step < last_argument(node); step++) {
		if (is_form(step, "<-")) {
			evaluate_apart(scopes, argument(step, 1));
			line = bh_has_fun(scopes->origins, line_of(step)) ? line_of(step)
									  : line_of(node);
			bh_reach(scopes, line, bh_origin_fun(scopes->origins, line));
			match_argument(scopes, argument(step, 0), line, 0);
		} else if (is_form(step, "<<>>") && is_form(last_argument(step), "<-")) {
			evaluate_apart(scopes, argument(last_argument(step), 1));
			match(scopes, step, BH_UNTRACED);
			result = BH_UNTRACED;
			line = 0;
		} else {
			evaluate(scopes, step);
		}
	}
	bh_ids unused = {0};
	if (bh_tree_find(last_argument(node), "reduce"))
		add_clauses(scopes, &unused, option(node, "do"),
			    bh_open_scope(scopes, bh_origin_argument(scopes->origins, line, 1)));
	else
		evaluate(scopes, option(node, "do"));
	free(unused.at);
	scopes->scope = outer;
	return result;
}

static bh_origin evaluate_match(struct bh_scopes *scopes, const struct bh_tree *node)
{
	bh_origin value = evaluate(scopes, argument(node, 1));
	match(scopes, argument(node, 0), value);
	return value;
}

static bh_origin evaluate_block(struct bh_scopes *scopes, const struct bh_tree *node)
{
	bh_origin last = BH_ANY_CONSTANT;
	BH_EACH_CHILD(child, AT(node, 2))
	last = evaluate(scopes, child);
	return last;
}

// {:%{}, _, Pairs}, where an update has the one pair {:|, _, [Map, Pairs]}
static bh_origin evaluate_map(struct bh_scopes *scopes, const struct bh_tree *node)
{
	const struct bh_tree *first = argument(node, 0);
	bool is_update = is_form(first, "|");
	bh_origin map = is_update ? evaluate(scopes, argument(first, 0)) : BH_ANY_CONSTANT;
	BH_EACH_CHILD(pair, is_update ? argument(first, 1) : AT(node, 2))
	{
		evaluate(scopes, AT(pair, 0));
		map = bh_origin_put(scopes->origins, map, evaluate(scopes, AT(pair, 1)));
	}
	return bh_made(scopes, map);
}

static bh_origin evaluate_last(struct bh_scopes *scopes, const struct bh_tree *node)
{
	return evaluate(scopes, last_argument(node));
}

static bh_origin evaluate_binary(struct bh_scopes *scopes, const struct bh_tree *node)
{
	bool is_constant = true;
	BH_EACH_CHILD(segment, AT(node, 2))
	is_constant &= bh_is_constant(
		scopes->origins,
		evaluate(scopes, is_form(segment, "::") ? argument(segment, 0) : segment));
	return is_constant ? BH_ANY_CONSTANT
			   : bh_reach_unnamed(scopes, line_of(node), BH_NEW_BINARY);
}

// &name/1, which may be a fun of the compiler's making.
static bh_origin evaluate_capture(struct bh_scopes *scopes, const struct bh_tree *node)
{
	return is_node(AT(argument(argument(node, 0), 0), 0))
		       ? BH_ANY_CONSTANT
		       : bh_made(scopes, bh_origin_fun(scopes->origins, line_of(node)));
}

// The form is a name, {:., _, [Module, Name]} or {:., _, [Fun]}.
static bh_origin evaluate_call(struct bh_scopes *scopes, const struct bh_tree *node)
{
	const struct bh_tree *form = AT(node, 0);
	bool is_local = form->kind == BH_TREE_ATOM;
	struct bh_callee callee = {.module = bh_tree_text(argument(form, 0)),
				   .name = bh_tree_text(is_local ? form : argument(form, 1)),
				   .arity = bh_tree_size(AT(node, 2))};
	bh_origin target = is_local ? BH_UNTRACED : evaluate(scopes, argument(form, 0));
	bh_origin arguments[BH_SEEN_ARGUMENTS] = {0};
	for (uint32_t i = 0; i < callee.arity; i++) {
		bh_origin value = evaluate(scopes, argument(node, i));
		if (i < BH_SEEN_ARGUMENTS)
			arguments[i] = value;
	}
	if (!is_local && !callee.module.size && bh_tree_find(AT(node, 1), "no_parens")) {
		bh_reach(scopes, line_of(node), BH_UNTRACED);
		return bh_made_part(scopes,
				    bh_origin_key(scopes->origins, target,
						  bh_origin_atom(scopes->origins, callee.name)));
	}
	if (!is_local && (!callee.module.size || !callee.name.size))
		return bh_reach_unnamed(scopes, line_of(node), BH_DYNAMIC_CALL);
	bh_origin result = bh_reach_call(scopes, line_of(node), callee, arguments);
	// The compiler passes a binary by.
	if (bh_bytes_are(callee.module, "Elixir.String.Chars"))
		return bh_made(scopes, bh_origin_either(scopes->origins, result, arguments[0]));
	return result;
}

static bh_origin evaluate_elements(struct bh_scopes *scopes, const struct bh_tree *children,
				   bool is_list)
{
	bh_ids elements = {0};
	bh_origin whole = bh_origin_nil(scopes->origins);
	BH_EACH_CHILD(child, children)
	{
		bool has_tail = is_list && is_form(child, "|");
		bh_origin element = evaluate(scopes, has_tail ? argument(child, 0) : child);
		BH_PUSH(elements, element);
		whole = has_tail ? evaluate(scopes, argument(child, 1)) : whole;
	}
	if (!is_list)
		whole = bh_made(scopes, bh_origin_tuple(scopes->origins, &elements));
	while (is_list && elements.count)
		whole = bh_made(scopes, bh_origin_cons(scopes->origins,
						       elements.at[--elements.count], whole));
	free(elements.at);
	return whole;
}

static bh_origin evaluate_other(struct bh_scopes *scopes, const struct bh_tree *node)
{
	if (is_variable(node)) {
		const struct bh_binding *variable = bh_look_up(scopes, key_of(node), 0);
		return variable ? variable->origin : BH_UNTRACED;
	}
	if (elements_of(node))
		return evaluate_elements(scopes, elements_of(node), false);
	switch (node->kind) {
	case BH_TREE_ATOM:
		return bh_origin_atom(scopes->origins, bh_tree_text(node));
	case BH_TREE_INTEGER:
		return bh_origin_integer(scopes->origins, node->number);
	case BH_TREE_LIST:
		return evaluate_elements(scopes, node, true);
	case BH_TREE_TUPLE:
		return evaluate_call(scopes, node);
	default:
		return BH_ANY_CONSTANT;
	}
}

static bh_origin evaluate(struct bh_scopes *scopes, const struct bh_tree *node)
{
	static const struct {
		const char *form;
		bh_origin (*evaluate)(struct bh_scopes *scopes, const struct bh_tree *node);
	} forms[] = {
		{"=", evaluate_match},   {"__block__", evaluate_block}, {"case", evaluate_case},
		{"cond", evaluate_cond}, {"receive", evaluate_receive}, {"try", evaluate_try},
		{"with", evaluate_with}, {"for", evaluate_for},         {"fn", evaluate_fn},
		{"%{}", evaluate_map},   {"%", evaluate_last},          {"^", evaluate_last},
		{"&", evaluate_capture}, {"<<>>", evaluate_binary},
	};
	if (!bh_scopes_descend(scopes))
		return BH_UNTRACED;
	size_t i = 0;
	while (i < BH_COUNT(forms) && !is_form(node, forms[i].form))
		i++;
	return bh_scopes_ascend(
		scopes, (i < BH_COUNT(forms) ? forms[i].evaluate : evaluate_other)(scopes, node));
}

// NOLINTEND(misc-no-recursion)

// {{Name, Arity}, Kind, Meta, Clauses}, where a clause is {Meta, Patterns, Guards, Body}
void bh_walk_elixir(struct bh_scopes *scopes, const struct bh_tree *definition)
{
	BH_EACH_CHILD(clause, AT(definition, 3))
	{
		scopes->clause++;
		scopes->scope = 0;
		for (uint32_t i = 0; i < bh_tree_size(AT(clause, 1)); i++)
			match_argument(scopes, AT(AT(clause, 1), i), BH_OF_FUNCTION, i);
		evaluate(scopes, AT(clause, 3));
	}
}
