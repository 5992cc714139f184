// Terms are tagged words, laid out as on a 64-bit BEAM so that a copied heap is walked in place.
// What differs between releases is data, in `bh_encoding`; a source that has no heaps of its own
// builds them in any encoding.
#pragma once

#include "os/memory.h"

typedef uint64_t bh_term;

#define BH_NONE ((bh_term)0) // no term
#define BH_NIL_TERM ((bh_term)0x3b)
#define BH_PID_TAG ((bh_term)0x3) // the low four bits of a local one
#define BH_PORT_TAG ((bh_term)0x7)

enum bh_kind {
	BH_INVALID,
	// Immediate
	BH_SMALL,
	BH_ATOM,
	BH_NIL,
	BH_CATCH, // a marker on the stack
	// Immediate when local
	BH_PID,
	BH_PORT,
	// On a heap
	BH_CONS,
	BH_TUPLE,
	BH_BIG,
	BH_FLOAT,
	BH_REF,
	BH_REMOTE_REF,
	BH_FUN,
	BH_EXPORT,   // fun M:F/A, where that is not a BH_FUN
	BH_FUN_LINK, // what keeps a closure's code loaded
	BH_FLAT_MAP, // children: the tuple of keys, then the values
	BH_HASH_MAP, // children: nodes, [Key | Value] cells, and tuples of cells whose hashes
		     // collide
	BH_MAP_NODE,
	BH_RECORD, // native; children: the definition, then the values
	BH_HEAP_BINARY,
	BH_HANDLE, // to an off-heap binary
	BH_SLICE,  // of its child, a handle or a heap binary
	BH_MATCH,  // a match in progress on its child
};

struct bh_encoding {
	uint8_t kinds[16]; // by header subtag; every map is BH_FLAT_MAP here
	uint8_t fun_terms; // a fun's first word that is a term
	uint8_t fun_env;   // and the first of its environment
	uint8_t env_word;  // where the size of the environment is
	uint8_t env_shift;
	uint16_t env_mask;
	uint8_t handle_binary; // a handle's word that points to the binary
};

// The extent of a term on a heap. Words [first, first + count) are terms.
struct bh_box {
	enum bh_kind kind;
	uint32_t first;
	uint64_t count;
	uint64_t words;
};

static inline bool bh_is_cons(bh_term term)
{
	return (term & 3) == 1;
}

static inline bool bh_is_pointer(bh_term term)
{
	return (term & 3) - 1 < 2;
}

static inline bool bh_is_immediate(bh_term term)
{
	return (term & 3) == 3;
}

static inline bool bh_is_atom(bh_term term)
{
	return (term & 0x3f) == 0x0b;
}

static inline bool bh_is_small(bh_term term)
{
	return (term & 0xf) == 0xf;
}

static inline bool bh_is_local_pid(bh_term term)
{
	return (term & 0xf) == BH_PID_TAG;
}

static inline bool bh_is_local_port(bh_term term)
{
	return (term & 0xf) == BH_PORT_TAG;
}

static inline int64_t bh_small_value(bh_term term)
{
	return (int64_t)term >> 4;
}

static inline bh_term bh_make_small(int64_t value)
{
	return (bh_term)value << 4 | 0xf;
}

static inline uint64_t bh_atom_index(bh_term atom)
{
	return atom >> 6;
}

static inline bh_term bh_make_atom(uint64_t index)
{
	return index << 6 | 0x0b;
}

// Some builds mark literals in the third bit.
static inline bh_addr bh_address_of(bh_term pointer)
{
	return pointer & ~(bh_addr)7;
}

static inline bh_term bh_make_boxed(bh_addr address)
{
	return address | 2;
}

static inline bh_term bh_make_cons(bh_addr address)
{
	return address | 1;
}

static inline uint64_t bh_header_arity(uint64_t header)
{
	return header >> 6;
}

static inline unsigned bh_header_subtag(uint64_t header)
{
	return header >> 2 & 15;
}

static inline enum bh_kind bh_header_kind(const struct bh_encoding *encoding, uint64_t header)
{
	return header & 3 ? BH_INVALID : encoding->kinds[bh_header_subtag(header)];
}

