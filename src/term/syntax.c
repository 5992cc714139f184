#include "term/syntax.h"

#include "base/utf8.h"

#include <inttypes.h>
#include <stdio.h>

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define WORD LOWER UPPER "0123456789_"
#define ELIXIR_PREFIX "Elixir."
#define COOKIE "$cookie"
#define ANY_ATOM "$atom"

struct bh_bytes bh_plain_name(struct bh_node *node, struct bh_style style, bh_term name)
{
	if (!style.show_data && bh_is_cookie(node, name) && !bh_atom_is(node, name, "nocookie"))
		return bh_bytes_of(COOKIE);
	struct bh_bytes text = bh_atom_text(node, name);
	return text.at ? text : bh_bytes_of("$unreadable");
}

struct bh_bytes bh_plain_atom(struct bh_node *node, struct bh_style style, bh_term atom)
{
	return !style.show_data && node->has_unknown_cookies && !bh_is_cookie(node, atom)
		       ? bh_bytes_of(ANY_ATOM)
		       : bh_plain_name(node, style, atom);
}

struct bh_bytes bh_plain_atom_text(struct bh_node *node, struct bh_style style,
				   struct bh_bytes text)
{
	if (style.show_data)
		return text;
	BH_EACH(cookie, node->cookies) {
		struct bh_bytes own = bh_atom_text(node, *cookie);
		if (own.at && own.size == text.size && !memcmp(own.at, text.at, text.size))
			return bh_bytes_of(COOKIE);
	}
	return node->has_unknown_cookies ? bh_bytes_of(ANY_ATOM) : text;
}

void bh_put_quoted(bh_text *out, struct bh_bytes text, char quote)
{
	BH_PUSH(*out, quote);
	bh_text_escape(out, text, quote);
	BH_PUSH(*out, quote);
}

static bool is_made_of(struct bh_bytes text, const char *first, const char *rest)
{
	for (size_t i = 0; i < text.size; i++) {
		if (!text.at[i] || !strchr(i ? rest : first, text.at[i]))
			return false;
	}
	return text.size;
}

static bool is_reserved(struct bh_bytes text)
{
	static const char *const words[] = {
		"after",   "and",  "andalso", "band",  "begin", "bnot", "bor",  "bsl",
		"bsr",     "bxor", "case",    "catch", "cond",  "div",  "else", "end",
		"fun",     "if",   "let",     "maybe", "not",   "of",   "or",   "orelse",
		"receive", "rem",  "try",     "when",  "xor"};
	for (size_t i = 0; i < BH_COUNT(words); i++) {
		if (text.at[0] == words[i][0] && bh_bytes_are(text, words[i]))
			return true;
	}
	return false;
}

static bool put_alias(bh_text *out, struct bh_bytes text)
{
	if (!bh_bytes_begin(text, ELIXIR_PREFIX))
		return false;
	struct bh_bytes alias = {text.at + strlen(ELIXIR_PREFIX),
				 text.size - strlen(ELIXIR_PREFIX)};
	if (!is_made_of(alias, UPPER, WORD "."))
		return false;
	bh_text_append(out, alias.at, alias.size);
	return true;
}

void bh_put_field(bh_text *out, struct bh_bytes text, bool is_elixir)
{
	struct bh_bytes stem = text;
	if (is_elixir && text.size &&
	    (text.at[text.size - 1] == '?' || text.at[text.size - 1] == '!'))
		stem.size--;
	if (is_made_of(stem, LOWER "_", is_elixir ? WORD : WORD "@"))
		bh_text_append(out, text.at, text.size);
	else
		bh_put_quoted(out, text, is_elixir ? '"' : '\'');
}

void bh_put_atom_text(bh_text *out, struct bh_bytes text, bool is_elixir)
{
	if (!is_elixir) {
		if (is_made_of(text, LOWER, WORD "@") && !is_reserved(text))
			bh_text_append(out, text.at, text.size);
		else
			bh_put_quoted(out, text, '\'');
	} else if (!put_alias(out, text)) {
		if (!bh_bytes_are(text, "nil") && !bh_bytes_are(text, "true") &&
		    !bh_bytes_are(text, "false"))
			BH_PUSH(*out, ':');
		bh_put_field(out, text, true);
	}
}

void bh_put_atom(bh_text *out, struct bh_node *node, struct bh_style style, bh_term atom)
{
	bh_put_atom_text(out, bh_plain_atom(node, style, atom), style.is_elixir);
}

void bh_put_name(bh_text *out, struct bh_node *node, struct bh_style style, bh_term name)
{
	bh_put_atom_text(out, bh_plain_name(node, style, name), style.is_elixir);
}

void bh_put_struct_name(bh_text *out, struct bh_bytes module)
{
	BH_PUSH(*out, '%');
	bh_put_atom_text(out, module, true);
}

