// A syntax tree, unpacked from the external format so that its parts can be reached in any order.
#pragma once

#include "base/arena.h"
#include "base/text.h"

enum bh_tree_kind {
	BH_TREE_OTHER, // a float, a binary, or a part that is not there
	BH_TREE_ATOM,
	BH_TREE_INTEGER,
	BH_TREE_TUPLE,
	BH_TREE_LIST, // without its tail
};

struct bh_tree {
	enum bh_tree_kind kind;
	uint32_t count; // of children, or of an atom's bytes
	union {
		const struct bh_tree *children;
		const char *text; // UTF-8
		int64_t number;
	};
};

// The first term of `input`, which the tree refers to. NULL if it is malformed or too large.
const struct bh_tree *bh_tree_parse(struct bh_arena *arena, struct bh_bytes input);

// These take any tree, so that a malformed one needs no checks.

static inline uint32_t bh_tree_size(const struct bh_tree *tree)
{
	return tree->kind == BH_TREE_TUPLE || tree->kind == BH_TREE_LIST ? tree->count : 0;
}

const struct bh_tree *bh_tree_at(const struct bh_tree *tree, size_t index)
	__attribute__((returns_nonnull));

static inline struct bh_bytes bh_tree_text(const struct bh_tree *tree)
{
	return tree->kind == BH_TREE_ATOM ? (struct bh_bytes){tree->text, tree->count}
					  : bh_bytes_of("");
}

static inline bool bh_tree_is(const struct bh_tree *tree, const char *atom)
{
	return tree->kind == BH_TREE_ATOM && bh_bytes_are(bh_tree_text(tree), atom);
}

static inline bool bh_tree_is_tagged(const struct bh_tree *tree, const char *tag)
{
	return tree->kind == BH_TREE_TUPLE && bh_tree_is(bh_tree_at(tree, 0), tag);
}

const struct bh_tree *bh_tree_find(const struct bh_tree *pairs, const char *key); // or NULL

// NOLINTBEGIN(bugprone-macro-parentheses): it declares `child`
#define BH_EACH_CHILD(child, tree)                                                                 \
	for (const struct bh_tree *child = bh_tree_at(tree, 0),                                    \
				  *child##_end = child + bh_tree_size(tree);                       \
	     child < child##_end; child++)
// NOLINTEND(bugprone-macro-parentheses)
