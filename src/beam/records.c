#include "beam/records.h"

#include "term/etf.h"

static json_t *take_name(struct bh_bytes *input)
{
	struct bh_etf_token token;
	BH_AUTO_TEXT bh_text text = {0};
	if (!bh_etf_next(input, &token) || !bh_etf_is_atom(token.tag))
		return NULL;
	bh_etf_atom_text(&token, &text);
	return json_string(bh_text_string(&text));
}

// {record_field, _, {atom, _, Name}, ...}, perhaps inside {typed_record_field, Field, Type}
static json_t *field_name(struct bh_bytes field)
{
	struct bh_bytes inner = field;
	if (bh_take_tuple(&inner, 3) && bh_take_atom(&inner, "typed_record_field"))
		field = inner;
	return bh_take_tuple(&field, 3) && bh_take_atom(&field, "record_field") &&
			       bh_etf_skip(&field, 1) && bh_take_tuple(&field, 3) &&
			       bh_take_atom(&field, "atom") && bh_etf_skip(&field, 1)
		       ? take_name(&field)
		       : NULL;
}

// {attribute, _, record, {Name, Fields}}
static void add_record(struct bh_bytes form, json_t *records)
{
	struct bh_etf_token list;
	if (!bh_take_tuple(&form, 4) || !bh_take_atom(&form, "attribute") ||
	    !bh_etf_skip(&form, 1) || !bh_take_atom(&form, "record") || !bh_take_tuple(&form, 2))
		return;
	json_auto_t *name = take_name(&form);
	json_auto_t *fields = json_array();
	if (!name || !bh_etf_next(&form, &list) || list.tag != BH_ETF_LIST)
		return;
	for (uint64_t i = 0; i < list.length; i++) {
		if (json_array_append_new(fields, field_name(form)) || !bh_etf_skip(&form, 1))
			return;
	}
	json_object_set(records, json_string_value(name), fields);
}

json_t *bh_beam_records(const struct bh_forms *forms)
{
	json_t *records = json_object();
	struct bh_bytes input = forms->terms;
	for (uint64_t i = 0; forms->language == BH_ERLANG && i < forms->count; i++) {
		add_record(input, records);
		if (!bh_etf_skip(&input, 1))
			break;
	}
	return records;
}
