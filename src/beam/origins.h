// An origin says how a value came to be: "element 2 of the result of the call at line 43". The
// bytecode gives one to each slot, and the source to each variable. Both build them here, where
// equal origins get one number, so a variable names a slot if their numbers are the same.
//
// A *vague* origin leaves something out, so two expressions may have it and differ in value. If two
// in one clause do, it is *ambiguous* and names nothing, nor does any origin that is made from it.
#pragma once

#include "base/map.h"
#include "beam/bytecode.h"

typedef uint32_t bh_origin;

// The first few are also the numbers of the only origins of their kinds.
enum bh_origin_kind {
	BH_UNTRACED,
	BH_NO_VALUE,     // an empty slot, or an expression that does not return
	BH_ANY_CONSTANT, // and which is not kept
	BH_FALLBACK,     // the call that Elixir's `map.key` makes if it is given a module
	BH_RECEIVED,
	BH_FIXED_ORIGINS,
	BH_OF_ATOM = BH_FIXED_ORIGINS,
	BH_OF_INTEGER,
	BH_OF_NIL,
	BH_OF_CATCH,    // `number` is the handler's label
	BH_OF_CALL,     // of `text` with the arity `number`, at `line`
	BH_OF_FUN,      // the closure that is made at `line`
	BH_OF_ARGUMENT, // `number` of the fun at `line`, or of the function
	BH_OF_ELEMENT,  // `number` of the tuple `left`
	BH_OF_HEAD,
	BH_OF_TAIL,
	BH_OF_KEY,       // `right` in the map `left`
	BH_OF_REST,      // what a generator has still to take of the list `left`
	BH_OF_OPERATION, // `text` on `left` and `right`
	BH_OF_CONS,
	BH_OF_TUPLE,  // `number` elements: those of `left`, and then `right`
	BH_OF_UPDATE, // the map or record `left`, with the set of values `right` put in
	BH_OF_SET,    // one of the set `left` or else `right`, which is higher than those
};

struct bh_origin_entry {
	enum bh_origin_kind kind;
	bh_origin left, right; // lower than its own number
	uint32_t number, line;
	struct bh_bytes text;
	bool is_vague, is_ambiguous;
	bool is_computed; // a call or a message went into it
	uint32_t clause;  // the last one that had an expression with this origin
};

struct bh_origins {
	BH_VEC(struct bh_origin_entry) all;
	struct bh_map index;
	bool is_full; // some were dropped, so none can be trusted
};

// In place of a function's name, for what is treated as a call.
#define BH_DYNAMIC_CALL "(fun)"
#define BH_COMPREHENSION "(comprehension)"
#define BH_NEW_BINARY "(binary)"

void bh_origins_init(struct bh_origins *origins);
void bh_origins_deinit(struct bh_origins *origins);
void bh_origins_spread_ambiguity(struct bh_origins *origins); // once all have been made

static inline bool bh_is_constant(const struct bh_origins *origins, bh_origin origin)
{
	enum bh_origin_kind kind = origins->all.at[origin].kind;
	return kind == BH_ANY_CONSTANT || (kind >= BH_OF_ATOM && kind <= BH_OF_CATCH);
}

bh_origin bh_origin_atom(struct bh_origins *origins, struct bh_bytes text);
bh_origin bh_origin_integer(struct bh_origins *origins, int64_t number);
bh_origin bh_origin_nil(struct bh_origins *origins);
bh_origin bh_origin_catch(struct bh_origins *origins, uint32_t label);
bh_origin bh_origin_fun(struct bh_origins *origins, uint32_t line);
// Of the fun at that line, or with BH_OF_FUNCTION, of the function. Indexes are from 0.
#define BH_OF_FUNCTION UINT32_MAX
bh_origin bh_origin_argument(struct bh_origins *origins, uint32_t line, uint32_t index);

// The origin of a call that is opaque. It also identifies the call's place in the code.
bh_origin bh_origin_call(struct bh_origins *origins, uint32_t line, struct bh_bytes name,
			 uint32_t arity);
bool bh_has_call(const struct bh_origins *origins, uint32_t line, const char *name, uint32_t arity);
bool bh_has_fun(const struct bh_origins *origins, uint32_t line);
// The same, but it sees through what the compiler may turn into an instruction.
#define BH_SEEN_ARGUMENTS 3
bh_origin bh_origin_result(struct bh_origins *origins, uint32_t line, struct bh_callee callee,
			   const bh_origin arguments[BH_SEEN_ARGUMENTS]);

bh_origin bh_origin_element(struct bh_origins *origins, bh_origin tuple, uint32_t index);
bh_origin bh_origin_head(struct bh_origins *origins, bh_origin list);
bh_origin bh_origin_tail(struct bh_origins *origins, bh_origin list);
bh_origin bh_origin_key(struct bh_origins *origins, bh_origin map, bh_origin key);
bh_origin bh_origin_rest(struct bh_origins *origins, bh_origin list);

bh_origin bh_origin_cons(struct bh_origins *origins, bh_origin head, bh_origin tail);
bh_origin bh_origin_tuple(struct bh_origins *origins, const bh_ids *elements);
bh_origin bh_origin_put(struct bh_origins *origins, bh_origin map, bh_origin value);
bh_origin bh_origin_set_element(struct bh_origins *origins, bh_origin tuple, uint32_t index,
				bh_origin value);
bh_origin bh_origin_either(struct bh_origins *origins, bh_origin one, bh_origin other);
