#include "output/json/json.h"

#include "source/description.h"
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
static json_t *column_value(const struct bh_json *json, enum bh_column_type type, const void *field,
			    bh_text *scratch)
{
	if (type == BH_TEXTS || (type == BH_SENDERS && !json->is_of_crash))
		return bh_strings_to_json(field);
	if (type == BH_FRAME && *(const struct bh_site *const *)field)
		return bh_site_to_json(json->node, json->style,
				       *(const struct bh_site *const *)field);
	struct bh_spelling spelling = {json->node, json->style, json->is_of_crash, json->reading};
	return bh_cell_to_json(bh_cell_of(&spelling, type, field, scratch));
}

json_t *bh_json_row(const struct bh_json *json, const struct bh_column *columns, const void *row)
{
	BH_AUTO_TEXT bh_text scratch = {0};
	json_t *object = json_object();
	for (const struct bh_column *column = columns; column->name; column++)
		json_object_set_new_nocheck(object, column->name,
					    column_value(json, column->type,
							 (const char *)row + column->offset,
							 &scratch));
	return object;
}

json_t *bh_json_source(const struct bh_json *json, const struct bh_source *source)
{
	struct bh_description description = bh_describe_source(source, json->style);
	return bh_json_row(json, bh_source_columns, &description);
}

static void begin(struct bh_json *json, const bh_strings *warnings, json_t *source)
{
	fputs("{\"warnings\": ", json->out);
	write_value(json->out, bh_strings_to_json(warnings));
	bh_json_value(json, "source", source);
}

void bh_json_begin(struct bh_json *json, FILE *out, const struct bh_source *source,
		   struct bh_style style)
{
	*json = (struct bh_json){out, source ? source->node : NULL, style,
				 source && bh_source_crash(source)};
	begin(json, source ? &source->warnings : &(bh_strings){0},
	      source ? bh_json_source(json, source) : json_null());
}

void bh_json_begin_sourceless(struct bh_json *json, FILE *out, const bh_strings *warnings)
{
	*json = (struct bh_json){out};
	begin(json, warnings, json_null());
}

void bh_json_value(struct bh_json *json, const char *key, json_t *value)
{
	fprintf(json->out, ",\n \"%s\": ", key);
	write_value(json->out, value);
}

void bh_json_list(struct bh_json *json, const char *key, size_t count, bh_json_maker *make,
		  void *context)
{
	fprintf(json->out, ",\n \"%s\": [", key);
	for (size_t i = 0; i < count; i++) {
		fputs(i ? ",\n  " : "\n  ", json->out);
		write_value(json->out, make(json, context, i));
	}
	fputc(']', json->out);
}

void bh_json_words(struct bh_json *json, const char *key, const char *const *words, size_t count)
{
	json_t *list = json_array();
	for (size_t i = 0; i < count; i++)
		json_array_append_new(list, json_string(words[i]));
	bh_json_value(json, key, list);
}

struct rows {
	const struct bh_column *columns;
	const char *first;
	size_t stride;
};

static json_t *make_row(const struct bh_json *json, void *context, size_t index)
{
	const struct rows *rows = context;
	return bh_json_row(json, rows->columns, rows->first + index * rows->stride);
}

void bh_json_rows(struct bh_json *json, const char *key, const struct bh_column *columns,
		  const void *rows, size_t count, size_t stride)
{
	bh_json_list(json, key, count, make_row, &(struct rows){columns, rows, stride});
}

void bh_json_end(struct bh_json *json)
{
	fputs("}\n", json->out);
}
