// Records, and the unit that has the node's lists of them.
#include "source/redacted/redacted.h"

static struct bh_bytes text_numbered(const struct bh_redacted *redacted, struct bh_tape *tape,
				     uint64_t number)
{
	if (number > redacted->texts.count)
		number = bh_tape_fault(tape);
	return number ? redacted->texts.at[number - 1] : (struct bh_bytes){0};
}

static const struct bh_site *site_numbered(const struct bh_redacted *redacted, struct bh_tape *tape,
					   uint64_t number)
{
	if (number > redacted->lists.sites.count)
		number = bh_tape_fault(tape);
	return number ? &redacted->lists.sites.at[number - 1] : NULL;
}

const struct bh_site *bh_redacted_read_site(const struct bh_redacted *redacted,
					    struct bh_tape *tape)
{
	return site_numbered(redacted, tape, bh_tape_number(tape));
}

static uint64_t choose(const struct bh_stored_field *field, struct bh_tape *tape,
		       struct bh_bytes name)
{
	for (unsigned number = 0; name.at && field->choice(number); number++) {
		if (!strcmp(name.at, field->choice(number)))
			return number;
	}
	return name.at ? bh_tape_fault(tape) : 0;
}

static void set_field(const struct bh_redacted *redacted, struct bh_tape *tape,
		      const struct bh_stored_field *field, uint64_t value, char *member)
{
	struct bh_bytes text = field->type >= BH_STORED_TEXT ? text_numbered(redacted, tape, value)
							     : (struct bh_bytes){0};
	switch (field->type) {
	case BH_STORED_QUANTITY:
		value--;
		break;
	case BH_STORED_FLAG:
		value = value != 0;
		break;
	case BH_STORED_NAME:
		value = bh_is_name(value) ? value : BH_NONE;
		break;
	case BH_STORED_SITE:
		value = (uintptr_t)site_numbered(redacted, tape, value);
		break;
	case BH_STORED_TEXT:
	case BH_STORED_OPTIONAL_TEXT:
		value = (uintptr_t)(text.at || field->type != BH_STORED_TEXT ? text.at : "");
		break;
	case BH_STORED_BYTES:
		memcpy(member, &text, sizeof(text));
		return;
	case BH_STORED_CHARACTERS:
		memcpy(member, text.at ? text.at : "", bh_min(text.size, field->size - 1));
		return;
	case BH_STORED_CHOICE:
		value = choose(field, tape, text);
		break;
	default:
		break;
	}
	memcpy(member, &value, field->size);
}

void bh_redacted_read_record(struct bh_redacted *redacted, struct bh_tape *tape,
			     enum bh_record_kind kind, void *record)
{
	BH_EACH(column, redacted->columns[kind]) {
		uint64_t value = column->is_missing ? 0 : bh_tape_number(tape);
		if (column->field)
			set_field(redacted, tape, column->field, value,
				  (char *)record + column->field->offset);
	}
}

static void match_columns(struct bh_redacted *redacted, enum bh_record_kind kind,
			  const json_t *names)
{
	const struct bh_record_layout *layout = &bh_layouts[kind];
	for (size_t i = 0; i < json_array_size(names); i++)
		BH_PUSH(redacted->columns[kind], (struct bh_redacted_column){0});
	for (const struct bh_stored_field *field = layout->fields;
	     field < layout->fields + layout->field_count; field++) {
		size_t at = 0;
		while (at < json_array_size(names) &&
		       !bh_bytes_are(bh_bytes_of(json_string_value(json_array_get(names, at))),
				     field->name))
			at++;
		if (at < json_array_size(names))
			redacted->columns[kind].at[at].field = field;
		else
			BH_PUSH(redacted->columns[kind], (struct bh_redacted_column){field, true});
	}
}

static struct bh_error *read_list(struct bh_redacted *redacted, struct bh_tape *tape,
				  const json_t *fields)
{
	struct bh_bytes name = text_numbered(redacted, tape, bh_tape_number(tape));
	uint64_t count = bh_tape_count(tape);
	enum bh_record_kind kind = BH_RECORD_ATOM;
	while (kind < BH_RECORD_KINDS && !bh_bytes_are(name, bh_layouts[kind].name))
		kind++;
	if (kind == BH_RECORD_KINDS) {
		count *= name.at ? json_array_size(json_object_get(fields, name.at)) : 0;
		for (; count && !tape->has_fault; count--)
			bh_tape_number(tape);
		return NULL;
	}
	const struct bh_record_layout *layout = &bh_layouts[kind];
	bh_any_vec *vec = bh_list_of(&redacted->lists, layout);
	// A list that came twice would move what earlier ones point to.
	if (vec ? vec->at != NULL : count != 1)
		return bh_redacted_malformed("lists");
	if (count * layout->stride > redacted->file.max_memory_bytes)
		return bh_error_create(BH_TOO_LARGE, "its list of %s is over --max-memory",
				       layout->name);
	if (vec)
		*vec = (bh_any_vec){bh_alloc(count, layout->stride), count, count};
	for (uint64_t i = 0; i < count && !tape->has_fault; i++)
		bh_redacted_read_record(redacted, tape, kind,
					vec ? vec->at + i * layout->stride
					    : (char *)&redacted->lists);
	return NULL;
}

bool bh_redacted_has_owner(const struct bh_redacted *redacted, struct bh_owner owner)
{
	return owner.kind == BH_OF_PROCESS || owner.kind == BH_OF_VM ||
	       owner.id < bh_owner_count(&redacted->lists.stores, owner.kind);
}

// Follows the indexes that lead from one list to another.
static bool link_lists(struct bh_redacted *redacted)
{
	struct bh_lists *lists = &redacted->lists;
	BH_EACH(atom, lists->atoms) {
		if (atom->text.size > BH_LONGEST_STORED_ATOM)
			return false;
		*bh_map_at(&redacted->atoms, atom->index) = (uintptr_t)atom;
	}
	BH_EACH(caller, lists->callers) {
		if (caller->scheduler >= lists->crash.schedulers.count || !caller->site)
			return false;
		BH_PUSH(lists->crash.schedulers.at[caller->scheduler].callers, caller->site);
	}
	BH_EACH(pin, lists->usage.pins) {
		if (!bh_redacted_has_owner(redacted, pin->owner))
			return false;
	}
	return true;
}

struct bh_error *bh_redacted_read_lists(struct bh_redacted *redacted, const json_t *fields,
					const struct bh_unit_entry *unit)
{
	for (enum bh_record_kind kind = 0; kind < BH_RECORD_KINDS; kind++)
		match_columns(redacted, kind, json_object_get(fields, bh_layouts[kind].name));
	struct bh_tape tape;
	BH_TRY(bh_redacted_load(redacted, unit, 0, &redacted->list_bytes, &tape));
	for (uint64_t count = bh_tape_count(&tape); count && !tape.has_fault; count--) {
		struct bh_bytes text = bh_tape_bytes(&tape);
		if (tape.at == tape.end || *tape.at++)
			bh_tape_fault(&tape);
		BH_PUSH(redacted->texts, text);
	}
	while (tape.at < tape.end)
		BH_TRY(read_list(redacted, &tape, fields));
	return tape.has_fault || !link_lists(redacted) ? bh_redacted_malformed("lists") : NULL;
}
