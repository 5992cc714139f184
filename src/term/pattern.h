// A term as a user types it, in Erlang's notation or in Elixir's, perhaps with _ for any part.
#pragma once

#include "base/error.h"
#include "term/syntax.h"

#define BH_DEEPEST_PATTERN 32

enum bh_pattern_kind {
	BH_ANY_PATTERN,
	BH_INTEGER_PATTERN,
	BH_FLOAT_PATTERN,
	BH_ATOM_PATTERN,
	BH_TEXT_PATTERN, // "abc" is a binary in one language and a list in the other: either
			 // matches
	BH_BINARY_PATTERN,
	BH_CHARLIST_PATTERN,
	BH_IDENTITY_PATTERN, // a pid, a port or a reference
	BH_TUPLE_PATTERN,
	BH_LIST_PATTERN,   // its last child is the tail, if it has any children
	BH_MAP_PATTERN,    // keys and values in turn; the map may have more
	BH_RECORD_PATTERN, // #name{} or #module:name{}, with those atoms as its children
};

struct bh_pattern {
	enum bh_pattern_kind kind;
	// An atom's name, bytes, an identity as Erlang prints it, or a bignum's lowest byte first.
	bh_text text;
	bh_term small;    // of an integer that is one
	bool is_negative; // of a bignum
	bool is_alias;    // MyApp.User, which is also 'Elixir.MyApp.User'
	double real;
	uint32_t number; // of an identity: the first of its `numbers`
	BH_VEC(struct bh_pattern) children;
};

// Reads one from `*at`, which lies in `whole`, and moves past it and any spaces. An error shows the
// place in `whole`. The pattern needs bh_pattern_deinit in either case.
struct bh_error *bh_pattern_take(struct bh_pattern *pattern, const char *whole, const char **at);
struct bh_error *bh_pattern_init(struct bh_pattern *pattern, const char *text); // all of the text
void bh_pattern_deinit(struct bh_pattern *pattern);

// Appends what stands between the quote at `*at` and its partner, without the escapes.
struct bh_error *bh_take_quoted(bh_text *out, const char *whole, const char **at);
struct bh_error *bh_syntax_error(const char *whole, const char *at, const char *expected);
