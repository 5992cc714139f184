#include "beam/origins.h"

#include <xxhash.h>

#define MOST_ORIGINS ((size_t)1 << 18)
#define LARGEST_SET 24
#define WIDEST_TUPLE 256

static uint64_t key_of(const struct bh_origin_entry *entry)
{
	const uint32_t numbers[] = {entry->kind, entry->left, entry->right, entry->number,
				    entry->line};
	return XXH3_64bits_withSeed(entry->text.at, entry->text.size,
				    XXH3_64bits(numbers, sizeof(numbers)));
}

static bh_origin intern(struct bh_origins *origins, struct bh_origin_entry entry)
{
	origins->is_full |= origins->all.count == MOST_ORIGINS;
	if (origins->is_full)
		return BH_UNTRACED;
	uint64_t *known = bh_map_at(&origins->index, key_of(&entry));
	if (!*known) {
		*known = origins->all.count;
		entry.is_computed |= origins->all.at[entry.left].is_computed ||
				     origins->all.at[entry.right].is_computed;
		BH_PUSH(origins->all, entry);
	}
	return (bh_origin)*known;
}

void bh_origins_init(struct bh_origins *origins)
{
	*origins = (struct bh_origins){0};
	for (enum bh_origin_kind kind = 0; kind < BH_FIXED_ORIGINS; kind++)
		BH_PUSH(origins->all,
			(struct bh_origin_entry){.kind = kind, .is_vague = kind == BH_RECEIVED});
}

void bh_origins_deinit(struct bh_origins *origins)
{
	free(origins->all.at);
	bh_map_deinit(&origins->index);
}

void bh_origins_spread_ambiguity(struct bh_origins *origins)
{
	BH_EACH(entry, origins->all)
		entry->is_ambiguous |= origins->all.at[entry->left].is_ambiguous ||
				       origins->all.at[entry->right].is_ambiguous;
}

bh_origin bh_origin_atom(struct bh_origins *origins, struct bh_bytes text)
{
	return intern(origins, (struct bh_origin_entry){.kind = BH_OF_ATOM, .text = text});
}

bh_origin bh_origin_integer(struct bh_origins *origins, int64_t number)
{
	return number < 0 || number > INT32_MAX
		       ? BH_ANY_CONSTANT
		       : intern(origins, (struct bh_origin_entry){.kind = BH_OF_INTEGER,
								  .number = (uint32_t)number});
}

bh_origin bh_origin_nil(struct bh_origins *origins)
{
	return intern(origins, (struct bh_origin_entry){.kind = BH_OF_NIL});
}

bh_origin bh_origin_catch(struct bh_origins *origins, uint32_t label)
{
	return intern(origins, (struct bh_origin_entry){.kind = BH_OF_CATCH, .number = label});
}

bh_origin bh_origin_fun(struct bh_origins *origins, uint32_t line)
{
	return line ? intern(origins, (struct bh_origin_entry){.kind = BH_OF_FUN,
							       .line = line,
							       .is_vague = true})
		    : BH_UNTRACED;
}

bool bh_has_fun(const struct bh_origins *origins, uint32_t line)
{
	return bh_map_get(&origins->index,
			  key_of(&(struct bh_origin_entry){.kind = BH_OF_FUN, .line = line}));
}

bh_origin bh_origin_argument(struct bh_origins *origins, uint32_t line, uint32_t index)
{
	return line ? intern(origins, (struct bh_origin_entry){.kind = BH_OF_ARGUMENT,
							       .number = index,
							       .line = line})
		    : BH_UNTRACED;
}

static struct bh_origin_entry call_entry(uint32_t line, struct bh_bytes name, uint32_t arity)
{
	// The compiler turns apply/2,3 into a call of a fun where it can.
	bool is_apply = bh_bytes_are(name, "apply");
	return (struct bh_origin_entry){.kind = BH_OF_CALL,
					.number = is_apply ? 0 : arity,
					.line = line,
					.text = is_apply ? bh_bytes_of(BH_DYNAMIC_CALL) : name,
					.is_vague = true,
					.is_computed = true};
}