void bh_put_identity(bh_text *out, struct bh_node *node, const struct bh_object *object)
{
	struct bh_identity id;
	bh_text_add(out, object->kind == BH_PID    ? "<"
			 : object->kind == BH_PORT ? "#Port<"
						   : "#Ref<");
	if (!node->operations->identity(node, object, &id)) {
		bh_text_add(out, "?>");
		return;
	}
	bh_text_printf(out, "%" PRIu64, id.node == node->name ? 0 : bh_atom_index(id.node));
	if (object->kind == BH_PID)
		bh_text_printf(out, ".%u.%u", id.numbers[0], id.numbers[1]);
	else if (object->kind == BH_PORT)
		bh_text_printf(out, ".%" PRIu64, (uint64_t)id.numbers[1] << 32 | id.numbers[0]);
	for (unsigned i = id.count; i && object->kind != BH_PID && object->kind != BH_PORT; i--)
		bh_text_printf(out, ".%u", id.numbers[i - 1]);
	BH_PUSH(*out, '>');
}

struct bh_figure bh_show_pid(struct bh_node *node, bh_term local_pid)
{
	struct bh_identity id = {0};
	struct bh_figure figure;
	node->operations->identity(node, &(struct bh_object){.kind = BH_PID, .term = local_pid},
				   &id);
	snprintf(figure.text, sizeof(figure.text), "<0.%u.%u>", id.numbers[0], id.numbers[1]);
	return figure;
}

void bh_put_function_text(bh_text *out, struct bh_bytes module, struct bh_bytes function,
			  unsigned arity, bool is_elixir)
{
	bh_put_atom_text(out, module, is_elixir);
	BH_PUSH(*out, is_elixir ? '.' : ':');
	// The compiler's names for funs and comprehensions read better bare.
	if (is_made_of(function, "-", WORD "-/$^?!"))
		bh_text_append(out, function.at, function.size);
	else
		bh_put_field(out, function, is_elixir);
	bh_text_printf(out, "/%u", arity);
}

void bh_put_function(bh_text *out, struct bh_node *node, struct bh_style style,
		     const struct bh_site *site)
{
	if (site)
		bh_put_function_text(out, bh_plain_name(node, style, site->module),
				     bh_plain_name(node, style, site->function), site->arity,
				     style.is_elixir);
	else
		BH_PUSH(*out, '?');
}

json_t *bh_name_to_json(struct bh_node *node, struct bh_style style, bh_term atom)
{
	return atom ? bh_json_text(bh_plain_name(node, style, atom)) : json_null();
}

json_t *bh_strings_to_json(const bh_strings *strings)
{
	json_t *list = json_array();
	BH_EACH(string, *strings)
		json_array_append_new(list, bh_json_text(bh_bytes_of(*string)));
	return list;
}

void bh_strings_from_json(const json_t *list, bh_strings *strings)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		const char *string = json_string_value(json_array_get(list, i));
		if (string)
			bh_strings_add(strings, "%s", string);
	}
}

json_t *bh_site_to_json(struct bh_node *node, struct bh_style style, const struct bh_site *site)
{
	const struct bh_site known = site ? *site : (struct bh_site){0};
	return json_pack(
		"{s:o, s:o, s:o, s:o, s:o}", "module", bh_name_to_json(node, style, known.module),
		"function", bh_name_to_json(node, style, known.function), "arity",
		site ? json_integer(known.arity) : json_null(), "file", bh_json_text(known.file),
		"line", known.line ? json_integer(known.line) : json_null());
}

void bh_put_fun(bh_text *out, struct bh_node *node, struct bh_style style, const struct bh_fun *fun)
{
	bh_text_add(out, style.is_elixir ? "&" : "fun ");
	if (fun->name) {
		bh_put_function(out, node, style,
				&(struct bh_site){.module = fun->module,
						  .function = fun->name,
						  .arity = fun->arity});
		return;
	}
	bh_put_name(out, node, style, fun->module);
	bh_text_printf(out, "%c-unloaded-%u-/%u", style.is_elixir ? '.' : ':', fun->index,
		       fun->arity);
}

void bh_put_source_function_text(bh_text *out, struct bh_bytes module, const char *name,
				 unsigned arity, bool is_elixir)
{
	const char *slash = *name == '-' ? strchr(name, '/') : NULL;
	char *rest = NULL;
	unsigned long outer_arity = slash ? strtoul(slash + 1, &rest, 10) : 0;
	if (!slash || *rest != '-') {
		bh_put_function_text(out, module, bh_bytes_of(name), arity, is_elixir);
		return;
	}
	bh_text_add(out, strstr(rest, "c$^")               ? "comprehension in "
			 : bh_starts_with(rest, "-after$") ? "after in "
			 : is_elixir                       ? "anonymous fn in "
							   : "fun in ");
	bh_put_function_text(out, module, (struct bh_bytes){name + 1, (size_t)(slash - name - 1)},
			     (unsigned)outer_arity, is_elixir);
}

void bh_put_source_function(bh_text *out, struct bh_node *node, struct bh_style style,
			    const struct bh_site *site)
{
	const char *name = site ? bh_plain_name(node, style, site->function).at : NULL;
	if (name && *name == '-')
		bh_put_source_function_text(out, bh_plain_name(node, style, site->module), name,
					    site->arity, style.is_elixir);
	else
		bh_put_function(out, node, style, site);
}
