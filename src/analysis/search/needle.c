#include "analysis/search/needle.h"

#include "graph/shape.h"
#include "term/etf.h"

static bool is_made_of(const char *text, const char *characters)
{
	return !text[strspn(text, characters)];
}

// What begins like a term has to be one. A number or an atom that goes on, such as 10.0.0.1 or
// ::1, is text.
struct bh_error *bh_needle_init(struct bh_needle *needle, const char *what)
{
	*needle = (struct bh_needle){0};
	struct bh_pattern *pattern = &needle->pattern;
	struct bh_error *error = bh_pattern_init(pattern, what);
	if (error && strchr("{[<#%\"'", *what))
		return bh_error_hint(error, "To look for it as text, put it in double quotes, "
					    "inside those for the shell.");
	bool is_bare = error || (pattern->kind == BH_ATOM_PATTERN && !strchr(":'", *what));
	bh_error_destroy(error);
	if (error) {
		bh_pattern_deinit(pattern);
		pattern->kind = BH_ATOM_PATTERN;
		bh_text_add(&pattern->text, what);
	}
	bool is_text = pattern->kind >= BH_TEXT_PATTERN && pattern->kind <= BH_CHARLIST_PATTERN;
	if (pattern->kind == BH_ANY_PATTERN || (is_text && !pattern->text.count))
		return bh_error_create(BH_USAGE, "%s would match everything", what);
	needle->has_pattern = !is_text;
	if (is_text || is_bare)
		needle->text = (struct bh_bytes){pattern->text.at, pattern->text.count};
	return NULL;
}

struct bh_error *bh_needle_init_shape(struct bh_needle *needle, const char *shape)
{
	*needle = (struct bh_needle){.is_shape = true};
	bool is_named = bh_starts_with(shape, "fun ") || *shape == '&' || !strcmp(shape, "binary");
	for (enum bh_kind kind = BH_SMALL; kind <= BH_RECORD; kind++)
		is_named |=
			kind != BH_ATOM && kind != BH_CATCH && !strcmp(shape, bh_kind_name(kind));
	if (is_named) {
		needle->name = shape;
		return NULL;
	}
	needle->has_pattern = true;
	BH_TRY(bh_pattern_init(&needle->pattern, shape));
	if (needle->pattern.kind >= BH_TUPLE_PATTERN)
		return NULL;
	return bh_error_hint(
		bh_syntax_error(shape, shape, "a shape"),
		"Shapes are written as `beamheap proc` lists them: %%MyApp.User{}, {row,_,_}, "
		"#state{}, binary.");
}

void bh_needle_deinit(struct bh_needle *needle)
{
	bh_pattern_deinit(&needle->pattern);
}

static bool has_name(struct bh_process *process, const char *name, const struct bh_object *object)
{
	if (is_made_of(name, "abcdefghijklmnopqrstuvwxyz"))
		return object->words && !strcmp(name, bh_kind_name(object->kind)) &&
		       !bh_struct_module(process, object) &&
		       !(object->kind == BH_TUPLE && bh_tuple_tag(object));
	if (object->kind != BH_FUN && object->kind != BH_EXPORT)
		return false;
	BH_AUTO_TEXT bh_text shape = {0};
	bh_put_shape(&shape, process, (struct bh_style){.is_elixir = *name == '&'}, object);
	return !strcmp(bh_text_string(&shape), name);
}

bool bh_is_needle(struct bh_process *process, const struct bh_needle *needle,
		  const struct bh_object *object)
{
	if (needle->name)
		return has_name(process, needle->name, object);
	return needle->has_pattern && bh_matches_pattern(process, &needle->pattern, object->term);
}

static bool is_token(const struct bh_needle *needle, const struct bh_etf_token *token,
		     struct bh_bytes whole, const bh_text *integer)
{
	if (bh_etf_is_atom(token->tag)) {
		BH_AUTO_TEXT bh_text name = {0};
		bh_etf_atom_text(token, &name);
		return needle->has_pattern && needle->pattern.kind == BH_ATOM_PATTERN &&
		       bh_matches_atom_text(&needle->pattern,
					    (struct bh_bytes){bh_text_string(&name), name.count});
	}
	if (token->tag == BH_ETF_BINARY || token->tag == BH_ETF_BITS || token->tag == BH_ETF_STRING)
		return needle->text.at && token->length <= whole.size &&
		       memmem(whole.at + whole.size - token->length, token->length, needle->text.at,
			      needle->text.size);
	return integer->at && integer->count == whole.size &&
	       !memcmp(integer->at, whole.at, whole.size);
}

uint64_t bh_count_encoded(const struct bh_needle *needle, struct bh_bytes message)
{
	BH_AUTO_TEXT bh_text integer = {0};
	if (needle->pattern.small)
		bh_etf_put_integer(&integer, bh_small_value(needle->pattern.small));
	else if (!needle->text.at && needle->pattern.kind != BH_ATOM_PATTERN)
		return BH_UNKNOWN;
	uint64_t count = 0;
	struct bh_etf_token token;
	for (const char *start = message.at; message.size; start = message.at) {
		if (!bh_etf_next(&message, &token))
			return BH_UNKNOWN;
		count += is_token(needle, &token,
				  (struct bh_bytes){start, (size_t)(message.at - start)}, &integer);
	}
	return count;
}