bh_origin bh_origin_call(struct bh_origins *origins, uint32_t line, struct bh_bytes name,
			 uint32_t arity)
{
	return line ? intern(origins, call_entry(line, name, arity)) : BH_UNTRACED;
}

bool bh_has_call(const struct bh_origins *origins, uint32_t line, const char *name, uint32_t arity)
{
	struct bh_origin_entry entry = call_entry(line, bh_bytes_of(name), arity);
	return bh_map_get(&origins->index, key_of(&entry));
}

// Sets. One of a single member is that member.

struct members {
	bh_origin at[2 * LARGEST_SET];
	size_t count;
};

static void add_members(const struct bh_origins *origins, bh_origin set, struct members *members)
{
	for (; origins->all.at[set].kind == BH_OF_SET; set = origins->all.at[set].left)
		members->at[members->count++] = origins->all.at[set].right;
	members->at[members->count++] = set;
}

static int compare_origins(const void *a, const void *b)
{
	return bh_order(*(const bh_origin *)a, *(const bh_origin *)b);
}

bh_origin bh_origin_either(struct bh_origins *origins, bh_origin one, bh_origin other)
{
	if (one == other || other == BH_NO_VALUE)
		return one;
	if (one == BH_NO_VALUE)
		return other;
	if (one == BH_UNTRACED || other == BH_UNTRACED)
		return BH_UNTRACED;
	struct members members = {.count = 0};
	add_members(origins, one, &members);
	add_members(origins, other, &members);
	bool has_key = false;
	for (bh_origin *member = members.at; member < members.at + members.count; member++) {
		has_key |= origins->all.at[*member].kind == BH_OF_KEY;
		*member = bh_is_constant(origins, *member) ? BH_ANY_CONSTANT : *member;
	}
	qsort(members.at, members.count, sizeof(*members.at), compare_origins);
	bh_origin set = BH_NO_VALUE;
	for (size_t i = 0, count = 0; i < members.count; i++) {
		bh_origin member = members.at[i];
		if ((i && member == members.at[i - 1]) || (has_key && member == BH_FALLBACK))
			continue;
		if (++count > LARGEST_SET)
			return BH_UNTRACED;
		set = count == 1 ? member
				 : intern(origins, (struct bh_origin_entry){.kind = BH_OF_SET,
									    .left = set,
									    .right = member,
									    .is_vague = true});
	}
	return set;
}

// Parts.

static bh_origin part_of_one(struct bh_origins *origins, struct bh_origin_entry part)
{
	const struct bh_origin_entry *whole = &origins->all.at[part.left];
	if (part.left < BH_RECEIVED)
		return part.left;
	if (bh_is_constant(origins, part.left))
		return BH_ANY_CONSTANT;
	if (whole->kind == BH_OF_REST && part.kind == BH_OF_TAIL)
		return part.left;
	if (whole->kind == BH_OF_CONS && (part.kind == BH_OF_HEAD || part.kind == BH_OF_TAIL))
		return part.kind == BH_OF_HEAD ? whole->left : whole->right;
	if (whole->kind != BH_OF_TUPLE || part.kind != BH_OF_ELEMENT)
		return intern(origins, part);
	while (whole->kind == BH_OF_TUPLE && whole->number != part.number + 1)
		whole = &origins->all.at[whole->left];
	return whole->kind == BH_OF_TUPLE ? whole->right : BH_NO_VALUE;
}

// The compiler takes apart what each branch gives before they join, or after; here it is before.
static bh_origin part_of(struct bh_origins *origins, struct bh_origin_entry part)
{
	struct members members = {.count = 0};
	add_members(origins, part.left, &members);
	bh_origin set = BH_NO_VALUE;
	for (size_t i = 0; i < members.count; i++) {
		part.left = members.at[i];
		set = bh_origin_either(origins, set, part_of_one(origins, part));
	}
	return set;
}

bh_origin bh_origin_element(struct bh_origins *origins, bh_origin tuple, uint32_t index)
{
	return part_of(origins, (struct bh_origin_entry){
					.kind = BH_OF_ELEMENT, .left = tuple, .number = index});
}

