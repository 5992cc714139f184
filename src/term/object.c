#include "term/object.h"

#include "base/utf8.h"

#define LARGEST_FETCH_WORDS ((uint64_t)1 << 25) // twice the VM's largest tuple

static enum bh_kind immediate_kind(bh_term term)
{
	if (bh_is_small(term))
		return BH_SMALL;
	if (bh_is_local_pid(term))
		return BH_PID;
	if (bh_is_local_port(term))
		return BH_PORT;
	if (bh_is_atom(term))
		return BH_ATOM;
	if (term == BH_NIL_TERM)
		return BH_NIL;
	return (term & 0x3f) == 0x1b ? BH_CATCH : BH_INVALID;
}

// Copies an object from outside the areas, once. The word before the copy is its size.
static const uint64_t *fetch(struct bh_process *process, bh_term term)
{
	const uint64_t *known = bh_map_pointer(&process->fetched, term);
	if (known)
		return known;
	struct bh_node *node = process->node;
	bh_addr address = bh_address_of(term);
	struct bh_memory *literals = process->literal_cache ? process->literal_cache : node->memory;
	struct bh_memory *memory = bh_is_literal(node, address) ? literals : process->uncopied;
	uint64_t head[BH_MEASURE_WORDS] = {0};
	struct bh_box box = {0};
	// A snapshot may hold this object and not a word more.
	for (size_t known_words = 1; memory && !box.kind && known_words <= BH_COUNT(head);
	     known_words++) {
		if (!bh_read(memory, address, known_words * BH_WORD, head))
			return NULL;
		box = bh_measure(&node->encoding, term, head, known_words);
	}
	uint64_t last = 0;
	if (!box.kind || box.words > LARGEST_FETCH_WORDS ||
	    !bh_read(memory, address + (box.words - 1) * BH_WORD, BH_WORD, &last))
		return NULL;
	uint64_t *copy = bh_arena_take(&process->arena, (box.words + 1) * BH_WORD);
	*copy++ = box.words;
	if (!bh_read(memory, address, box.words * BH_WORD, copy))
		return NULL;
	*bh_map_at(&process->fetched, term) = (uintptr_t)copy;
	return copy;
}

struct bh_object bh_open(struct bh_process *process, bh_term term)
{
	struct bh_object object = {.term = term};
	if (!bh_is_pointer(term)) {
		object.kind = immediate_kind(term);
		return object;
	}
	const struct bh_area *area = bh_process_area(process, bh_address_of(term));
	uint64_t offset = area ? (bh_address_of(term) - area->start) / BH_WORD : 0;
	const uint64_t *words = area ? area->words + offset : fetch(process, term);
	if (!words)
		return object;
	uint64_t available = area ? area->size_words - offset : words[-1];
	struct bh_box box = bh_measure(&process->node->encoding, term, words, available);
	if (!box.kind || box.words > available)
		return object;
	return (struct bh_object){.kind = box.kind,
				  .term = term,
				  .words = words,
				  .size_words = box.words,
				  .children = words + box.first,
				  .child_count = box.count};
}

bh_term bh_element(struct bh_process *process, bh_term tuple, uint64_t arity, uint64_t index)
{
	struct bh_object object = bh_open(process, tuple);
	return object.kind == BH_TUPLE && object.child_count == arity ? object.children[index]
								      : BH_NONE;
}

bh_term bh_dictionary_get(struct bh_process *process, const char *key)
{
	BH_EACH(entry, process->dictionary) {
		if (bh_atom_is(process->node, bh_element(process, *entry, 2, 0), key))
			return bh_element(process, *entry, 2, 1);
	}
	return BH_NONE;
}

const bh_term *bh_map_keys(struct bh_process *process, const struct bh_object *map)
{
	struct bh_object keys = bh_open(process, map->children[0]);
	return keys.kind == BH_TUPLE && keys.child_count == map->child_count - 1 ? keys.children
										 : NULL;
}

bh_term bh_list_elements(struct bh_process *process, bh_term list, size_t limit, bh_words *elements)
{
	struct bh_ring_check ring = {0};
	for (; limit && bh_is_cons(list); limit--) {
		struct bh_object cell = bh_open(process, list);
		if (cell.kind != BH_CONS || bh_closes_ring(&ring, list))
			return BH_NONE;
		BH_PUSH(*elements, cell.children[0]);
		list = cell.children[1];
	}
	return list;
}

