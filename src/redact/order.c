#include "redact/order.h"

#include "graph/shape.h"
#include "source/redacted/format.h"
#include "term/hash.h"

#define DEEPEST_TREE 32
#define MOST_COMPARED 1024 // entries, in search of one that is like the first

bh_term *bh_reorder_flat(const struct bh_key *key, struct bh_process *process, const bh_term *keys,
			 size_t count, const bh_term *items, size_t skipped)
{
	size_t hidden = 0;
	for (size_t i = 0; i < count; i++)
		hidden += !bh_is_atom(keys[i]);
	if (hidden < 2)
		return NULL;
	bh_term *copy = bh_resize(NULL, skipped + count + hidden, sizeof(*copy));
	bh_term *moved = copy + skipped + count;
	// The seed follows the keys, or one map whose order is known would give away that of all of
	// its size.
	uint64_t seed = 0;
	memcpy(copy, items - skipped, (skipped + count) * sizeof(*copy));
	for (size_t i = 0, at = 0; i < count; i++) {
		seed = bh_mix(seed, bh_hash_top(process, keys[i]));
		if (!bh_is_atom(keys[i]))
			moved[at++] = items[i];
	}
	bh_key_shuffle(key, seed, moved, hidden);
	for (size_t i = 0; i < count; i++) {
		if (!bh_is_atom(keys[i]))
			copy[skipped + i] = *moved++;
	}
	return copy;
}

static bool put_entry_shape(bh_text *out, struct bh_process *process, bh_term term)
{
	struct bh_object entry = bh_open(process, term);
	out->count = 0;
	if (entry.child_count != 2 || entry.kind == BH_MAP_NODE)
		return false;
	bh_put_nested_shape(out, process, (struct bh_style){0}, entry.children[0]);
	bh_put_nested_shape(out, process, (struct bh_style){0}, entry.children[1]);
	return true;
}

// Reports give a container the shape of its first entry, so one of that shape goes first again.
static void lead_with_like(struct bh_process *process, bh_term first, bh_term *entries,
			   size_t count)
{
	BH_AUTO_TEXT bh_text wanted = {0};
	BH_AUTO_TEXT bh_text shape = {0};
	size_t compared = put_entry_shape(&wanted, process, first) ? MOST_COMPARED : 0;
	for (size_t i = 0; i < count; i++) {
		if (entries[i] == first ||
		    (i < compared && put_entry_shape(&shape, process, entries[i]) &&
		     !strcmp(bh_text_string(&shape), bh_text_string(&wanted)))) {
			first = entries[i];
			entries[i] = entries[0];
			entries[0] = first;
			return;
		}
	}
}

void bh_reorder_entries(const struct bh_key *key, struct bh_process *process, uint64_t seed,
			bh_term *entries, size_t count)
{
	bh_words hidden = {0};
	size_t named_count = 0;
	bh_term first = count ? entries[0] : BH_NONE;
	for (size_t i = 0; i < count; i++) {
		struct bh_object entry = bh_open(process, entries[i]);
		if (entry.child_count && bh_is_atom(entry.children[0]))
			entries[named_count++] = entries[i];
		else
			BH_PUSH(hidden, entries[i]);
	}
	if (!hidden.count)
		return;
	// A place between two atoms would narrow down the hash, so they are all on one side.
	bool leads = hidden.at[0] == first;
	bh_key_shuffle(key, seed, hidden.at, hidden.count);
	if (leads && hidden.count > 1)
		lead_with_like(process, first, hidden.at, hidden.count);
	if (leads)
		memmove(entries + hidden.count, entries, named_count * sizeof(*entries));
	memcpy(entries + (leads ? 0 : named_count), hidden.at, hidden.count * sizeof(*entries));
	free(hidden.at);
}

// What lies below one node.
struct subtree {
	uint64_t nodes, entries;
};

static uint64_t room_below(uint64_t count, uint64_t nodes)
{
	return BH_MOST_BRANCHES * count + (BH_MOST_BRANCHES - 1) * nodes;
}

// As shallow as it can be. Each node has its own entries first, and shares out the rest evenly.
static void lay_out(struct subtree whole, const bh_term *entries, bh_words *tree)
{
	BH_VEC(struct subtree) waiting = {0};
	BH_PUSH(waiting, whole);
	while (waiting.count) {
		struct subtree rest = waiting.at[--waiting.count];
		uint64_t inner = bh_min(bh_min(rest.nodes, rest.entries), BH_MOST_BRANCHES);
		uint64_t own = bh_min(BH_MOST_BRANCHES, rest.entries) - inner;
		BH_PUSH(*tree, (inner + own) << 2);
		for (uint64_t i = 0; i < own; i++)
			BH_PUSH(*tree, *entries++);
		rest = (struct subtree){rest.nodes - inner, rest.entries - own};
		for (; inner; inner--) {
			struct subtree part = {bh_round_up(rest.nodes, inner) / inner};
			rest.nodes -= part.nodes;
			part.entries =
				bh_max(rest.entries / inner,
				       bh_less(rest.entries, room_below(inner - 1, rest.nodes)));
			rest.entries -= part.entries;
			BH_PUSH(waiting, part);
		}
	}
	free(waiting.at);
}

void bh_rebuild_tree(const struct bh_key *key, struct bh_process *process,
		     const struct bh_object *map, bh_claim_node *claim, void *context,
		     bh_words *tree)
{
	struct bh_cursor cursor = BH_CURSOR(process, struct bh_level);
	bh_words entries = {0};
	uint64_t nodes = 0;
	uint64_t seed = map->words[0]; // the headers say which branches are taken
	bh_enter(&cursor, map);
	for (bh_term child; bh_next_term(&cursor, &child);) {
		struct bh_object node =
			bh_is_cons(child) ? (struct bh_object){0} : bh_open(process, child);
		if (node.kind == BH_MAP_NODE && node.child_count && cursor.depth < DEEPEST_TREE &&
		    claim(context, &node)) {
			nodes++;
			seed = bh_mix(seed, node.words[0]);
			bh_enter(&cursor, &node);
		} else {
			BH_PUSH(entries, bh_is_pointer(child) ? child : bh_make_boxed(0));
		}
	}
	bh_cursor_deinit(&cursor);
	bh_reorder_entries(key, process, seed, entries.at, entries.count);
	BH_RESERVE(*tree, 1 + nodes + entries.count);
	lay_out((struct subtree){nodes, entries.count}, entries.at, tree);
	free(entries.at);
}