static inline struct bh_box bh_measure_map(const uint64_t *words, uint64_t available)
{
	enum {
		FLAT,
		NODE,
		FULL_HEAD,
		HEAD
	};
	uint64_t branches = (uint64_t)__builtin_popcount(words[0] >> 16 & 0xffff);
	switch (words[0] >> 6 & 3) {
	case FLAT:
		if (available < 2 || words[1] > UINT32_MAX)
			return (struct bh_box){
				.kind = BH_INVALID, .first = 0, .count = 0, .words = 1};
		return (struct bh_box){.kind = BH_FLAT_MAP,
				       .first = 2,
				       .count = words[1] + 1,
				       .words = words[1] + 3};
	case NODE:
		return (struct bh_box){
			.kind = BH_MAP_NODE, .first = 1, .count = branches, .words = branches + 1};
	case FULL_HEAD:
		return (struct bh_box){.kind = BH_HASH_MAP, .first = 2, .count = 16, .words = 18};
	default:
		return (struct bh_box){
			.kind = BH_HASH_MAP, .first = 2, .count = branches, .words = branches + 2};
	}
}

// How many words bh_measure may look at.
#define BH_MEASURE_WORDS 5

// Measures what `pointer` points at, given the first `available` words there, at least one. The
// caller compares `words` with the room there is.
static inline __attribute__((always_inline)) struct bh_box
bh_measure(const struct bh_encoding *encoding, bh_term pointer, const uint64_t *words,
	   uint64_t available)
{
	if (bh_is_cons(pointer))
		return (struct bh_box){.kind = BH_CONS, .first = 0, .count = 2, .words = 2};
	uint64_t arity = bh_header_arity(words[0]);
	if (!(words[0] & 0x3f))
		return (struct bh_box){
			.kind = BH_TUPLE, .first = 1, .count = arity, .words = arity + 1};
	enum bh_kind kind = bh_header_kind(encoding, words[0]);
	switch (kind) {
	case BH_FLAT_MAP:
		return bh_measure_map(words, available);
	case BH_RECORD:
		return (struct bh_box){.kind = arity ? kind : BH_INVALID,
				       .first = 1,
				       .count = arity,
				       .words = arity + 1};
	case BH_SLICE:
		return (struct bh_box){.kind = kind, .first = 4, .count = 1, .words = 5};
	case BH_MATCH:
		return (struct bh_box){.kind = arity >= 4 ? kind : BH_INVALID,
				       .first = 1,
				       .count = 1,
				       .words = arity + 1};
	case BH_FUN: {
		if (available <= encoding->env_word)
			return (struct bh_box){
				.kind = BH_INVALID, .first = 0, .count = 0, .words = 1};
		uint64_t end =
			encoding->fun_env +
			(words[encoding->env_word] >> encoding->env_shift & encoding->env_mask);
		return (struct bh_box){.kind = kind,
				       .first = encoding->fun_terms,
				       .count = end - encoding->fun_terms,
				       .words = end};
	}
	case BH_HANDLE:
		return (struct bh_box){.kind = arity >= encoding->handle_binary ? kind : BH_INVALID,
				       .first = 0,
				       .count = 0,
				       .words = arity + 1};
	default:
		return (struct bh_box){.kind = arity ? kind : BH_INVALID,
				       .first = 0,
				       .count = 0,
				       .words = arity + 1};
	}
}

// A term with its words at hand.
struct bh_object {
	enum bh_kind kind;
	bh_term term;
	const uint64_t *words; // NULL for an immediate
	uint64_t size_words;
	const bh_term *children;
	uint64_t child_count;
};

static inline bool bh_is_map(enum bh_kind kind)
{
	return kind == BH_FLAT_MAP || kind == BH_HASH_MAP;
}

static inline bool bh_is_binary(enum bh_kind kind)
{
	return kind >= BH_HEAP_BINARY;
}

static inline bool bh_big_is_negative(const struct bh_object *big)
{
	return bh_header_subtag(big->words[0]) & 1;
}
