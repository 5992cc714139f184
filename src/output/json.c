#include "output/json.h"

#include "analysis/ledger.h"
#include "base/utf8.h"
#include "text/paste.h"

static void write_value(FILE *out, json_t *value)
{
	// Dumping to a string takes the stream's lock once, rather than for each token.
	BH_AUTO_FREE char *text = json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(9));
	json_decref(value);
	if (!text)
		bh_out_of_memory(0);
	fputs(text, out);
}

json_t *bh_json_number(uint64_t number)
{
	return number == BH_UNKNOWN ? json_null() : json_integer((json_int_t)number);
}

static json_t *texts_value(const bh_strings *texts)
{
	json_t *list = json_array();
	BH_EACH(text, *texts)
		json_array_append_new(list, bh_json_text(bh_bytes_of(*text)));
	return list;
}

static json_t *column_value(const struct bh_json *json, enum bh_column_type type, const void *field)
{
	switch (type) {
	case BH_NUMBER:
		return bh_json_number(*(const uint64_t *)field);
	case BH_SIGNED:
		return *(const int64_t *)field == BH_NO_CHANGE
			       ? json_null()
			       : json_integer(*(const int64_t *)field);
	case BH_FLAG:
		return json_boolean(*(const bool *)field);
	case BH_TRUTH:
		return *(const enum bh_truth *)field == BH_MAYBE
			       ? json_null()
			       : json_boolean(*(const enum bh_truth *)field);
	case BH_CHARS:
		return bh_json_text(bh_bytes_of(*(const char *)field ? field : NULL));
	case BH_TEXT:
		return bh_json_text(bh_bytes_of(*(const char *const *)field));
	case BH_SENDERS:
		return json->is_of_crash ? json_null() : texts_value(field);
	case BH_TEXTS:
		return texts_value(field);
	case BH_ATOM_TEXT:
		return bh_atom_to_json(json->node, json->style, *(const bh_term *)field);
	case BH_PID_TEXT:
		return *(const bh_term *)field
			       ? json_string(bh_show_pid(json->node, *(const bh_term *)field).text)
			       : json_null();
	default: {
		const struct bh_site *site = *(const struct bh_site *const *)field;
		return site || type == BH_FRAME_INLINE
			       ? bh_site_to_json(json->node, json->style, site)
			       : json_null();
	}
	}
}

json_t *bh_json_row(const struct bh_json *json, const struct bh_column *columns, const void *row)
{
	json_t *object = json_object();
	for (const struct bh_column *column = columns; column->name; column++) {
		json_t *value =
			column_value(json, column->type, (const char *)row + column->offset);
		if (column->type == BH_FRAME_INLINE)
			json_object_update_new(object, value);
		else
			json_object_set_new_nocheck(object, column->name, value);
	}
	return object;
}

static json_t *source_value(const struct bh_json *json, const struct bh_source *source)
{
	const struct bh_facts *facts = &source->facts;
	const struct bh_paste *paste = source->paste;
	return json_pack(
		"{s:s, s:o, s:o, s:o, s:o, s:o, s:b, s:b, s:f, s:f, s:f}", "kind", source->kind,
		"otp_release", bh_json_number(paste ? paste->otp_release : source->node->release),
		"erts", bh_json_text(bh_bytes_of(paste ? paste->erts : facts->erts)), "node",
		paste ? bh_json_text(bh_bytes_of(paste->node))
		      : bh_atom_to_json(json->node, json->style, source->node->name),
		"os_pid", bh_json_number(facts->os_pid), "taken_at",
		bh_json_number(facts->taken_at), "complete", bh_source_is_complete(source),
		"consistent", facts->is_consistent, "pause_ms", (double)facts->pause_ns / BH_MS,
		"paused_total_ms", (double)facts->paused_total_ns / BH_MS, "parked_ms",
		(double)facts->parked_ns / BH_MS);
}

void bh_json_begin(struct bh_json *json, FILE *out, const struct bh_source *source,
		   struct bh_style style)
{
	*json = (struct bh_json){out, source ? source->node : NULL, style, source && source->crash};
	fputs("{\"warnings\": ", out);
	write_value(out, source ? texts_value(&source->warnings) : json_array());
	bh_json_value(json, "source", source ? source_value(json, source) : json_null());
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
