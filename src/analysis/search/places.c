#include "analysis/search/places.h"

#include "analysis/path/roots.h"
#include "analysis/process/collection.h"
#include "graph/message.h"
#include "term/print.h"

#define DEEPEST_PATH 48
#define MOST_PATHS 4096
#define MOST_KEYS 65536
#define SPARE_HOPS ((uint64_t)1 << 17)
#define HOPS_FOR_A_WORD 8
// Many processes may refer to one large literal, whose own rows say where in it the needle is.
#define MOST_LITERAL_HOPS 1024
#define STATE_DEPTH 10
#define SAMPLE_WIDTH 160

struct walk {
	struct bh_leads *leads;
	struct bh_process *process;
	struct bh_style style;
	bh_match_rows *rows;
	struct bh_map index;   // the hash of a path to 1 + its row
	struct bh_map by_text; // the same; tuples with different tags may be written alike
	const char *root;
	uint64_t root_key;
	bh_words states; // which have their own root, and are passed over in frames
	bool is_in_frame;
	struct bh_hop trail[DEEPEST_PATH];
	uint64_t keys[DEEPEST_PATH]; // the hash of the path up to each hop
	size_t depth;
	// Sharing can make more paths than there is time for. When these run out, so does the
	// depth.
	uint64_t hops_left, literal_hops_left;
	uint64_t found_count, unsearched_count;
};

void bh_match_row_deinit(struct bh_match_row *row)
{
	free(row->path);
	free(row->shape);
	free(row->first_path);
	free(row->sample);
}

static char *write_path(const struct walk *walk, size_t depth, bool is_exact, const char *end)
{
	bh_text path = {0};
	bh_text_add(&path, walk->root);
	for (size_t i = 0; i < depth; i++)
		bh_put_hop(&path, walk->process, walk->style, &walk->trail[i], is_exact);
	bh_text_add(&path, end);
	return bh_text_take(&path);
}

// The sample is the term around the match, which says more than what was asked for.
static void describe(struct walk *walk, struct bh_match_row *row)
{
	struct bh_hop *hop = &walk->trail[walk->depth - 1];
	struct bh_object object = bh_open(walk->process, hop->to);
	row->shape = bh_format("%s", bh_kind_name(object.kind));
	if (!walk->style.show_data)
		return;
	bool is_inside = hop->from && !bh_is_binary(object.kind) && object.kind != BH_CONS &&
			 (hop->kind == BH_TO_ELEMENT || hop->kind == BH_TO_FIELD);
	// For a key, the path that is of use is that of its value.
	enum bh_hop_kind kind = hop->kind;
	hop->kind = kind == BH_TO_KEY && hop->from ? BH_TO_VALUE : kind;
	row->first_path = write_path(walk, walk->depth, true, "");
	hop->kind = kind;
	bh_text sample = {0};
	bh_print_preview(&sample, walk->process, walk->style, is_inside ? hop->from : hop->to,
			 SAMPLE_WIDTH);
	row->sample = bh_text_take(&sample);
}

// Returns 1 + its index, or 0 if there are too many.
static uint64_t find_row(struct walk *walk, size_t depth, bool is_exact, bool may_refuse)
{
	uint64_t key = walk->keys[depth - 1] + is_exact;
	uint64_t number = bh_map_get(&walk->index, key);
	if (number || (may_refuse && walk->by_text.count >= MOST_PATHS))
		return number;
	char *path = write_path(walk, depth, false, is_exact ? "" : "...");
	uint64_t *known = bh_map_at(&walk->by_text, bh_text_key(path));
	if (*known) {
		free(path);
	} else {
		BH_PUSH(*walk->rows, (struct bh_match_row){.owner = walk->process->owner,
							   .path = path,
							   .retained_bytes = BH_UNKNOWN,
							   .is_exact = is_exact});
		*known = walk->rows->count;
		if (is_exact)
			describe(walk, &BH_LAST(*walk->rows));
	}
	if (walk->index.count < MOST_KEYS)
		*bh_map_at(&walk->index, key) = *known;
	return *known;
}

// Unless `is_exact`, the needle is somewhere under the path.
static void note(struct walk *walk, bool is_exact, uint64_t count)
{
	uint64_t number = find_row(walk, walk->depth, is_exact, true);
	number = number ? number : find_row(walk, 1, false, false);
	walk->rows->at[number - 1].count += count;
	walk->found_count++;
}

