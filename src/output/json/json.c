#include "output/json/json.h"

#include "base/utf8.h"
#include "tables/cell.h"

static void write_value(FILE *out, json_t *value)
{
	// Dumping to a string takes the stream's lock once, rather than for each token.
	BH_AUTO_TEXT bh_text text = {0};
	bh_put_json(&text, value, JSON_REAL_PRECISION(9));
	json_decref(value);
	fputs(bh_text_string(&text), out);
}

json_t *bh_json_number(uint64_t number)
{
	return number == BH_UNKNOWN ? json_null() : json_integer((json_int_t)number);
}

// Frames and lists keep their structure here.
// NOLINTNEXTLINE(misc-no-recursion): as deep as the descriptors are nested
static json_t *column_value(const struct bh_spelling *spelling, const struct bh_column *column,
			    const void *field, bh_text *scratch)
{
	enum bh_column_type type = column->type;
	if (type == BH_ROWS) {
		bh_text rows; // any BH_VEC is laid out so
		memcpy(&rows, field, sizeof(rows));
		return bh_json_array(spelling, column->inner, rows.at, rows.count);
	}
	if (type == BH_TEXTS || (type == BH_SENDERS && !spelling->node->lacks_senders))
		return bh_strings_to_json(field);
	if (type == BH_FRAME && *(const struct bh_site *const *)field)
		return bh_site_to_json(spelling->node, spelling->style,
				       *(const struct bh_site *const *)field);
	return bh_cell_to_json(bh_cell_of(spelling, type, field, scratch));
}

// NOLINTNEXTLINE(misc-no-recursion)
json_t *bh_json_row(const struct bh_spelling *spelling, const struct bh_row_kind *kind,
		    const void *row)
{
	BH_AUTO_TEXT bh_text scratch = {0};
	json_t *object = json_object();
	BH_EACH_COLUMN(column, kind) {
		if (column->key && !column->is_only_in_sql)
			json_object_set_new_nocheck(object, column->key,
						    column_value(spelling, column,
								 (const char *)row + column->offset,
								 &scratch));
	}
	return object;
}

// NOLINTNEXTLINE(misc-no-recursion)
json_t *bh_json_array(const struct bh_spelling *spelling, const struct bh_row_kind *kind,
		      const void *rows, size_t count)
{
	json_t *list = json_array();
	for (size_t i = 0; i < count; i++)
		json_array_append_new(
			list, bh_json_row(spelling, kind, (const char *)rows + i * kind->stride));
	return list;
}

void bh_json_begin(struct bh_json *json, FILE *out, const struct bh_description *about,
		   struct bh_style style)
{
	*json = (struct bh_json){.out = out,
				 .spelling = {.node = about ? about->node : NULL, .style = style}};
	fputs("{\"warnings\": ", out);
	write_value(out, about ? bh_strings_to_json(about->warnings) : json_array());
	bh_json_value(json, "source",
		      about && about->kind ? bh_json_row(&json->spelling, &bh_source_table, about)
					   : json_null());
}

void bh_json_value(struct bh_json *json, const char *key, json_t *value)
{
	fprintf(json->out, ",\n \"%s\": ", key);
	write_value(json->out, value);
}

void bh_json_count(struct bh_json *json, const char *key, uint64_t number)
{
	bh_json_value(json, key, bh_json_number(number));
}

void bh_json_string(struct bh_json *json, const char *key, const char *text)
{
	bh_json_value(json, key, text ? bh_json_text(bh_bytes_of(text)) : json_null());
}

void bh_json_object(struct bh_json *json, const char *key, const struct bh_row_kind *kind,
		    const void *row)
{
	bh_json_value(json, key, bh_json_row(&json->spelling, kind, row));
}

void bh_json_list(struct bh_json *json, const char *key, size_t count, bh_json_maker *make,
		  void *context)
{
	fprintf(json->out, ",\n \"%s\": [", key);
	for (size_t i = 0; i < count; i++) {
		fputs(i ? ",\n  " : "\n  ", json->out);
		write_value(json->out, make(&json->spelling, context, i));
	}
	fputc(']', json->out);
}

void bh_json_words(struct bh_json *json, const char *key, const char *const *words, size_t count)
{
	json_t *list = json_array();
	for (size_t i = 0; i < count; i++)
		json_array_append_new(list, bh_json_text(bh_bytes_of(words[i])));
	bh_json_value(json, key, list);
}

struct rows {
	const struct bh_row_kind *kind;
	const char *first;
};

static json_t *make_row(const struct bh_spelling *spelling, void *context, size_t index)
{
	const struct rows *rows = context;
	return bh_json_row(spelling, rows->kind, rows->first + index * rows->kind->stride);
}

void bh_json_rows(struct bh_json *json, const char *key, const struct bh_row_kind *kind,
		  const void *rows, size_t count)
{
	bh_json_list(json, key, count, make_row, &(struct rows){kind, rows});
}

void bh_json_end(struct bh_json *json)
{
	fputs("}\n", json->out);
}
