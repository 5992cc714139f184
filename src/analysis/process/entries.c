#include "analysis/process/entries.h"

#include "term/hash.h"

#define DEEPEST_FIELD 2
#define WIDEST_ENTRY 16
#define SHORT_LIST 8
#define DIGESTED_TERMS 400
#define LONGEST_COUNTED 2000 // list
#define MOST_SAMPLES (4 * BH_SAMPLED_ENTRIES)
#define TEXT_START 4
#define CHILD_WIDTH 7 // at least, of a supervisor's record

struct part {
	bh_term term;
	uint64_t place;
	unsigned depth;
	uint64_t position; // from 1, in the tuple around it
	bh_term key;       // or else its key in the map around it
	bool is_first;
};

const char *bh_form_name(enum bh_form form)
{
	static const char *const names[] = {
		[BH_NO_FORM] = "term",
		[BH_LIST_FORM] = "list",
		[BH_QUEUE_FORM] = "queue",
		[BH_BAG_FORM] = "table",
		[BH_TABLE_FORM] = "table",
		[BH_MAP_FORM] = "map",
		[BH_DICT_FORM] = "dict",
		[BH_TREE_FORM] = "tree",
		[BH_SET_FORM] = "set",
		[BH_DICTIONARY_FORM] = "process dictionary",
		[BH_PERSISTENT_FORM] = "store of persistent terms",
	};
	return names[form];
}

const char *bh_sort_name(enum bh_sort sort)
{
	static const char *const names[] = {
		[BH_INTEGER_SORT] = "an integer, such as a counter or an id",
		[BH_TIME_SORT] = "a time",
		[BH_UNIQUE_SORT] = "a monotonic time or a unique integer",
		[BH_REFERENCE_SORT] = "a reference",
		[BH_PID_SORT] = "a pid",
		[BH_PATH_SORT] = "a path or a URL",
		[BH_TEXT_SORT] = "a string, such as an id or a token",
		[BH_FUN_SORT] = "a function",
	};
	return names[sort];
}

// Unix time from 2001 to 2096, in seconds or in any of the smaller units.
static enum bh_sort sort_of_integer(int64_t value)
{
	for (int64_t scale = 1; scale <= 1000000; scale *= 1000) {
		if (value / scale >= 1000000000 && value / scale < 4000000000)
			return BH_TIME_SORT;
	}
	return value < -100000000 ? BH_UNIQUE_SORT : BH_INTEGER_SORT;
}

// erlang:timestamp(), or {Date, Time}, or one of Elixir's structs.
static bool is_time(struct bh_process *process, const struct bh_object *object)
{
	if (bh_is_map(object->kind)) {
		struct bh_bytes name =
			bh_atom_text(process->node, bh_struct_module(process, object));
		return bh_bytes_are(name, "Elixir.DateTime") ||
		       bh_bytes_are(name, "Elixir.NaiveDateTime");
	}
	if (object->kind != BH_TUPLE || object->child_count < 2 || object->child_count > 3)
		return false;
	bh_term first = object->child_count == 2 ? bh_element(process, object->children[0], 3, 0)
						 : object->children[0];
	return bh_is_small(first) && bh_small_value(first) >= 1600 &&
	       bh_small_value(first) <= 2100 &&
	       bh_is_small(object->child_count == 2 ? bh_element(process, object->children[1], 3, 0)
						    : object->children[2] & object->children[1]);
}