bh_origin bh_origin_head(struct bh_origins *origins, bh_origin list)
{
	return part_of(origins, (struct bh_origin_entry){.kind = BH_OF_HEAD, .left = list});
}

bh_origin bh_origin_tail(struct bh_origins *origins, bh_origin list)
{
	return part_of(origins, (struct bh_origin_entry){.kind = BH_OF_TAIL, .left = list});
}

bh_origin bh_origin_key(struct bh_origins *origins, bh_origin map, bh_origin key)
{
	return key < BH_RECEIVED
		       ? BH_UNTRACED
		       : part_of(origins, (struct bh_origin_entry){
						  .kind = BH_OF_KEY, .left = map, .right = key});
}

bh_origin bh_origin_rest(struct bh_origins *origins, bh_origin list)
{
	if (list < BH_RECEIVED || bh_is_constant(origins, list))
		return BH_UNTRACED;
	return origins->all.at[list].kind == BH_OF_REST
		       ? list
		       : intern(origins,
				(struct bh_origin_entry){.kind = BH_OF_REST, .left = list});
}

// New terms.

bh_origin bh_origin_cons(struct bh_origins *origins, bh_origin head, bh_origin tail)
{
	if (bh_is_constant(origins, head) && bh_is_constant(origins, tail))
		return BH_ANY_CONSTANT;
	return intern(origins, (struct bh_origin_entry){.kind = BH_OF_CONS,
							.left = head,
							.right = tail,
							.is_vague = head < BH_RECEIVED ||
								    tail < BH_RECEIVED});
}

// The compiler splits and joins updates as it likes, so neither their order nor their keys count.
bh_origin bh_origin_put(struct bh_origins *origins, bh_origin map, bh_origin value)
{
	bool is_constant = bh_is_constant(origins, value);
	if (map == BH_UNTRACED || (is_constant && bh_is_constant(origins, map)))
		return map;
	struct bh_origin_entry update = origins->all.at[map];
	bool is_further = update.kind == BH_OF_UPDATE;
	bh_origin values = bh_origin_either(origins, is_further ? update.right : BH_NO_VALUE,
					    is_constant ? BH_NO_VALUE : value);
	return intern(origins, (struct bh_origin_entry){.kind = BH_OF_UPDATE,
							.left = is_further ? update.left : map,
							.right = values,
							.is_vague = true});
}

// Older compilers update a record by building it anew from its fields.
static bh_origin as_update(struct bh_origins *origins, const bh_ids *elements)
{
	bh_origin record = BH_UNTRACED;
	for (uint32_t i = 1; i < elements->count && !record; i++) {
		const struct bh_origin_entry *field = &origins->all.at[elements->at[i]];
		if (field->kind == BH_OF_ELEMENT && field->number == i)
			record = field->left;
	}
	bh_origin update = bh_origin_put(origins, record, BH_ANY_CONSTANT);
	for (uint32_t i = 1; record && i < elements->count; i++) {
		const struct bh_origin_entry *field = &origins->all.at[elements->at[i]];
		if (field->kind != BH_OF_ELEMENT || field->number != i || field->left != record)
			update = bh_origin_put(origins, update, elements->at[i]);
	}
	return update;
}

bh_origin bh_origin_tuple(struct bh_origins *origins, const bh_ids *elements)
{
	bool is_constant = true;
	BH_EACH(element, *elements)
		is_constant &= bh_is_constant(origins, *element);
	if (is_constant || elements->count > WIDEST_TUPLE)
		return is_constant ? BH_ANY_CONSTANT : BH_UNTRACED;
	bool is_record = elements->count > 3 && origins->all.at[*elements->at].kind == BH_OF_ATOM;
	bh_origin tuple = is_record ? as_update(origins, elements) : BH_UNTRACED;
	if (tuple)
		return tuple;
	bool is_vague = false;
	for (uint32_t i = 0; i < elements->count; i++) {
		is_vague |= elements->at[i] < BH_RECEIVED;
		tuple = intern(origins, (struct bh_origin_entry){.kind = BH_OF_TUPLE,
								 .left = tuple,
								 .right = elements->at[i],
								 .number = i + 1,
								 .is_vague = is_vague});
	}
	return tuple;
}

