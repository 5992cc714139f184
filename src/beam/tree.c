#include "beam/tree.h"

#include "term/etf.h"

#define MOST_PARTS ((uint64_t)1 << 20)

struct parser {
	struct bh_arena *arena;
	uint64_t part_count;
	BH_VEC(struct unfilled {
		struct bh_tree *next;
		struct bh_tree *end;
	}) pending;
};

static struct bh_tree atom_of(struct parser *parser, const struct bh_etf_token *token)
{
	struct bh_bytes text = token->text;
	bool is_plain = true;
	for (size_t i = 0; i < text.size; i++)
		is_plain &= !(text.at[i] & 0x80);
	if (!is_plain) {
		BH_AUTO_TEXT bh_text utf8 = {0};
		bh_etf_atom_text(token, &utf8);
		text = (struct bh_bytes){bh_arena_copy(parser->arena, utf8.at, utf8.count),
					 utf8.count};
	}
	return (struct bh_tree){
		.kind = BH_TREE_ATOM, .count = (uint32_t)text.size, .text = text.at};
}

static bool fill(struct parser *parser, const struct bh_etf_token *token, struct bh_tree *tree)
{
	uint64_t count = token->tag == BH_ETF_STRING ? token->length : token->children;
	parser->part_count += count;
	if (parser->part_count > MOST_PARTS)
		return false;
	struct bh_tree *children =
		count ? bh_arena_take(parser->arena, count * sizeof(*children)) : NULL;
	*tree = (struct bh_tree){.count = (uint32_t)token->length, .children = children};
	if (token->tag == BH_ETF_STRING) {
		for (uint64_t i = 0; i < count; i++)
			children[i] = (struct bh_tree){.kind = BH_TREE_INTEGER,
						       .number = (uint8_t)token->text.at[i]};
	} else if (count) {
		BH_PUSH(parser->pending, (struct unfilled){children, children + count});
	}
	if (bh_etf_is_atom(token->tag))
		*tree = atom_of(parser, token);
	else if (token->tag == BH_ETF_BYTE || token->tag == BH_ETF_INTEGER)
		*tree = (struct bh_tree){
			.kind = BH_TREE_INTEGER,
			.number = token->tag == BH_ETF_BYTE
					  ? (int32_t)token->length
					  : (int32_t)bh_etf_number(token->text.at, 4)};
	else if (token->tag == BH_ETF_SMALL_TUPLE || token->tag == BH_ETF_TUPLE)
		tree->kind = BH_TREE_TUPLE;
	else if (token->tag == BH_ETF_LIST || token->tag == BH_ETF_STRING ||
		 token->tag == BH_ETF_NIL)
		tree->kind = BH_TREE_LIST;
	return true;
}

const struct bh_tree *bh_tree_parse(struct bh_arena *arena, struct bh_bytes input)
{
	struct parser parser = {.arena = arena};
	struct bh_tree *root = bh_arena_take(arena, sizeof(*root));
	BH_PUSH(parser.pending, (struct unfilled){root, root + 1});
	while (root && parser.pending.count) {
		struct bh_tree *tree = BH_LAST(parser.pending).next++;
		if (tree + 1 == BH_LAST(parser.pending).end)
			parser.pending.count--;
		struct bh_etf_token token;
		if (!bh_etf_next(&input, &token) || !fill(&parser, &token, tree))
			root = NULL;
	}
	free(parser.pending.at);
	return root;
}

const struct bh_tree *bh_tree_at(const struct bh_tree *tree, size_t index)
{
	static const struct bh_tree absent = {.kind = BH_TREE_OTHER};
	return index < bh_tree_size(tree) ? &tree->children[index] : &absent;
}

const struct bh_tree *bh_tree_find(const struct bh_tree *pairs, const char *key)
{
	BH_EACH_CHILD(pair, pairs)
	{
		if (bh_tree_is_tagged(pair, key))
			return bh_tree_at(pair, 1);
	}
	return NULL;
}
