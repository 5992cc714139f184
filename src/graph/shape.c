#include "graph/shape.h"

#include "base/utf8.h"
#include "model/redacted.h"

#include <xxhash.h>

#define LARGEST_FLAT_MAP 32
#define MOST_BLANKS 12
#define MOST_KEYS 4
#define WIDEST_PLAIN_TUPLE 6

static const char *comma(struct bh_style style)
{
	return style.is_elixir ? ", " : ",";
}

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

static void put_blanks(bh_text *out, struct bh_style style, uint64_t count)
{
	for (uint64_t i = 0; i < count && count <= MOST_BLANKS; i++)
		bh_text_printf(out, "%s_", comma(style));
	if (count > MOST_BLANKS)
		bh_text_printf(out, "%s_ x%d", comma(style), (int)count);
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
		put_blanks(out, style, object->child_count - 1);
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
	bh_text *out; // or NULL
	struct bh_process *process;
	struct bh_style style;
	uint64_t hash;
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
			bh_text_add(shaper->out, i ? comma(style) : "");
			bh_put_field(shaper->out,
				     bh_plain_atom(shaper->process->node, style, keys[i]),
				     style.is_elixir);
		}
		if (named > MOST_KEYS)
			bh_text_printf(shaper->out, "%s...", comma(style));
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
			bh_text_add(shaper->out, i ? comma(shaper->style) : "");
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
	put_nested(&(struct shaper){out, process, style, 0}, term, 0);
}

// Messages. One that is still encoded must get the text that it will have once it is decoded.

static void emit(struct shaper *shaper, const char *text)
{
	shaper->hash = bh_mix(shaper->hash, (uintptr_t)text);
	if (shaper->out)
		bh_text_add(shaper->out, text);
}

// Under a tag such as '$gen_call', a bare atom is the request.
static bool names_requests(struct bh_bytes tag)
{
	return bh_bytes_begin(tag, "$");
}

static void emit_term(struct shaper *shaper, bh_term term, unsigned depth, bool with_atoms)
{
	struct bh_process *process = shaper->process;
	struct bh_object object = bh_open(process, term);
	bh_term module = depth < BH_DEEPEST_SHAPE ? bh_struct_module(process, &object) : BH_NONE;
	bool is_tuple = object.kind == BH_TUPLE && object.child_count <= MOST_BLANKS;
	if (module || (object.kind == BH_ATOM && with_atoms)) {
		shaper->hash = bh_mix(shaper->hash, module ? ~module : term);
		if (shaper->out && module)
			bh_put_shape(shaper->out, process, shaper->style, &object);
		else if (shaper->out)
			bh_put_atom(shaper->out, process->node, shaper->style, term);
	} else if (is_tuple && depth < BH_DEEPEST_SHAPE && (!depth || bh_tuple_tag(&object))) {
		bool has_requests =
			names_requests(bh_atom_text(process->node, bh_tuple_tag(&object)));
		emit(shaper, "{");
		for (uint64_t i = 0; i < object.child_count; i++) {
			emit(shaper, i ? comma(shaper->style) : "");
			emit_term(shaper, object.children[i], depth + 1, !i || has_requests);
		}
		emit(shaper, "}");
	} else if (depth < BH_DEEPEST_SHAPE &&
		   (object.kind == BH_RECORD ||
		    (object.kind == BH_TUPLE && bh_tuple_tag(&object)))) {
		shaper->hash = bh_mix(bh_mix(shaper->hash, object.words[0]), object.words[1]);
		if (shaper->out)
			bh_put_shape(shaper->out, process, shaper->style, &object);
	} else {
		emit(shaper, depth ? "_" : bh_kind_name(object.kind));
	}
}

enum bh_kind bh_encoded_kind(enum bh_etf_tag tag)
{
	static const uint8_t kinds[128] = {
		[BH_ETF_RECORD] = BH_RECORD,     [BH_ETF_FLOAT] = BH_FLOAT,
		[BH_ETF_BITS] = BH_SLICE,        [BH_ETF_PID] = BH_PID,
		[BH_ETF_PORT] = BH_PORT,         [BH_ETF_REF] = BH_REF,
		[BH_ETF_BYTE] = BH_SMALL,        [BH_ETF_INTEGER] = BH_SMALL,
		[BH_ETF_SMALL_TUPLE] = BH_TUPLE, [BH_ETF_TUPLE] = BH_TUPLE,
		[BH_ETF_NIL] = BH_NIL,           [BH_ETF_STRING] = BH_CONS,
		[BH_ETF_LIST] = BH_CONS,         [BH_ETF_BINARY] = BH_SLICE,
		[BH_ETF_SMALL_BIG] = BH_BIG,     [BH_ETF_BIG] = BH_BIG,
		[BH_ETF_FUN] = BH_FUN,           [BH_ETF_EXPORT] = BH_FUN,
		[BH_ETF_MAP] = BH_FLAT_MAP,      [BH_ETF_WIDE_PORT] = BH_PORT,
	};
	return kinds[tag];
}

