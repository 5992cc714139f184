// What all the processes of a node share: atoms, code, literals. Each source fills in the
// operations; all of them may be called from any thread, and their results last as long as the
// node.
#pragma once

#include "base/text.h"
#include "base/units.h"
#include "model/word.h"

#include <jansson.h>

// A place in the code.
struct bh_site {
	bh_term module, function; // atoms
	unsigned arity;
	unsigned line;        // 0 if unknown
	struct bh_bytes file; // NULL if unknown
};

struct bh_fun {
	bool is_external;
	bh_term module;
	bh_term name; // BH_NONE for a closure whose code is gone
	unsigned arity;
	const bh_term *env;
	uint64_t env_count;
	bh_term creator; // BH_NONE where the release no longer keeps it
	uint32_t index, old_index, old_unique;
	uint8_t unique[16];
};

// A closure's code takes what it has captured as further arguments.
static inline struct bh_site bh_site_of_fun(const struct bh_fun *fun)
{
	return (struct bh_site){.module = fun->module,
				.function = fun->name,
				.arity = fun->arity + (unsigned)fun->env_count};
}

// A pid (number, serial), a port (low and high half of its number) or a reference.
struct bh_identity {
	bh_term node;
	uint32_t creation;
	bool is_local;
	unsigned count;
	uint32_t numbers[5];
};

// Where a bitstring's bits are.
struct bh_bits {
	uint64_t offset, size; // in bits
	const uint8_t *bytes;  // on a heap; or else
	bh_addr address;       // off it, inside
	bh_addr binary;
	bool may_grow;  // the binary has room for appending
	uint64_t class; // in a redacted node, in place of the bytes
};

struct bh_record_type {
	bh_term module, name;
	bool is_exported;
	const bh_term *fields; // in the order of the values
	uint64_t field_count;
	bh_term order; // a tuple: for each field as declared, its index in `fields`
};

struct bh_node;
struct bh_binary;

struct bh_node_operations {
	struct bh_bytes (*atom)(struct bh_node *node, bh_term atom); // NULL if unreadable
	bool (*fun)(struct bh_node *node, const struct bh_object *object, struct bh_fun *fun);
	bool (*identity)(struct bh_node *node, const struct bh_object *object,
			 struct bh_identity *identity);
	// `whole` is the child of a slice or a match, and otherwise `object` again.
	bool (*bits)(struct bh_node *node, const struct bh_object *object,
		     const struct bh_object *whole, struct bh_bits *bits);
	// Whether `memory` still holds the binary that a process referred to when it was copied.
	bool (*holds_binary)(struct bh_node *node, struct bh_memory *memory,
			     const struct bh_binary *binary);
	bool (*record_type)(const struct bh_object *definition, struct bh_record_type *type);
	// The slot of a frame of gen_server that holds the state, or -1.
	int (*state_slot)(struct bh_node *node, const struct bh_site *site, uint64_t slot_count);
};

// The field names of the records that a module defines.
struct bh_record_names {
	// Appends nothing unless the name and the number of fields match.
	void (*find)(struct bh_record_names *self, bh_term module, struct bh_bytes name,
		     size_t field_count, bh_strings *fields);
	// All of them, as an object of lists that lasts as long as the node; or NULL.
	json_t *(*list)(struct bh_record_names *self, bh_term module);
};

// One slot of a frame, or one of the values that a closure has captured.
struct bh_slot {
	enum bh_slot_kind {
		BH_CALLER_SLOT,   // of a frame that waits for a call to return
		BH_RECEIVER_SLOT, // of the innermost frame
		BH_CAPTURE_SLOT,  // the site is from bh_site_of_fun
	} kind;
	struct bh_site site;
	uint64_t index, count;
};

// Either may be NULL.
struct bh_slot_name {
	const char *variable;
	const char *origin; // in words: "argument 2"
};

// What else the .beam files tell.
struct bh_code_names {
	struct bh_slot_name (*name_slot)(struct bh_code_names *self, const struct bh_slot *slot);
	// The few functions that construct a tagged tuple, or with a size of 0 a struct: a list of
	// [Module, Function, Arity], or NULL. The first call reads all the node's code.
	const json_t *(*list_builders)(struct bh_code_names *self, bh_term name,
				       uint64_t tuple_size);
	// These add to a snapshot's description what name_slot will need: for one function's frames
	// and captures, and for the captures of all the funs in a module.
	void (*save_function)(struct bh_code_names *self, const struct bh_site *site,
			      json_t *description);
	void (*save_funs)(struct bh_code_names *self, bh_term module, json_t *description);
};

// What most of the newest atoms look like.
struct bh_atom_pattern {
	const char *text; // or NULL
	uint64_t count, sample_count;
};

struct bh_node {
	const struct bh_node_operations *operations;
	struct bh_encoding encoding;
	struct bh_memory *memory; // where literals and binaries are read
	struct bh_span literals;
	struct bh_record_names *record_names; // or NULL
	struct bh_code_names *code_names;     // or NULL
	bh_term name;
	bh_term first_pid;  // <0.0.0>
	unsigned release;   // of OTP
	bool is_32_bit;     // its terms are built of 64-bit words all the same
	bool lacks_senders; // of messages, as a crash dump does
	uint64_t process_limit;
	bh_words cookies;                           // atoms that count as data
	bool has_unknown_cookies;                   // so any atom in its terms may be one
	bool is_redacted;                           // see redacted.h
	const struct bh_atom_pattern *atom_pattern; // if set, only the newest few atoms are there
};

static inline bool bh_is_cookie(const struct bh_node *node, bh_term atom)
{
	BH_EACH(cookie, node->cookies) {
		if (*cookie == atom)
			return true;
	}
	return false;
}

static inline uint64_t bh_word_bytes(const struct bh_node *node)
{
	return BH_WORD >> node->is_32_bit;
}

static inline struct bh_bytes bh_atom_text(struct bh_node *node, bh_term atom)
{
	return bh_is_atom(atom) ? node->operations->atom(node, atom) : (struct bh_bytes){0};
}

static inline bool bh_atom_is(struct bh_node *node, bh_term term, const char *text)
{
	return bh_bytes_are(bh_atom_text(node, term), text);
}

static inline bool bh_is_distributed(struct bh_node *node)
{
	return !bh_atom_is(node, node->name, "nonode@nohost");
}

static inline bool bh_site_is(struct bh_node *node, const struct bh_site *site, const char *module,
			      const char *function)
{
	return site && bh_atom_is(node, site->module, module) &&
	       (!function || bh_atom_is(node, site->function, function));
}
