#include "beam/wording.h"

#define MOST_STEPS 3 // into a term; with more it is only "part of" that

static bool is_part(const struct bh_origin_entry *entry)
{
	return entry->kind >= BH_OF_ELEMENT && entry->kind <= BH_OF_REST;
}

static void put_step(bh_text *out, const struct bh_origins *origins,
		     const struct bh_origin_entry *part)
{
	const struct bh_origin_entry *key = &origins->all.at[part->right];
	if (part->kind == BH_OF_ELEMENT)
		bh_text_printf(out, "element %u of ", part->number + 1);
	else if (part->kind == BH_OF_KEY && key->kind == BH_OF_ATOM)
		bh_text_printf(out, "key %.*s of ", (int)key->text.size, key->text.at);
	else if (part->kind == BH_OF_KEY)
		bh_text_add(out, "a value in ");
	else if (part->kind == BH_OF_HEAD)
		bh_text_add(out, origins->all.at[part->left].kind == BH_OF_REST ? "an element of "
										: "the head of ");
	else
		bh_text_add(out, part->kind == BH_OF_TAIL ? "the tail of " : "the rest of ");
}

static void put_argument(bh_text *out, const struct bh_origin_entry *argument,
			 const struct bh_function *function)
{
	bh_text_printf(out, "argument %u", argument->number + 1);
	if (argument->line == BH_OF_FUNCTION)
		bh_text_add(out, bh_is_lifted(function) ? " of the enclosing function" : "");
	else if (argument->line != function->line || !function->is_fun || argument->is_ambiguous)
		bh_text_printf(out, " of a fun at line %u", argument->line);
}

static bool put_whole(bh_text *out, const struct bh_origin_entry *whole,
		      const struct bh_function *function)
{
	if (whole->kind == BH_OF_ARGUMENT)
		put_argument(out, whole, function);
	else if (whole->kind == BH_OF_CALL && bh_bytes_are(whole->text, BH_NEW_BINARY))
		bh_text_printf(out, "the binary built at line %u", whole->line);
	else if (whole->kind == BH_OF_CALL)
		bh_text_printf(out, "the result of the %s at line %u",
			       bh_bytes_are(whole->text, BH_COMPREHENSION) ? "comprehension"
									   : "call",
			       whole->line);
	else if (whole->kind == BH_OF_FUN)
		bh_text_printf(out, "the fun at line %u", whole->line);
	else if (whole->kind == BH_RECEIVED)
		bh_text_add(out, "a received message");
	else if (whole->kind == BH_OF_CONS || whole->kind == BH_OF_TUPLE ||
		 whole->kind == BH_OF_UPDATE)
		bh_text_add(out, "a term built in this function");
	else
		return false;
	return true;
}

void bh_put_origin(bh_text *out, const struct bh_origins *origins, bh_origin origin,
		   const struct bh_function *function)
{
	const struct bh_origin_entry *all = origins->all.at;
	size_t start = out->count;
	for (unsigned steps = 0; is_part(&all[origin]); steps++) {
		if (steps < MOST_STEPS) {
			put_step(out, origins, &all[origin]);
		} else {
			out->count = start;
			bh_text_add(out, "part of ");
		}
		bool is_element = all[origin].kind == BH_OF_HEAD;
		origin = all[origin].left;
		if (is_element && all[origin].kind == BH_OF_REST)
			origin = all[origin].left;
	}
	if (!put_whole(out, &all[origin], function))
		out->count = start;
}