bool bh_encoded_atom(struct bh_node *node, struct bh_style style, struct bh_bytes input,
		     bh_text *text)
{
	struct bh_etf_token token;
	if (!bh_etf_next(&input, &token) || !bh_etf_is_atom(token.tag))
		return false;
	bh_etf_atom_text(&token, text);
	BH_EACH(cookie, node->cookies) {
		if (bh_atom_is(node, *cookie, bh_text_string(text))) {
			text->count = 0;
			bh_text_add(text, bh_plain_atom(node, style, *cookie).at);
		}
	}
	bh_text_string(text);
	return true;
}

bool bh_encoded_struct(struct bh_node *node, struct bh_style style, struct bh_bytes pairs,
		       uint64_t count, bh_text *module)
{
	for (uint64_t i = 0; i < count && count <= BH_LARGEST_STRUCT; i++) {
		BH_AUTO_TEXT bh_text key = {0};
		bool is_it =
			bh_encoded_atom(node, style, pairs, &key) && !strcmp(key.at, "__struct__");
		if (!bh_etf_skip(&pairs, 1))
			break;
		if (is_it)
			return bh_encoded_atom(node, style, pairs, module);
		bh_etf_skip(&pairs, 1);
	}
	return false;
}

// From the elements of {'$redacted', Kind, Bytes, Class}.
static void put_redacted_kind(struct shaper *shaper, struct bh_bytes elements, unsigned depth)
{
	BH_AUTO_TEXT bh_text kind = {0};
	if (depth || !bh_etf_skip(&elements, 1) ||
	    !bh_encoded_atom(shaper->process->node, shaper->style, elements, &kind))
		BH_PUSH(*shaper->out, '_');
	else
		bh_text_escape(shaper->out, (struct bh_bytes){kind.at, kind.count}, 0);
}

static void put_encoded(struct shaper *shaper, struct bh_bytes *input, unsigned depth,
			bool with_atoms)
{
	bh_text *out = shaper->out;
	struct bh_node *node = shaper->process->node;
	BH_AUTO_TEXT bh_text name = {0};
	bool is_atom = with_atoms && bh_encoded_atom(node, shaper->style, *input, &name);
	struct bh_etf_token token;
	if (!bh_etf_next(input, &token))
		return;
	enum bh_kind kind = depth < BH_DEEPEST_SHAPE ? bh_encoded_kind(token.tag) : BH_INVALID;
	bool is_tagged = kind == BH_TUPLE && token.length && token.length <= BH_WIDEST_RECORD &&
			 bh_encoded_atom(node, shaper->style, *input, &name);
	if (is_atom) {
		bh_put_atom_text(out, (struct bh_bytes){name.at, name.count},
				 shaper->style.is_elixir);
	} else if (is_tagged && node->is_redacted && !strcmp(name.at, BH_REDACTED_TAG)) {
		put_redacted_kind(shaper, *input, depth);
	} else if (kind == BH_TUPLE && token.length <= MOST_BLANKS && (!depth || is_tagged)) {
		BH_PUSH(*out, '{');
		for (uint64_t i = 0; i < token.length; i++) {
			bh_text_add(out, i ? comma(shaper->style) : "");
			put_encoded(shaper, input, depth + 1,
				    !i || names_requests((struct bh_bytes){name.at, name.count}));
		}
		BH_PUSH(*out, '}');
		return;
	} else if (is_tagged) {
		BH_PUSH(*out, '{');
		bh_put_atom_text(out, (struct bh_bytes){name.at, name.count},
				 shaper->style.is_elixir);
		put_blanks(out, shaper->style, token.length - 1);
		BH_PUSH(*out, '}');
	} else if (kind == BH_FLAT_MAP &&
		   bh_encoded_struct(node, shaper->style, *input, token.length, &name)) {
		bh_put_struct_name(out, (struct bh_bytes){name.at, name.count});
		bh_text_add(out, "{}");
	} else {
		bh_text_add(out, depth ? "_" : bh_kind_name(kind));
	}
	if (depth)
		bh_etf_skip(input, token.children);
}

// NOLINTEND(misc-no-recursion)

uint64_t bh_message_shape(bh_text *out, struct bh_process *process, struct bh_style style,
			  const struct bh_message *message)
{
	struct shaper shaper = {out, process, style, 0};
	if (!message->encoded) {
		emit_term(&shaper, message->term, 0, true);
		return shaper.hash;
	}
	BH_AUTO_TEXT bh_text text = {0};
	struct bh_bytes input = process->encoded.at[message->encoded - 1].bytes;
	shaper.out = &text;
	put_encoded(&shaper, &input, 0, true);
	if (out)
		bh_text_append(out, text.at, text.count);
	return XXH3_64bits(text.at, text.count);
}
