#include "term/match.h"

#include "base/utf8.h"

#define ELIXIR_PREFIX "Elixir."

static bool is_text(const struct bh_pattern *pattern, const void *bytes, size_t size)
{
	return size == pattern->text.count && (!size || !memcmp(bytes, pattern->text.at, size));
}

bool bh_matches_atom_text(const struct bh_pattern *atom, struct bh_bytes text)
{
	const size_t prefix = strlen(ELIXIR_PREFIX);
	return text.at && (is_text(atom, text.at, text.size) ||
			   (atom->is_alias && bh_bytes_begin(text, ELIXIR_PREFIX) &&
			    is_text(atom, text.at + prefix, text.size - prefix)));
}

bool bh_list_begins(struct bh_process *process, bh_term *list, struct bh_bytes text)
{
	while (text.size) {
		uint32_t character = 0;
		size_t size = bh_decode_utf8(text, &character);
		struct bh_object cell = bh_open(process, *list);
		if (!size || cell.kind != BH_CONS || cell.children[0] != bh_make_small(character))
			return false;
		*list = cell.children[1];
		text = (struct bh_bytes){text.at + size, text.size - size};
	}
	return true;
}

static bool is_charlist(struct bh_process *process, const struct bh_pattern *pattern, bh_term term)
{
	return bh_list_begins(process, &term,
			      (struct bh_bytes){pattern->text.at, pattern->text.count}) &&
	       term == BH_NIL_TERM;
}

static bool is_binary(struct bh_process *process, const struct bh_pattern *pattern,
		      const struct bh_object *object)
{
	struct bh_bits bits;
	if (!bh_open_bits(process, object, &bits) || bits.size != 8 * pattern->text.count)
		return false;
	BH_AUTO_FREE uint8_t *bytes = bh_alloc(pattern->text.count + 1, 1);
	return bh_read_bits(process, &bits, 0, pattern->text.count, bytes) &&
	       is_text(pattern, bytes, pattern->text.count);
}

static bool is_identity(struct bh_node *node, const struct bh_pattern *pattern,
			const struct bh_object *object)
{
	struct bh_identity identity;
	if ((object->kind != BH_PID && object->kind != BH_PORT && object->kind != BH_REF &&
	     object->kind != BH_REMOTE_REF) ||
	    !node->operations->identity(node, object, &identity) ||
	    identity.numbers[0] != pattern->number)
		return false;
	BH_AUTO_TEXT bh_text text = {0};
	bh_put_identity(&text, node, object);
	return is_text(pattern, text.at, text.count);
}

static bool is_atom(struct bh_node *node, const struct bh_pattern *pattern, bh_term term)
{
	return bh_matches_atom_text(pattern, bh_atom_text(node, term));
}

static bool is_record(struct bh_process *process, const struct bh_pattern *pattern,
		      const struct bh_object *object)
{
	struct bh_node *node = process->node;
	bool has_module = pattern->children.count == 2;
	struct bh_record_type type;
	if (object->kind == BH_TUPLE)
		return !has_module && object->child_count &&
		       is_atom(node, pattern->children.at, object->children[0]);
	return object->kind == BH_RECORD && bh_open_record(process, object, &type) &&
	       is_atom(node, &BH_LAST(pattern->children), type.name) &&
	       (!has_module || is_atom(node, pattern->children.at, type.module));
}

// The recursion below follows the pattern, and so ends at BH_DEEPEST_PATTERN.
// NOLINTBEGIN(misc-no-recursion)

static bool is_list(struct bh_process *process, const struct bh_pattern *pattern, bh_term term)
{
	if (!pattern->children.count)
		return term == BH_NIL_TERM;
	for (size_t i = 0; i + 1 < pattern->children.count; i++) {
		struct bh_object cell = bh_open(process, term);
		if (cell.kind != BH_CONS ||
		    !bh_matches_pattern(process, &pattern->children.at[i], cell.children[0]))
			return false;
		term = cell.children[1];
	}
	return bh_matches_pattern(process, &BH_LAST(pattern->children), term);
}

