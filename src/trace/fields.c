#include "trace/fields.h"

#include "term/syntax.h"

#include <inttypes.h>

struct bh_bytes bh_traced_text(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);
	return (struct bh_bytes){json_string_value(value), json_string_length(value)};
}

uint64_t bh_traced_number(const json_t *object, const char *key)
{
	const json_t *value = json_object_get(object, key);
	return json_is_integer(value) && json_integer_value(value) >= 0
		       ? (uint64_t)json_integer_value(value)
		       : BH_UNKNOWN;
}

bool bh_traced_is_elixir(const char *syntax, struct bh_bytes atom)
{
	return syntax ? !strcmp(syntax, "elixir") : bh_bytes_begin(atom, "Elixir.");
}

void bh_put_traced_frame(bh_text *out, const char *syntax, const json_t *frame)
{
	const char *library = bh_traced_text(frame, "library").at;
	struct bh_bytes module = bh_traced_text(frame, "module");
	struct bh_bytes function = bh_traced_text(frame, "function");
	if (library && function.at)
		bh_text_printf(out, "%s in %s", function.at, library);
	else if (library)
		bh_text_printf(out, "%s + 0x%" PRIx64, library, bh_traced_number(frame, "offset"));
	else if (module.at && function.at)
		bh_put_function_text(out, module, function,
				     (unsigned)bh_traced_number(frame, "arity"),
				     bh_traced_is_elixir(syntax, module));
	else
		BH_PUSH(*out, '?');
}
