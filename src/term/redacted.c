#include "term/redacted.h"

#include "term/etf.h"

static bool has_mark(bh_term term, uint64_t mark)
{
	return bh_is_small(term) && (uint64_t)bh_small_value(term) & mark;
}

static uint64_t class_of(bh_term small)
{
	return (uint64_t)bh_small_value(small) & BH_CLASS_MASK;
}

// The class of a character stands for all that follow it too.
static bool open_string(struct bh_process *process, struct bh_object cell,
			struct bh_redacted_value *value)
{
	struct bh_ring_check ring = {0};
	*value = (struct bh_redacted_value){
		.kind = "string", .size_bytes = 0, .class = class_of(cell.children[0])};
	for (; cell.kind == BH_CONS; cell = bh_open(process, cell.children[1])) {
		if (!has_mark(cell.children[0], BH_INTEGER_IS_TEXT) ||
		    bh_closes_ring(&ring, cell.term))
			return false;
		value->size_bytes++;
	}
	return cell.kind == BH_NIL;
}

bool bh_open_redacted_value(struct bh_process *process, const struct bh_object *object,
			    struct bh_redacted_value *value)
{
	struct bh_bits bits;
	if (!process->node->is_redacted)
		return false;
	if (object->kind == BH_CONS)
		return open_string(process, *object, value);
	if (has_mark(object->term, BH_INTEGER_IS_REDACTED))
		*value = (struct bh_redacted_value){
			.kind = "integer", .size_bytes = BH_WORD, .class = class_of(object->term)};
	else if (object->kind == BH_BIG || object->kind == BH_FLOAT)
		*value = (struct bh_redacted_value){
			.kind = object->kind == BH_BIG ? "integer" : "float",
			.size_bytes = (object->size_words - 1) * bh_word_bytes(process->node),
			.class = object->words[1]};
	else if (bh_open_bits(process, object, &bits))
		*value = (struct bh_redacted_value){.kind = bits.size % 8 ? "bitstring" : "binary",
						    .size_bytes = (bits.size + 7) / 8,
						    .class = bits.class};
	else
		return false;
	return true;
}

void bh_etf_put_redacted(bh_text *out, const struct bh_redacted_value *value)
{
	bh_etf_put_number(out, BH_ETF_SMALL_TUPLE << 8 | 4, 2);
	bh_etf_put_atom(out, bh_bytes_of(BH_REDACTED_TAG));
	bh_etf_put_atom(out, bh_bytes_of(value->kind));
	bh_etf_put_integer(out, (int64_t)value->size_bytes);
	bh_etf_put_integer(out, (int64_t)value->class);
}
