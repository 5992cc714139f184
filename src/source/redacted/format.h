// An *redacted snapshot* is the model of a node without its data, which is what a redacted snapshot
// stores. docs/internals/snapshot-format.md describes it byte by byte, and must change with it.
#pragma once

#include "base/text.h"
#include "term/redacted.h"

// A term is one of these, its operands, and then its children.
enum bh_mark {
	BH_MARK_UNSET,
	BH_MARK_INVALID,    // a word that is no term
	BH_MARK_UNREADABLE, // a pointer to none
	BH_MARK_NIL,
	BH_MARK_CATCH,
	BH_MARK_NAME,     // an atom, or a local pid or port
	BH_MARK_INTEGER,  // whose class follows from that of its container
	BH_MARK_KEY,      // an integer with a class of its own
	BH_MARK_POSITION, // of a field, in the definition of a native record
	BH_MARK_AGAIN,
	BH_MARK_LITERAL,
	BH_MARK_PAIR, // of a hash map
	BH_MARK_LIST,
	BH_MARK_MORE, // in place of a tail: the next cell of the same run
	BH_MARK_TUPLE,
	BH_MARK_FLAT_MAP,
	BH_MARK_HASH_MAP,
	BH_MARK_MAP_NODE,
	BH_MARK_RECORD,
	BH_MARK_FUN,
	BH_MARK_EXPORT,
	BH_MARK_FUN_LINK,
	BH_MARK_FLOAT,
	BH_MARK_BIG,
	BH_MARK_PID,
	BH_MARK_PORT,
	BH_MARK_REF,
	BH_MARK_REMOTE_REF,
	BH_MARK_HEAP_BINARY,
	BH_MARK_HANDLE,
	BH_MARK_SLICE,
	BH_MARK_MATCH,
	BH_MARKS,
};

// Each kind of term on a heap, with its mark. Those after BH_MARK_FUN begin with their size in
// words.
// clang-format off
#define BH_EACH_MARK(DO) \
	DO(TUPLE) DO(FLAT_MAP) DO(HASH_MAP) DO(MAP_NODE) DO(RECORD) DO(FUN) \
	DO(EXPORT) DO(FUN_LINK) DO(FLOAT) DO(BIG) DO(PID) DO(PORT) \
	DO(REF) DO(REMOTE_REF) DO(HEAP_BINARY) DO(HANDLE) DO(SLICE) DO(MATCH)
// clang-format on
#define BH_MARK_OF(name) [BH_##name] = BH_MARK_##name,
#define BH_KIND_OF(name) [BH_MARK_##name] = BH_##name,

static inline enum bh_mark bh_mark_of(enum bh_kind kind)
{
	static const uint8_t marks[] = {[BH_CONS] = BH_MARK_LIST, BH_EACH_MARK(BH_MARK_OF)};
	return marks[kind];
}

static inline enum bh_kind bh_kind_of(enum bh_mark mark)
{
	static const uint8_t kinds[] = {BH_EACH_MARK(BH_KIND_OF)};
	return kinds[mark];
}

// The flags of a *view*: the bits of a binary that a handle, a slice or a match stands for.
enum {
	BH_VIEW_IS_KNOWN = 1,
	BH_VIEW_MAY_GROW = 2,
};

#define BH_VIEW_WORDS 5             // a handle that is smaller has no view
#define BH_MOST_BRANCHES 16         // of a node of a hash map
#define BH_FIRST_LITERAL 1          // the word before it stands for any literal that was unreadable
#define BH_ID_BITS 60               // of a local pid or port, above its tag
#define BH_LONGEST_STORED_ATOM 1020 // bytes
#define BH_UNREADABLE_ATOM bh_make_atom(UINT32_MAX)

static inline bool bh_is_name(bh_term term)
{
	return bh_is_atom(term) || bh_is_local_pid(term) || bh_is_local_port(term);
}

// Numbers are LEB128.
static inline void bh_put_number(bh_text *out, uint64_t value)
{
	BH_RESERVE(*out, 10);
	char *at = out->at + out->count;
	for (; value >= 0x80; value >>= 7)
		*at++ = (char)(value | 0x80);
	*at++ = (char)value;
	out->count = (size_t)(at - out->at);
}

static inline void bh_put_class(bh_text *out, uint64_t class)
{
	BH_RESERVE(*out, sizeof(class));
	memcpy(out->at + out->count, &class, sizeof(class));
	out->count += BH_CLASS_BYTES;
}

static inline void bh_put_bytes(bh_text *out, struct bh_bytes bytes)
{
	bh_put_number(out, bytes.size);
	bh_text_append(out, bytes.at, bytes.size);
}

// The bytes of a unit that are still to be read. After a fault there are none, and all reads as 0.
struct bh_tape {
	const char *at, *end;
	bool has_fault;
};

static inline uint64_t bh_tape_fault(struct bh_tape *tape)
{
	*tape = (struct bh_tape){.at = tape->end, .end = tape->end, .has_fault = true};
	return 0;
}

static inline uint64_t bh_tape_number(struct bh_tape *tape)
{
	uint64_t value = 0;
	for (unsigned shift = 0; shift < 64 && tape->at < tape->end; shift += 7) {
		uint8_t byte = (uint8_t)*tape->at++;
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
	return bh_tape_fault(tape);
}

static inline uint64_t bh_tape_at_most(struct bh_tape *tape, uint64_t most)
{
	uint64_t value = bh_tape_number(tape);
	return value <= most ? value : bh_tape_fault(tape);
}

// Of things that follow, and take a byte each at least.
static inline uint64_t bh_tape_count(struct bh_tape *tape)
{
	uint64_t count = bh_tape_number(tape);
	return count <= (uint64_t)(tape->end - tape->at) ? count : bh_tape_fault(tape);
}

static inline uint64_t bh_tape_class(struct bh_tape *tape)
{
	if (tape->end - tape->at < BH_CLASS_BYTES)
		return bh_tape_fault(tape);
	tape->at += BH_CLASS_BYTES;
	return bh_load(tape->at - BH_CLASS_BYTES, 0, BH_CLASS_BYTES);
}

static inline struct bh_bytes bh_tape_bytes(struct bh_tape *tape)
{
	uint64_t size = bh_tape_count(tape);
	tape->at += size;
	return (struct bh_bytes){tape->at - size, size};
}

// Of a pid, a port or a reference on a heap, in 32-bit halves of words after the header: the count
// of its numbers, its node and creation unless it is a local reference, and the numbers.
static inline uint64_t bh_identity_halves(enum bh_kind kind, uint64_t count)
{
	return (kind == BH_REF ? 1 : 3) + count;
}
