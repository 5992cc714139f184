#include "tables/cell.h"

#include "analysis/diagnosis/finding.h"
#include "analysis/diagnosis/kinds.h"
#include "analysis/node/owners.h"
#include "analysis/node/phrases.h"
#include "base/utf8.h"

#include <math.h>

enum bh_cell_kind bh_cell_kind_of(enum bh_column_type type)
{
	switch (type) {
	case BH_SIZE:
	case BH_NUMBER:
	case BH_CHANGE:
	case BH_SIGNED:
	case BH_ID:
	case BH_FRAME_ARITY:
	case BH_FRAME_LINE:
		return BH_INTEGER_CELL;
	case BH_FLAG:
	case BH_SUSPICION:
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
	if (type == BH_FLAG || type == BH_SUSPICION) {
		*value = type == BH_FLAG ? *(const bool *)field
					 : *(const enum bh_grade *)field == BH_SUSPECT;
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
			  : type >= BH_CHANGE ? BH_NO_CHANGE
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

static struct bh_bytes title_text(const struct bh_spelling *spelling,
				  const struct bh_process_row *row, bh_text *scratch)
{
	return row && bh_say_title(scratch, spelling->node, spelling->style, row)
		       ? written(scratch)
		       : (struct bh_bytes){0};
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
		return spelling->node->lacks_senders ? (struct bh_bytes){0}
						     : list_text(field, scratch);
	case BH_TEXTS:
		return list_text(field, scratch);
	case BH_SEVERITY:
		return bh_bytes_of(*(const enum bh_grade *)field == BH_PROBLEM ? "problem"
									       : "info");
	case BH_TITLE:
		return title_text(spelling, field, scratch);
	case BH_TITLE_OF:
		return title_text(spelling, *(const struct bh_process_row *const *)field, scratch);
	case BH_CERTAINTY:
		return bh_bytes_of(*(const bool *)field ? "inferred" : "measured");
	case BH_KIND_NAME:
		return bh_bytes_of((*(const struct bh_finding_kind *const *)field)->name);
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

static struct bh_figure show_figure(enum bh_column_type type, uint64_t value)
{
	if (type == BH_CHANGE)
		return bh_show_change((int64_t)value);
	return type == BH_SIZE ? bh_show_size(value) : bh_show_count(value);
}

void bh_say_cell(bh_text *out, const struct bh_spelling *spelling, const struct bh_column *column,
		 const void *row)
{
	const void *field = (const char *)row + column->offset;
	if (column->say) {
		column->say(out, spelling, row);
	} else if (column->type <= BH_CHANGE) {
		uint64_t value = bh_load(field, 0, BH_WORD);
		uint64_t least = value == BH_UNKNOWN && column->least
					 ? bh_known(bh_load(row, column->least - 1, BH_WORD))
					 : 0;
		bh_text_printf(out, "%s%s", least ? ">" : "",
			       show_figure(column->type, least ? least : value).text);
	} else if (column->type == BH_ATOM_TEXT) {
		bh_put_name(out, spelling->node, spelling->style, *(const bh_term *)field);
	} else {
		BH_AUTO_TEXT bh_text scratch = {0};
		struct bh_bytes text = read_text(spelling, column->type, field, &scratch);
		bh_text_append(out, text.at, text.size);
	}
}

const struct bh_column *bh_sort_column(const struct bh_row_kind *kind, const char *name)
{
	BH_EACH_COLUMN(column, kind) {
		if (column->sort && (!strcmp(name, column->sort) || !strcmp(name, column->key)))
			return column;
	}
	return NULL;
}

size_t bh_sort_offset(const struct bh_column *column)
{
	return column->least ? column->least - 1 : column->offset;
}

int64_t bh_sort_weight(const struct bh_column *column, const void *row)
{
	uint64_t value = bh_load(row, bh_sort_offset(column), BH_WORD);
	return (int64_t)(column->type == BH_CHANGE ? value : bh_known(value));
}