static enum bh_sort sort_of(struct bh_process *process, const struct bh_object *object)
{
	struct bh_bits bits;
	uint8_t start[TEXT_START];
	bool has_data = !process->node->is_redacted;
	if (object->kind == BH_SMALL)
		return has_data ? sort_of_integer(bh_small_value(object->term)) : BH_INTEGER_SORT;
	// Nanoseconds since 1970 take 61 bits.
	if (object->kind == BH_BIG)
		return has_data && object->size_words == 2 && object->words[1] >> 60 == 1
			       ? BH_TIME_SORT
			       : BH_INTEGER_SORT;
	if (bh_is_binary(object->kind))
		return has_data && bh_open_bits(process, object, &bits) &&
				       bits.size >= 8 * sizeof(start) &&
				       bh_read_bits(process, &bits, 0, sizeof(start), start) &&
				       ((start[0] == '/' && start[1] >= 'a' && start[1] <= 'z') ||
					!memcmp(start, "http", sizeof(start)))
			       ? BH_PATH_SORT
			       : BH_TEXT_SORT;
	return object->kind == BH_REF || object->kind == BH_REMOTE_REF ? BH_REFERENCE_SORT
	       : bh_is_local_pid(object->term)                         ? BH_PID_SORT
	       : object->kind == BH_FUN                                ? BH_FUN_SORT
	       : is_time(process, object)                              ? BH_TIME_SORT
								       : BH_ANY_SORT;
}

// A hash of the start of a term. Adds the words that it saw on the way.
static uint64_t digest(struct bh_process *process, bh_term term, uint64_t *words)
{
	struct bh_cursor cursor = BH_CURSOR(process, struct bh_level);
	uint64_t hash = bh_hash_top(process, term);
	bh_enter_terms(&cursor, BH_INVALID, &(bh_term){term}, 1);
	for (int left = DIGESTED_TERMS; left && bh_next_term(&cursor, &term); left--) {
		struct bh_object object = bh_open(process, term);
		struct bh_bits bits;
		hash = bh_mix(hash, object.words ? object.size_words : term);
		*words += object.size_words;
		if (object.kind != BH_HEAP_BINARY && bh_open_bits(process, &object, &bits))
			*words += bits.size / 8 / BH_WORD;
		else if (object.child_count)
			bh_enter(&cursor, &object);
	}
	bh_cursor_deinit(&cursor);
	return hash;
}

static uint64_t list_length(struct bh_process *process, struct bh_object cell)
{
	uint64_t length = 0;
	// A string is not a collection.
	if (cell.kind == BH_CONS && bh_is_small(cell.children[0]) &&
	    (uint64_t)bh_small_value(cell.children[0]) - ' ' < 0x60)
		return 0;
	for (; cell.kind == BH_CONS && length < LONGEST_COUNTED; length++)
		cell = bh_open(process, cell.children[1]);
	return length;
}

static struct bh_entry_field *field_at(struct bh_entries *entries, struct bh_process *process,
				       struct bh_style style, const struct part *part,
				       bool is_in_key)
{
	BH_EACH(field, entries->fields) {
		if (field->place == part->place)
			return field;
	}
	if (entries->fields.count == BH_MOST_FIELDS)
		return NULL;
	struct bh_entry_field field = {
		.place = part->place, .is_in_key = is_in_key, .is_first = part->is_first};
	BH_AUTO_TEXT bh_text name = {0};
	if (part->key) {
		bh_text_add(&name, "the field ");
		bh_put_field(&name, bh_plain_atom(process->node, style, part->key),
			     style.is_elixir);
	} else if (part->depth) {
		bh_text_printf(&name, "%s %d", part->depth > 1 ? "the inner element" : "element",
			       (int)part->position);
	}
	snprintf(field.name, sizeof(field.name), "%s",
		 name.count < sizeof(field.name) ? bh_text_string(&name) : "a field");
	BH_PUSH(entries->fields, field);
	return &BH_LAST(entries->fields);
}

static void add_term(struct bh_entry_field *field, struct bh_process *process,
		     const struct bh_object *object)
{
	if (!field->count++)
		field->sort = sort_of(process, object);
	if (bh_is_local_pid(object->term))
		BH_PUSH(field->pids, object->term);
	bool is_new = !(*bh_map_at(&field->hashes, digest(process, object->term, &field->words)))++;
	field->distinct_count = object->kind == BH_SMALL && process->node->is_redacted
					? BH_UNKNOWN
					: bh_sum(field->distinct_count, is_new);
}

