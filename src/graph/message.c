#include "graph/message.h"

#include "base/utf8.h"
#include "term/etf_shape.h"
#include "term/redacted.h"

#include <xxhash.h>

struct shaper {
	bh_text *out; // or NULL
	struct bh_process *process;
	struct bh_style style;
	uint64_t hash;
};

// The recursion below ends at BH_DEEPEST_SHAPE, however deep the term is.
// NOLINTBEGIN(misc-no-recursion)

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
	bool is_tuple = object.kind == BH_TUPLE && object.child_count <= BH_MOST_BLANKS;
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
			emit(shaper, i ? bh_comma(shaper->style) : "");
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
	} else if (kind == BH_TUPLE && token.length <= BH_MOST_BLANKS && (!depth || is_tagged)) {
		BH_PUSH(*out, '{');
		for (uint64_t i = 0; i < token.length; i++) {
			bh_text_add(out, i ? bh_comma(shaper->style) : "");
			put_encoded(shaper, input, depth + 1,
				    !i || names_requests((struct bh_bytes){name.at, name.count}));
		}
		BH_PUSH(*out, '}');
		return;
	} else if (is_tagged) {
		BH_PUSH(*out, '{');
		bh_put_atom_text(out, (struct bh_bytes){name.at, name.count},
				 shaper->style.is_elixir);
		bh_put_blanks(out, shaper->style, token.length - 1);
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
	struct shaper shaper = {.out = out, .process = process, .style = style, .hash = 0};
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
