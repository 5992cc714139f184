#include "tables/cell.h"

#include "analysis/node/owners.h"
#include "base/utf8.h"

#include <math.h>

enum bh_cell_kind bh_cell_kind_of(enum bh_column_type type)
{
	switch (type) {
	case BH_NUMBER:
	case BH_SIGNED:
	case BH_ID:
	case BH_FRAME_ARITY:
	case BH_FRAME_LINE:
		return BH_INTEGER_CELL;
	case BH_FLAG:
	case BH_TRUTH:
		return BH_BOOLEAN_CELL;
	case BH_MILLISECONDS:
		return BH_REAL_CELL;
	default:
		return BH_TEXT_CELL;
	}
}

struct bh_cell bh_text_cell(struct bh_bytes text, bh_text *scratch)
{
	if (!bh_is_utf8(text)) {
		bh_text escaped = {0};
		bh_text_escape(&escaped, text, 0);
		bh_text_deinit(scratch);
		*scratch = escaped;
		text = (struct bh_bytes){scratch->at, scratch->count};
	}
	return (struct bh_cell){text.at ? BH_TEXT_CELL : BH_NULL_CELL, .text = text};
}

// False if it is unknown.
static bool read_integer(enum bh_column_type type, const void *field, int64_t *value)
{
	if (type == BH_FLAG) {
		*value = *(const bool *)field;
		return true;
	}
	if (type == BH_TRUTH) {
		*value = *(const enum bh_truth *)field;
		return *value != BH_MAYBE;
	}
	if (type == BH_FRAME_ARITY || type == BH_FRAME_LINE) {
		const struct bh_site *site = *(const struct bh_site *const *)field;
		*value = !site ? 0 : type == BH_FRAME_LINE ? site->line : site->arity;
		return type == BH_FRAME_LINE ? *value != 0 : site != NULL;
	}
	*value = (int64_t)bh_load(field, 0, sizeof(*value));
	return *value != (type == BH_ID       ? 0
			  : type == BH_SIGNED ? BH_NO_CHANGE
					      : (int64_t)BH_UNKNOWN);
}

static struct bh_bytes written(bh_text *scratch)
{
	const char *text = bh_text_string(scratch);
	return (struct bh_bytes){text, scratch->count};
}

static struct bh_bytes atom_text(const struct bh_spelling *spelling, bh_term atom)
{
	return atom ? bh_plain_name(spelling->node, spelling->style, atom) : (struct bh_bytes){0};
}

static struct bh_bytes pid_text(const struct bh_spelling *spelling, bh_term pid, bh_text *scratch)
{
	if (!pid || bh_is_crowd(pid))
		return (struct bh_bytes){0};
	bh_text_add(scratch, bh_show_pid(spelling->node, pid).text);
	return written(scratch);
}

static struct bh_bytes list_text(const bh_strings *texts, bh_text *scratch)
{
	json_auto_t *list = bh_strings_to_json(texts);
	bh_put_json(scratch, list, JSON_COMPACT);
	return written(scratch);
}

static struct bh_bytes site_text(const struct bh_spelling *spelling, enum bh_column_type type,
				 const struct bh_site *site, bh_text *scratch)
{
	if (!site)
		return (struct bh_bytes){0};
	if (type == BH_FRAME_FILE)
		return site->file;
	if (type != BH_FRAME)
		return atom_text(spelling, type == BH_FRAME_MODULE ? site->module : site->function);
	bh_put_function(scratch, spelling->node, spelling->style, site);
	return written(scratch);
}

static struct bh_bytes owner_text(const struct bh_spelling *spelling, enum bh_column_type type,
				  const struct bh_owner *owner, bh_text *scratch)
{
	static const char *const kinds[BH_OWNER_KINDS] = {"process", "table", "persistent_term",
							  "timers",  "port",  "connection",
							  "module",  "vm"};
	const struct bh_ets *table = owner->kind == BH_OF_TABLE
					     ? &spelling->reading->stores->tables.at[owner->id]
					     : NULL;
	switch (type) {
	case BH_OWNER_KIND:
		return bh_bytes_of(kinds[owner->kind]);
	case BH_OWNER_PID:
		return pid_text(spelling, owner->kind == BH_OF_PROCESS ? owner->id : BH_NONE,
				scratch);
	case BH_OWNER_TABLE:
		return atom_text(spelling, table ? table->name : BH_NONE);
	case BH_OWNER_TABLE_ID:
		return bh_bytes_of(table && *table->id ? table->id : NULL);
	default:
		bh_say_owner(scratch, spelling->reading, *owner);
		return written(scratch);
	}
}

static struct bh_bytes read_text(const struct bh_spelling *spelling, enum bh_column_type type,
				 const void *field, bh_text *scratch)
{
	switch (type) {
	case BH_CHARS:
		return bh_bytes_of(*(const char *)field ? field : NULL);
	case BH_TEXT:
		return bh_bytes_of(*(const char *const *)field);
	case BH_SENDERS:
		return spelling->is_of_crash ? (struct bh_bytes){0} : list_text(field, scratch);
	case BH_TEXTS:
		return list_text(field, scratch);
	case BH_ATOM_TEXT:
		return atom_text(spelling, *(const bh_term *)field);
	case BH_PID_TEXT:
		return pid_text(spelling, *(const bh_term *)field, scratch);
	case BH_FRAME:
	case BH_FRAME_MODULE:
	case BH_FRAME_FUNCTION:
	case BH_FRAME_FILE:
		return site_text(spelling, type, *(const struct bh_site *const *)field, scratch);
	default:
		return owner_text(spelling, type, field, scratch);
	}
}

struct bh_cell bh_cell_of(const struct bh_spelling *spelling, enum bh_column_type type,
			  const void *field, bh_text *scratch)
{
	struct bh_cell cell = {bh_cell_kind_of(type)};
	scratch->count = 0;
	if (cell.kind == BH_TEXT_CELL)
		return bh_text_cell(read_text(spelling, type, field, scratch), scratch);
	if (cell.kind == BH_REAL_CELL)
		cell.real = (double)*(const uint64_t *)field / BH_MS;
	else if (!read_integer(type, field, &cell.integer))
		cell.kind = BH_NULL_CELL;
	return cell;
}

json_t *bh_cell_to_json(struct bh_cell cell)
{
	switch (cell.kind) {
	case BH_INTEGER_CELL:
		return json_integer(cell.integer);
	case BH_BOOLEAN_CELL:
		return json_boolean(cell.integer);
	case BH_REAL_CELL:
		return isfinite(cell.real) ? json_real(cell.real) : json_null();
	case BH_TEXT_CELL:
		return json_stringn_nocheck(cell.text.at, cell.text.size);
	default:
		return json_null();
	}
}

static int append_json(const char *bytes, size_t size, void *out)
{
	size_t start = 0;
	for (size_t at = 0, length = 1; at < size; at += bh_max(length, 1)) {
		uint32_t character = (uint8_t)bytes[at];
		length = character < 0x7f ? 1
					  : bh_decode_utf8((struct bh_bytes){bytes + at, size - at},
							   &character);
		if (character < 0x7f || character > UINT16_MAX || bh_is_printable(character))
			continue;
		bh_text_append(out, bytes + start, at - start);
		bh_text_printf(out, "\\u%04X", character);
		start = at + length;
	}
	bh_text_append(out, bytes + start, size - start);
	return 0;
}

void bh_put_json(bh_text *out, const json_t *value, size_t flags)
{
	if (json_dump_callback(value, append_json, out, flags | JSON_ENCODE_ANY))
		bh_out_of_memory(0);
}