// A short list in a key, such as the labels of a metric, is like a tuple.
static size_t take_list_apart(struct bh_process *process, const struct part *whole,
			      struct part *parts)
{
	bh_words elements = {0};
	size_t count = whole->depth < DEEPEST_FIELD &&
				       bh_list_elements(process, whole->term, SHORT_LIST,
							&elements) == BH_NIL_TERM &&
				       elements.count && !bh_is_small(elements.at[0])
			       ? elements.count
			       : 0;
	for (size_t i = 0; i < count; i++)
		parts[i] = (struct part){.term = elements.at[i],
					 .place = bh_mix(whole->place, ~i),
					 .depth = whole->depth + 1,
					 .position = i + 1};
	free(elements.at);
	return count;
}

// Returns the number of its parts, which are appended; or 0 if it is a field as a whole.
static size_t take_apart(struct bh_process *process, const struct part *whole,
			 const struct bh_object *object, uint64_t skipped, struct part *parts)
{
	const bh_term *keys = object->kind == BH_FLAT_MAP ? bh_map_keys(process, object) : NULL;
	size_t count = 0;
	if ((object->kind != BH_TUPLE && !keys) || whole->depth == DEEPEST_FIELD ||
	    object->child_count > WIDEST_ENTRY || is_time(process, object))
		return 0;
	for (uint64_t i = keys != NULL; i < object->child_count; i++) {
		if (keys && !bh_is_atom(keys[i - 1]))
			return 0;
		if (i + 1 != skipped)
			parts[count++] = (struct part){
				.term = object->children[i],
				.place = bh_mix(whole->place, keys ? keys[i - 1] : i),
				.depth = whole->depth + 1,
				.position = i + 1,
				.key = keys ? keys[i - 1] : BH_NONE,
				.is_first = whole->is_first && !keys &&
					    (!i || (i == 1 && bh_is_atom(object->children[0])))};
	}
	return count;
}

// Returns the length of the longest list among its fields.
static uint64_t add_fields(struct bh_entries *entries, struct bh_process *process,
			   struct bh_style style, bh_term term, bool is_key, uint64_t skipped)
{
	struct part parts[1 + WIDEST_ENTRY + WIDEST_ENTRY * WIDEST_ENTRY];
	uint64_t longest = 0;
	parts[0] = (struct part){.term = term, .place = 1 + is_key, .is_first = true};
	for (size_t at = 0, count = 1; at < count; at++) {
		struct bh_object object = bh_open(process, parts[at].term);
		size_t more = is_key && object.kind == BH_CONS
				      ? take_list_apart(process, &parts[at], parts + count)
				      : take_apart(process, &parts[at], &object, at ? 0 : skipped,
						   parts + count);
		struct bh_entry_field *field =
			more || (skipped && !at && object.child_count == 1)
				? NULL
				: field_at(entries, process, style, &parts[at], is_key);
		count += more;
		if (field)
			add_term(field, process, &object);
		longest = bh_max(longest, list_length(process, object));
	}
	return longest;
}

void bh_entries_add(struct bh_entries *entries, struct bh_process *process, struct bh_style style,
		    bh_term key, bh_term value, uint64_t skipped)
{
	if (entries->sample_count == MOST_SAMPLES)
		return;
	entries->sample_count++;
	if (key) {
		entries->distinct_key_count +=
			!(*bh_map_at(&entries->keys, digest(process, key, &(uint64_t){0})))++;
		add_fields(entries, process, style, key, true, 0);
	}
	if (!value)
		return;
	entries->longest_lists += add_fields(entries, process, style, value, false, skipped);
	struct bh_object child = bh_open(process, value);
	entries->stopped_count += child.kind == BH_TUPLE && child.child_count >= CHILD_WIDTH &&
				  bh_atom_is(process->node, child.children[0], "child") &&
				  bh_atom_is(process->node, child.children[1], "undefined");
}

void bh_entries_deinit(struct bh_entries *entries)
{
	BH_EACH(field, entries->fields) {
		bh_map_deinit(&field->hashes);
		free(field->pids.at);
	}
	free(entries->fields.at);
	bh_map_deinit(&entries->keys);
	*entries = (struct bh_entries){0};
}