bool bh_list_string(struct bh_process *process, bh_term list, size_t limit, bh_text *text)
{
	size_t start = text->count;
	for (; limit && bh_is_cons(list); limit--) {
		struct bh_object cell = bh_open(process, list);
		if (cell.kind != BH_CONS || !bh_is_small(cell.children[0]))
			break;
		int64_t character = bh_small_value(cell.children[0]);
		if ((uint64_t)character > 0x10ffff || !bh_is_printable((uint32_t)character))
			break;
		bh_text_add_utf8(text, (uint32_t)character);
		list = cell.children[1];
	}
	if (list != BH_NIL_TERM)
		text->count = start;
	return list == BH_NIL_TERM;
}

bool bh_open_fun(struct bh_process *process, const struct bh_object *object, struct bh_fun *fun)
{
	return (object->kind == BH_FUN || object->kind == BH_EXPORT) &&
	       process->node->operations->fun(process->node, object, fun);
}

bool bh_open_record(struct bh_process *process, const struct bh_object *record,
		    struct bh_record_type *type)
{
	struct bh_object definition = bh_open(process, record->children[0]);
	return definition.kind == BH_TUPLE &&
	       process->node->operations->record_type(&definition, type) &&
	       type->field_count == record->child_count - 1;
}

int64_t bh_record_position(struct bh_process *process, const struct bh_record_type *type,
			   uint64_t nth)
{
	bh_term position = bh_element(process, type->order, type->field_count, nth);
	return bh_is_small(position) && (uint64_t)bh_small_value(position) < type->field_count
		       ? bh_small_value(position)
		       : -1;
}

bool bh_open_bits(struct bh_process *process, const struct bh_object *object, struct bh_bits *bits)
{
	if (!bh_is_binary(object->kind))
		return false;
	struct bh_object whole =
		object->child_count ? bh_open(process, object->children[0]) : *object;
	return (whole.kind == BH_HEAP_BINARY || whole.kind == BH_HANDLE) &&
	       process->node->operations->bits(process->node, object, &whole, bits);
}

static bool read_bytes(struct bh_process *process, const struct bh_bits *bits, uint64_t from,
		       size_t size, uint8_t *out)
{
	if (process->node->is_redacted)
		return false;
	if (bits->bytes) {
		memcpy(out, bits->bytes + from, size);
		return true;
	}
	struct bh_node *node = process->node;
	const struct bh_binary *binary = bh_process_binary(process, bits->binary);
	bh_addr address = bits->address + from;
	if (binary && binary->bytes &&
	    bh_span_holds((struct bh_span){binary->contents, binary->size_bytes}, address, size)) {
		memcpy(out, binary->bytes + (address - binary->contents), size);
		return true;
	}
	struct bh_memory *contents =
		process->binary_contents ? process->binary_contents : node->memory;
	struct bh_memory *headers =
		process->binary_headers ? process->binary_headers : node->memory;
	return bh_read(contents, address, size, out) &&
	       (!binary || binary->bytes || node->operations->holds_binary(node, headers, binary));
}

bool bh_read_bits(struct bh_process *process, const struct bh_bits *bits, uint64_t from,
		  size_t size, uint8_t *out)
{
	if (!size)
		return true;
	uint64_t first = bits->offset / 8 + from;
	unsigned shift = bits->offset % 8;
	uint64_t wanted_bits = bh_min(size * 8, bits->size - from * 8);
	uint8_t following = 0;
	if (!read_bytes(process, bits, first, size, out) ||
	    (shift + wanted_bits > size * 8 &&
	     !read_bytes(process, bits, first + size, 1, &following)))
		return false;
	for (size_t i = 0; shift && i < size; i++)
		out[i] = (uint8_t)(out[i] << shift |
				   (i + 1 < size ? out[i + 1] : following) >> (8 - shift));
	if (wanted_bits % 8)
		out[size - 1] &= (uint8_t)(0xff00 >> wanted_bits % 8);
	return true;
}