static bool has_pairs(struct bh_process *process, const struct bh_pattern *pattern,
		      const struct bh_object *map)
{
	const struct bh_pattern *wanted = pattern->children.at;
	if (!wanted)
		return true;
	if (map->kind == BH_HASH_MAP && map->words[1] > BH_LARGEST_STRUCT &&
	    wanted->kind == BH_ATOM_PATTERN &&
	    bh_matches_atom_text(wanted, bh_bytes_of("__struct__")))
		return false;
	bh_words pairs = {0};
	bool has_all = bh_map_pairs(process, map, &pairs);
	for (size_t i = 0; has_all && i < pattern->children.count; i += 2) {
		has_all = false;
		for (size_t k = 0; k < pairs.count && !has_all; k += 2)
			has_all = bh_matches_pattern(process, &wanted[i], pairs.at[k]) &&
				  bh_matches_pattern(process, &wanted[i + 1], pairs.at[k + 1]);
	}
	free(pairs.at);
	return has_all;
}

static bool has_elements(struct bh_process *process, const struct bh_pattern *pattern,
			 const struct bh_object *tuple)
{
	bool has_all = tuple->child_count == pattern->children.count;
	for (size_t i = 0; has_all && i < pattern->children.count; i++)
		has_all = bh_matches_pattern(process, &pattern->children.at[i], tuple->children[i]);
	return has_all;
}

bool bh_matches_pattern(struct bh_process *process, const struct bh_pattern *pattern, bh_term term)
{
	if (pattern->kind == BH_ANY_PATTERN)
		return true;
	if (pattern->kind == BH_ATOM_PATTERN)
		return is_atom(process->node, pattern, term);
	if (pattern->small)
		return term == pattern->small;
	struct bh_object object = bh_open(process, term);
	switch (pattern->kind) {
	case BH_INTEGER_PATTERN:
		return object.kind == BH_BIG &&
		       bh_big_is_negative(&object) == pattern->is_negative &&
		       is_text(pattern, object.words + 1, (object.size_words - 1) * BH_WORD);
	case BH_FLOAT_PATTERN:
		return object.kind == BH_FLOAT &&
		       object.words[1] == bh_load(&pattern->real, 0, sizeof(pattern->real));
	case BH_TEXT_PATTERN:
		return is_binary(process, pattern, &object) || is_charlist(process, pattern, term);
	case BH_BINARY_PATTERN:
		return is_binary(process, pattern, &object);
	case BH_CHARLIST_PATTERN:
		return is_charlist(process, pattern, term);
	case BH_IDENTITY_PATTERN:
		return is_identity(process->node, pattern, &object);
	case BH_TUPLE_PATTERN:
		return object.kind == BH_TUPLE && has_elements(process, pattern, &object);
	case BH_LIST_PATTERN:
		return is_list(process, pattern, term);
	case BH_MAP_PATTERN:
		return bh_is_map(object.kind) && has_pairs(process, pattern, &object);
	default:
		return is_record(process, pattern, &object);
	}
}

static bool has_part(const struct bh_pattern *pattern, unsigned kinds)
{
	bool is_found = kinds >> pattern->kind & 1;
	BH_EACH(child, pattern->children)
		is_found |= has_part(child, kinds);
	return is_found;
}

// NOLINTEND(misc-no-recursion)

bool bh_pattern_is_one_term(const struct bh_pattern *pattern)
{
	return !has_part(pattern, 1U << BH_ANY_PATTERN | 1U << BH_TEXT_PATTERN |
					  1U << BH_MAP_PATTERN | 1U << BH_RECORD_PATTERN);
}

bool bh_pattern_has_data(const struct bh_pattern *pattern)
{
	return has_part(pattern, 1U << BH_INTEGER_PATTERN | 1U << BH_FLOAT_PATTERN |
					 1U << BH_TEXT_PATTERN | 1U << BH_BINARY_PATTERN |
					 1U << BH_CHARLIST_PATTERN);
}
