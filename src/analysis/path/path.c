#include "analysis/path/path.h"

#include <ctype.h>

#define DIGITS "0123456789"

static size_t word_size(const char *text)
{
	size_t size = 0;
	while (isalnum((uint8_t)text[size]) || text[size] & 0x80 ||
	       (text[size] && strchr("_@?!", text[size])))
		size++;
	return size;
}

static const char *skip_number(const char *at, char mark)
{
	return *at == mark && isdigit((uint8_t)at[1]) ? at + 1 + strspn(at + 1, DIGITS) : at;
}

// A frame has dots of its own, and ends with its arity, its line, and which of its kind it is:
// MyApp.Cache.-load/2-fun-0-/1:44#2. Any other root is a word.
static size_t root_size(const char *text)
{
	char quote = 0;
	for (const char *at = text; *at && (quote || *at != '['); at++) {
		if (quote) {
			quote = *at == quote ? 0 : quote;
			at += *at == '\\' && at[1];
		} else if (*at == '\'' || *at == '"') {
			quote = *at;
		} else if (skip_number(at, '/') != at) {
			const char *end = skip_number(skip_number(skip_number(at, '/'), ':'), '#');
			if (!*end || *end == '.' || *end == '[')
				return (size_t)(end - text);
		}
	}
	return (size_t)(skip_number(text + word_size(text), '#') - text);
}

static struct bh_error *take_name(struct bh_step *step, const char *whole, const char **at)
{
	size_t size = word_size(*at);
	step->kind = BH_NAME_STEP;
	step->pattern.kind = BH_ATOM_PATTERN;
	if (**at == '\'' || **at == '"')
		return bh_take_quoted(&step->pattern.text, whole, at);
	if (!size)
		return bh_syntax_error(whole, *at, "a field's name or an element's number");
	bh_text_append(&step->pattern.text, *at, size);
	bh_text_string(&step->pattern.text);
	if (strspn(*at, DIGITS) == size) {
		step->kind = BH_NUMBER_STEP;
		step->number = strtoull(*at, NULL, 10);
	}
	*at += size;
	return NULL;
}

static struct bh_error *take_step(struct bh_step *step, const char *whole, const char **at)
{
	if (**at != '.' && **at != '[')
		return bh_syntax_error(whole, *at, "a dot or [");
	if (*(*at)++ == '.')
		return take_name(step, whole, at);
	if (**at == '*' || bh_starts_with(*at, "keys]")) {
		step->kind = **at == '*' ? BH_EACH_STEP : BH_KEYS_STEP;
		*at += **at == '*' ? 1 : strlen("keys");
	} else {
		step->kind = BH_KEY_STEP;
		BH_TRY(bh_pattern_take(&step->pattern, whole, at));
	}
	if (**at != ']')
		return bh_syntax_error(whole, *at, "]");
	++*at;
	return NULL;
}

struct bh_error *bh_path_init(struct bh_path *path, const char *text)
{
	const char *at = text + root_size(text);
	*path = (struct bh_path){.text = text, .root = bh_format("%.*s", (int)(at - text), text)};
	if (at == text)
		return bh_syntax_error(text, at, "a root, such as state, mailbox or a frame,");
	while (*at) {
		if (path->steps.count == BH_MOST_STEPS)
			return bh_syntax_error(text, at, "the end of the path");
		BH_PUSH(path->steps, (struct bh_step){.start = (size_t)(at - text)});
		BH_TRY(take_step(&BH_LAST(path->steps), text, &at));
		BH_LAST(path->steps).end = (size_t)(at - text);
	}
	return NULL;
}

void bh_path_deinit(struct bh_path *path)
{
	BH_EACH(step, path->steps)
		bh_pattern_deinit(&step->pattern);
	free(path->steps.at);
	free(path->root);
}

bool bh_path_has_step(const struct bh_path *path, enum bh_step_kind kind, size_t from)
{
	for (size_t i = from; i < path->steps.count; i++) {
		if (path->steps.at[i].kind == kind)
			return true;
	}
	return false;
}
