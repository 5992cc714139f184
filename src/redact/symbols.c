#include "redact/symbols.h"

#include "term/syntax.h"

#include <xxhash.h>

void bh_symbol_table_deinit(struct bh_symbol_table *symbols)
{
	for (size_t i = 0; i < BH_ENTRY_KINDS; i++)
		bh_map_deinit(&symbols->numbers[i]);
	bh_lists_deinit(&symbols->lists);
	bh_text_deinit(&symbols->texts);
}

void bh_notes_deinit(struct bh_notes *notes)
{
	for (size_t i = 0; i < BH_ENTRY_KINDS; i++)
		bh_map_deinit(&notes->numbers[i]);
}

// Returns its number, which is not 0.
typedef uint64_t adder(struct bh_symbol_table *symbols, const void *entry);

static uint64_t look_up(struct bh_notes *notes, enum bh_entry_kind kind, uint64_t key, adder *add,
			const void *entry)
{
	uint64_t *own = bh_map_at(&notes->numbers[kind], key);
	if (*own)
		return *own;
	struct bh_symbol_table *symbols = notes->symbols;
	pthread_mutex_lock(&symbols->lock);
	uint64_t *shared = bh_map_at(&symbols->numbers[kind], key);
	*own = *shared = *shared ? *shared : add(symbols, entry);
	pthread_mutex_unlock(&symbols->lock);
	return *own;
}

// A word that only looks like an atom may be anything, so not even its index is kept.
static uint64_t add_atom(struct bh_symbol_table *symbols, const void *entry)
{
	bh_term atom = *(const bh_term *)entry;
	struct bh_bytes text = bh_atom_text(symbols->node, atom);
	if (!text.at || text.size > BH_LONGEST_STORED_ATOM || atom >= BH_UNREADABLE_ATOM)
		return BH_UNREADABLE_ATOM;
	BH_PUSH(symbols->lists.atoms,
		(struct bh_atom_entry){bh_atom_index(atom),
				       bh_plain_name(symbols->node, (struct bh_style){0}, atom)});
	return atom;
}

static uint64_t add_text(struct bh_symbol_table *symbols, const void *entry)
{
	bh_put_bytes(&symbols->texts, *(const struct bh_bytes *)entry);
	BH_PUSH(symbols->texts, '\0');
	return ++symbols->text_count;
}

static uint64_t add_site(struct bh_symbol_table *symbols, const void *entry)
{
	BH_PUSH(symbols->lists.sites, *(const struct bh_site *)entry);
	return symbols->lists.sites.count;
}

static uint64_t add_fun(struct bh_symbol_table *symbols, const void *entry)
{
	BH_PUSH(symbols->lists.funs, *(const struct bh_fun *)entry);
	return symbols->lists.funs.count;
}

bh_term bh_note_name(struct bh_notes *notes, bh_term term)
{
	if (bh_is_atom(term))
		return look_up(notes, BH_ENTRY_ATOM, term, add_atom, &term);
	return bh_is_name(term) ? term : BH_NONE;
}

static uint64_t note_text(struct bh_notes *notes, struct bh_bytes text)
{
	return text.at ? look_up(notes, BH_ENTRY_TEXT, XXH3_64bits(text.at, text.size), add_text,
				 &text)
		       : 0;
}

uint64_t bh_note_site(struct bh_notes *notes, const struct bh_site *site)
{
	return site ? look_up(notes, BH_ENTRY_SITE, (uintptr_t)site, add_site, site) : 0;
}

uint64_t bh_note_fun(struct bh_notes *notes, struct bh_process *process,
		     const struct bh_object *object)
{
	uint64_t key = bh_mix(object->words[1], object->size_words << 48);
	uint64_t known = bh_map_get(&notes->numbers[BH_ENTRY_FUN], key);
	struct bh_fun fun;
	return !known && bh_open_fun(process, object, &fun)
		       ? look_up(notes, BH_ENTRY_FUN, key, add_fun, &fun)
		       : known;
}

static uint64_t stored_value(struct bh_notes *notes, const struct bh_stored_field *field,
			     const void *member)
{
	uint64_t value = bh_load(member, 0, bh_min(field->size, sizeof(value)));
	switch (field->type) {
	case BH_STORED_QUANTITY:
		return value + 1;
	case BH_STORED_ADDRESS:
		return bh_key_address(notes->symbols->key, value);
	case BH_STORED_NAME:
		return bh_note_name(notes, value);
	case BH_STORED_SITE:
		return bh_note_site(notes, *(const struct bh_site *const *)member);
	case BH_STORED_TEXT:
	case BH_STORED_OPTIONAL_TEXT:
		return note_text(notes, bh_bytes_of(*(const char *const *)member));
	case BH_STORED_BYTES:
		return note_text(notes, *(const struct bh_bytes *)member);
	case BH_STORED_CHARACTERS:
		return note_text(notes, bh_bytes_of(member));
	case BH_STORED_CHOICE:
		return note_text(notes, bh_bytes_of(field->choice((unsigned)value)));
	default:
		return value;
	}
}

void bh_put_record(bh_text *out, struct bh_notes *notes, enum bh_record_kind kind,
		   const void *record)
{
	const struct bh_record_layout *layout = &bh_layouts[kind];
	for (const struct bh_stored_field *field = layout->fields;
	     field < layout->fields + layout->field_count; field++)
		bh_put_number(out,
			      stored_value(notes, field, (const char *)record + field->offset));
}

static void put_list(bh_text *out, struct bh_notes *notes, enum bh_record_kind kind,
		     struct bh_lists *lists)
{
	const struct bh_record_layout *layout = &bh_layouts[kind];
	const bh_any_vec *vec = bh_list_of(lists, layout);
	bh_put_number(out, note_text(notes, bh_bytes_of(layout->name)));
	bh_put_number(out, vec ? vec->count : 1);
	for (size_t i = 0; i < (vec ? vec->count : 1); i++)
		bh_put_record(out, notes, kind, vec ? vec->at + i * layout->stride : (char *)lists);
}

// A list refers only to those before it, so the last is made first.
void bh_put_lists(bh_text *out, struct bh_notes *notes, struct bh_lists *lists)
{
	struct bh_symbol_table *symbols = notes->symbols;
	bh_text parts[BH_RECORD_KINDS] = {0};
	for (enum bh_record_kind kind = BH_RECORD_KINDS - 1; kind >= BH_RECORD_ATOM; kind--)
		put_list(&parts[kind], notes, kind, kind < BH_FIRST_LIST ? &symbols->lists : lists);
	bh_put_number(out, symbols->text_count);
	bh_text_append(out, symbols->texts.at, symbols->texts.count);
	for (bh_text *part = parts; part < parts + BH_RECORD_KINDS; part++) {
		bh_text_append(out, part->at, part->count);
		bh_text_deinit(part);
	}
}

json_t *bh_fields_to_json(void)
{
	json_t *fields = json_object();
	for (const struct bh_record_layout *layout = bh_layouts;
	     layout < bh_layouts + BH_RECORD_KINDS; layout++) {
		json_t *names = json_array();
		for (size_t i = 0; i < layout->field_count; i++)
			json_array_append_new(names, json_string(layout->fields[i].name));
		json_object_set_new(fields, layout->name, names);
	}
	return fields;
}
