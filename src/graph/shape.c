#include "graph/shape.h"

#include "base/utf8.h"

#define LARGEST_FLAT_MAP 32
#define MOST_KEYS 4
#define WIDEST_PLAIN_TUPLE 6

const char *bh_kind_name(enum bh_kind kind)
{
	static const char *const names[] = {
		[BH_INVALID] = "unreadable",
		[BH_SMALL] = "integer",
		[BH_ATOM] = "atom",
		[BH_NIL] = "list",
		[BH_CATCH] = "catch",
		[BH_PID] = "pid",
		[BH_PORT] = "port",
		[BH_CONS] = "list",
		[BH_TUPLE] = "tuple",
		[BH_BIG] = "integer",
		[BH_FLOAT] = "float",
		[BH_REF] = "reference",
		[BH_REMOTE_REF] = "reference",
		[BH_FUN] = "fun",
		[BH_EXPORT] = "fun",
		[BH_FUN_LINK] = "fun",
		[BH_FLAT_MAP] = "map",
		[BH_HASH_MAP] = "map",
		[BH_MAP_NODE] = "map",
		[BH_RECORD] = "record",
	};
	return bh_is_binary(kind) ? "binary" : names[kind];
}

void bh_put_blanks(bh_text *out, struct bh_style style, uint64_t count)
{
	for (uint64_t i = 0; i < count && count <= BH_MOST_BLANKS; i++)
		bh_text_printf(out, "%s_", bh_comma(style));
	if (count > BH_MOST_BLANKS)
		bh_text_printf(out, "%s_ x%d", bh_comma(style), (int)count);
}

void bh_put_shape(bh_text *out, struct bh_process *process, struct bh_style style,
		  const struct bh_object *object)
{
	struct bh_node *node = process->node;
	bh_term module = bh_struct_module(process, object);
	struct bh_fun fun;
	struct bh_record_type type;
	if (module) {
		bh_put_struct_name(out, bh_plain_atom(node, style, module));
		bh_text_add(out, "{}");
	} else if (object->kind == BH_TUPLE && bh_tuple_tag(object)) {
		BH_PUSH(*out, '{');
		bh_put_atom(out, node, style, object->children[0]);
		bh_put_blanks(out, style, object->child_count - 1);
		BH_PUSH(*out, '}');
	} else if (bh_open_fun(process, object, &fun)) {
		bh_put_fun(out, node, style, &fun);
	} else if (object->kind == BH_RECORD && bh_open_record(process, object, &type)) {
		style.is_elixir = false;
		BH_PUSH(*out, '#');
		bh_put_atom(out, node, style, type.module);
		BH_PUSH(*out, ':');
		bh_put_atom(out, node, style, type.name);
		bh_text_add(out, "{}");
	} else {
		bh_text_add(out, bh_kind_name(object->kind));
	}
}

// The recursion below ends at BH_DEEPEST_SHAPE, however deep the term is.
// NOLINTBEGIN(misc-no-recursion)

struct shaper {
	bh_text *out;
	struct bh_process *process;
	struct bh_style style;
};

static void put_nested(struct shaper *shaper, bh_term term, unsigned depth);

static bool first_pair(struct bh_process *process, const struct bh_object *map, bh_term pair[2])
{
	const bh_term *keys = map->kind == BH_FLAT_MAP ? bh_map_keys(process, map) : NULL;
	struct bh_object at = *map;
	for (int depth = 0; !keys && depth < 32 && at.child_count && at.kind != BH_CONS; depth++)
		at = bh_open(process, at.children[0]);
	if (!map->words[1] || (!keys && at.kind != BH_CONS))
		return false;
	pair[0] = keys ? keys[0] : at.children[0];
	pair[1] = at.children[1];
	return true;
}

static void put_pair(struct shaper *shaper, bh_term key, bh_term value, unsigned depth)
{
	put_nested(shaper, key, depth + 1);
	bh_text_add(shaper->out, " => ");
	put_nested(shaper, value, depth + 1);
}

// The one with the longest text, so that the order of the keys, which is data, makes no difference.
static void put_richest_pair(struct shaper *shaper, const bh_term *keys,
			     const struct bh_object *map, unsigned depth)
{
	bh_text *out = shaper->out;
	size_t start = out->count;
	for (uint64_t i = 1; i < map->child_count; i++) {
		size_t best = out->count - start;
		put_pair(shaper, keys[i - 1], map->children[i], depth);
		size_t size = out->count - start - best;
		char *text = out->at + start;
		bool is_better =
			size > best || (size == best && memcmp(text + best, text, size) < 0);
		if (is_better)
			memmove(text, text + best, size);
		out->count = start + (is_better ? size : best);
	}
}

static void put_nested_map(struct shaper *shaper, const struct bh_object *map, unsigned depth)
{
	struct bh_style style = shaper->style;
	const bh_term *keys = map->kind == BH_FLAT_MAP ? bh_map_keys(shaper->process, map) : NULL;
	uint64_t named = 0;
	while (keys && named < map->words[1] && bh_is_atom(keys[named]))
		named++;
	bh_term pair[2];
	bh_text_add(shaper->out, style.is_elixir ? "%{" : "#{");
	if (named && named == map->words[1]) {
		for (uint64_t i = 0; i < bh_min(named, MOST_KEYS); i++) {
			bh_text_add(shaper->out, i ? bh_comma(style) : "");
			bh_put_field(shaper->out,
				     bh_plain_atom(shaper->process->node, style, keys[i]),
				     style.is_elixir);
		}
		if (named > MOST_KEYS)
			bh_text_printf(shaper->out, "%s...", bh_comma(style));
	} else if (keys && map->words[1] <= LARGEST_FLAT_MAP) {
		put_richest_pair(shaper, keys, map, depth);
	} else if (first_pair(shaper->process, map, pair)) {
		put_pair(shaper, pair[0], pair[1], depth);
	}
	BH_PUSH(*shaper->out, '}');
}

static void put_nested(struct shaper *shaper, bh_term term, unsigned depth)
{
	struct bh_process *process = shaper->process;
	struct bh_object object = bh_open(process, term);
	bool may_nest = depth < BH_DEEPEST_SHAPE;
	if (may_nest && object.kind == BH_CONS) {
		BH_PUSH(*shaper->out, '[');
		put_nested(shaper, object.children[0], depth + 1);
		BH_PUSH(*shaper->out, ']');
	} else if (may_nest && bh_is_map(object.kind) && !bh_struct_module(process, &object)) {
		put_nested_map(shaper, &object, depth);
	} else if (may_nest && object.kind == BH_TUPLE && !bh_tuple_tag(&object) &&
		   object.child_count <= WIDEST_PLAIN_TUPLE) {
		BH_PUSH(*shaper->out, '{');
		for (uint64_t i = 0; i < object.child_count; i++) {
			bh_text_add(shaper->out, i ? bh_comma(shaper->style) : "");
			put_nested(shaper, object.children[i], depth + 1);
		}
		BH_PUSH(*shaper->out, '}');
	} else {
		bh_put_shape(shaper->out, process, shaper->style, &object);
	}
}

void bh_put_nested_shape(bh_text *out, struct bh_process *process, struct bh_style style,
			 bh_term term)
{
	put_nested(&(struct shaper){.out = out, .process = process, .style = style}, term, 0);
}

// NOLINTEND(misc-no-recursion)