bh_origin bh_origin_set_element(struct bh_origins *origins, bh_origin tuple, uint32_t index,
				bh_origin value)
{
	if (origins->all.at[tuple].kind != BH_OF_TUPLE)
		return bh_origin_put(origins, tuple, value);
	bh_ids elements = {0};
	for (uint32_t i = 0; i < origins->all.at[tuple].number; i++) {
		bh_origin element = i == index ? value : bh_origin_element(origins, tuple, i);
		BH_PUSH(elements, element);
	}
	tuple = bh_origin_tuple(origins, &elements);
	free(elements.at);
	return tuple;
}

// Calls.

static bool is_listed(struct bh_bytes name, const char *list)
{
	for (size_t size = 0; *list; list += size + (list[size] == ' ')) {
		size = strcspn(list, " ");
		if (size == name.size && !memcmp(list, name.at, size))
			return true;
	}
	return false;
}

static bh_origin operation(struct bh_origins *origins, struct bh_callee callee,
			   const bh_origin *arguments)
{
	bh_origin left = callee.arity > 0 ? arguments[0] : BH_NO_VALUE;
	bh_origin right = callee.arity > 1 ? arguments[1] : BH_NO_VALUE;
	if (left == BH_UNTRACED || right == BH_UNTRACED)
		return BH_UNTRACED;
	return intern(origins,
		      (struct bh_origin_entry){.kind = BH_OF_OPERATION,
					       .left = left,
					       .right = right,
					       .text = callee.name,
					       .is_vague = bh_bytes_are(callee.name, "get") ||
							   left == BH_ANY_CONSTANT ||
							   right == BH_ANY_CONSTANT});
}

static bool is_call_of(struct bh_callee callee, const char *module, const char *names,
		       uint32_t arity)
{
	return callee.arity == arity && bh_bytes_are(callee.module, module) &&
	       is_listed(callee.name, names);
}

bh_origin bh_origin_result(struct bh_origins *origins, uint32_t line, struct bh_callee callee,
			   const bh_origin arguments[BH_SEEN_ARGUMENTS])
{
	struct bh_origin_entry first = origins->all.at[arguments[0]];
	bool has_index = first.kind == BH_OF_INTEGER && first.number;
	if (is_call_of(callee, "erlang", "error exit throw", 1) ||
	    is_call_of(callee, "erlang", "error", 2) || is_call_of(callee, "erlang", "error", 3))
		return BH_NO_VALUE;
	if (is_call_of(callee, "erlang", "element", 2) && has_index)
		return bh_origin_element(origins, arguments[1], first.number - 1);
	if (is_call_of(callee, "erlang", "setelement", 3) && has_index)
		return bh_origin_set_element(origins, arguments[1], first.number - 1, arguments[2]);
	if (is_call_of(callee, "erlang", "hd", 1))
		return bh_origin_head(origins, arguments[0]);
	if (is_call_of(callee, "erlang", "tl", 1))
		return bh_origin_tail(origins, arguments[0]);
	if (is_call_of(callee, "erlang", "map_get", 2) || is_call_of(callee, "maps", "get", 2))
		return bh_origin_key(origins, arguments[1], arguments[0]);
	if (is_call_of(callee, "maps", "put", 3))
		return bh_origin_put(origins, arguments[2], arguments[1]);
	if (is_call_of(callee, "elixir_erl_pass", "no_parens_remote", 2))
		return BH_FALLBACK;
	if (is_call_of(callee, "erlang", "self node", 0) ||
	    is_call_of(callee, "erlang",
		       "- abs bit_size bnot byte_size ceil floor get length map_size node not "
		       "round size trunc tuple_size",
		       1) ||
	    is_call_of(callee, "erlang",
		       "+ - * / < > =< >= == /= =:= =/= and band bor bsl bsr bxor div element max "
		       "min or rem",
		       2))
		return operation(origins, callee, arguments);
	return bh_origin_call(origins, line, callee.name, callee.arity);
}