// Equal for hops that are written alike.
static uint64_t hop_key(const struct walk *walk, const struct bh_hop *hop)
{
	struct bh_object tuple;
	switch (hop->kind) {
	case BH_TO_ELEMENT:
		tuple = bh_open(walk->process, hop->from);
		return bh_mix(bh_mix(bh_tuple_tag(&tuple), tuple.child_count << 8),
			      hop->index << 32);
	case BH_TO_SLOT:
	case BH_TO_CAPTURED:
		return hop->index;
	case BH_TO_FIELD:
		return hop->key;
	case BH_TO_STATE:
		return bh_text_key(hop->text);
	case BH_TO_MESSAGE:
		return bh_message_shape(NULL, walk->process, walk->style,
					&walk->process->messages.at[hop->index]);
	default:
		return 0;
	}
}

static void extend(struct walk *walk, const struct bh_hop *hop)
{
	uint64_t above = walk->depth ? walk->keys[walk->depth - 1] : walk->root_key;
	walk->keys[walk->depth] = bh_mix(bh_mix(above, hop->kind), hop_key(walk, hop));
	walk->trail[walk->depth++] = *hop;
}

static bool is_state(const struct walk *walk, bh_term term)
{
	BH_EACH(state, walk->states) {
		if (*state == term)
			return walk->is_in_frame && walk->depth < STATE_DEPTH &&
			       (bh_is_pointer(term) || !walk->depth);
	}
	return false;
}

static bool may_enter(struct walk *walk, bh_term term)
{
	if (walk->depth == DEEPEST_PATH || !walk->hops_left)
		return false;
	if (!bh_is_searched_literal(walk->leads, term))
		return true;
	struct bh_object object = bh_open(walk->process, term);
	return walk->literal_hops_left &&
	       (object.kind != BH_HASH_MAP || object.words[1] <= walk->literal_hops_left);
}

// The recursion, through bh_each_hop, ends at DEEPEST_PATH, however deep the term is.
static bool follow(void *context, const struct bh_hop *hop)
{
	struct walk *walk = context;
	walk->hops_left -= walk->hops_left != 0;
	if (bh_is_searched_literal(walk->leads, hop->from)) {
		if (!walk->literal_hops_left) {
			note(walk, false, 1);
			return false;
		}
		walk->literal_hops_left--;
	}
	if (!bh_is_lead(walk->leads, hop->to))
		return true;
	if (is_state(walk, hop->to)) {
		walk->found_count++;
		return true;
	}
	extend(walk, hop);
	if (bh_is_match(walk->leads, hop->to)) {
		note(walk, true, 1);
	} else if (!may_enter(walk, hop->to)) {
		note(walk, false, 1);
	} else {
		// A pair of lists need not be a queue, and what looks like a tree may have the
		// needle outside its entries.
		uint64_t found_before = walk->found_count;
		if (bh_form_of(walk->process, hop->to) != BH_QUEUE_FORM)
			bh_each_entry_hop(walk->process, hop, follow, walk);
		if (walk->found_count == found_before)
			walk->leads->fault_count += !bh_each_hop(walk->process, hop, follow, walk);
	}
	walk->depth--;
	return true;
}

static void search_encoded(struct walk *walk, const struct bh_hop *hop)
{
	const struct bh_process *process = walk->process;
	uint32_t number = process->messages.at[hop->index].encoded;
	uint64_t count = number ? bh_count_encoded(walk->leads->needle,
						   process->encoded.at[number - 1].bytes)
				: 0;
	walk->unsearched_count += count == BH_UNKNOWN;
	if (!bh_known(count))
		return;
	extend(walk, hop);
	note(walk, false, count);
	walk->depth--;
}

static bool follow_root(void *context, const char *root, const struct bh_hop *hop)
{
	struct walk *walk = context;
	if (root != walk->root)
		walk->root_key = bh_text_key(root);
	walk->root = root;
	walk->is_in_frame = hop->kind == BH_TO_SLOT || hop->kind == BH_TO_ELEMENT;
	if (!hop->to)
		search_encoded(walk, hop);
	else
		follow(walk, hop);
	if (!strcmp(root, "state"))
		BH_PUSH(walk->states, hop->to);
	return true;
}

uint64_t bh_find_places(struct bh_leads *leads, struct bh_style style, bh_match_rows *rows)
{
	struct walk walk = {.leads = leads,
			    .process = leads->process,
			    .style = style,
			    .rows = rows,
			    .hops_left = HOPS_FOR_A_WORD * leads->process->area_words + SPARE_HOPS,
			    .literal_hops_left = MOST_LITERAL_HOPS};
	bh_each_named_root(walk.process, style, follow_root, &walk);
	bh_map_deinit(&walk.index);
	bh_map_deinit(&walk.by_text);
	free(walk.states.at);
	return walk.unsearched_count;
}
