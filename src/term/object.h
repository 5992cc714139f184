// Looking into single terms of a process, literals included. Whatever cannot be read comes back as
// BH_INVALID or BH_NONE.
#pragma once

#include "model/process.h"

struct bh_object bh_open(struct bh_process *process, bh_term term);

// Element `index`, from 0, of a tuple of exactly `arity`.
bh_term bh_element(struct bh_process *process, bh_term tuple, uint64_t arity, uint64_t index);
bh_term bh_dictionary_get(struct bh_process *process, const char *key);

// The keys of a flat map, one for each of its values; NULL if they are unreadable.
const bh_term *bh_map_keys(struct bh_process *process, const struct bh_object *map);
// Appends up to `limit` elements and returns what follows them.
bh_term bh_list_elements(struct bh_process *process, bh_term list, size_t limit,
			 bh_words *elements);
// Appends a proper list of up to `limit` printable characters, as UTF-8.
bool bh_list_string(struct bh_process *process, bh_term list, size_t limit, bh_text *text);

bool bh_open_fun(struct bh_process *process, const struct bh_object *object, struct bh_fun *fun);
bool bh_open_record(struct bh_process *process, const struct bh_object *record,
		    struct bh_record_type *type);
// The index of the value of the field that was declared nth, or -1.
int64_t bh_record_position(struct bh_process *process, const struct bh_record_type *type,
			   uint64_t nth);

bool bh_open_bits(struct bh_process *process, const struct bh_object *object, struct bh_bits *bits);
// Bytes [from, from + size) of a bitstring. A last byte that is not whole is padded with zeros.
bool bh_read_bits(struct bh_process *process, const struct bh_bits *bits, uint64_t from,
		  size_t size, uint8_t *out);

// Finds rings in a chain of links, in constant space (Brent). A zeroed one is ready.
struct bh_ring_check {
	uint64_t marker, steps;
};

static inline bool bh_closes_ring(struct bh_ring_check *check, uint64_t link)
{
	if (link == check->marker)
		return true;
	check->steps++;
	if (!(check->steps & (check->steps - 1)))
		check->marker = link;
	return false;
}
