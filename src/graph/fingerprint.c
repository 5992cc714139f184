#include "graph/fingerprint.h"

#include "base/budget.h"
#include "term/cursor.h"
#include "term/hash.h"

#include <xxhash.h>

#define MOST_PRINTS 32

struct frame {
	struct bh_level level;
	struct bh_fingerprint print;
	uint64_t *memo; // of a shared term
	bool is_list, is_inner, has_inner_children;
};

struct hasher {
	struct bh_marks *marks;
	uint64_t least_bytes;
	bh_fingerprints *prints;
	size_t first_print;
	struct bh_cursor cursor;
	uint64_t *memos; // by rank; 0 until entered
	uint64_t position, end;
	bool lacks_room;
};

static void record(struct hasher *hasher, struct bh_fingerprint print)
{
	bh_fingerprints *prints = hasher->prints;
	if (prints->count - hasher->first_print < MOST_PRINTS) {
		BH_PUSH(*prints, print);
		return;
	}
	struct bh_fingerprint *least = &prints->at[hasher->first_print];
	for (struct bh_fingerprint *other = least; other < prints->at + prints->count; other++)
		least = other->size_bytes < least->size_bytes ? other : least;
	if (least->size_bytes < print.size_bytes)
		*least = print;
}

static struct frame *top_of(struct hasher *hasher)
{
	return (struct frame *)hasher->cursor.top;
}

static void absorb(struct hasher *hasher, uint64_t word)
{
	top_of(hasher)->print.hash = bh_mix(top_of(hasher)->print.hash, word);
}

static void leave(struct hasher *hasher)
{
	struct frame *frame = bh_leave(&hasher->cursor);
	frame->print.size_bytes = hasher->position - frame->print.position;
	if (frame->memo)
		*frame->memo = frame->print.hash | 1;
	if (frame->print.size_bytes >= hasher->least_bytes && !frame->is_inner)
		record(hasher, frame->print);
	absorb(hasher, frame->print.hash | 1);
}

static inline void visit(struct hasher *hasher, bh_term term)
{
	struct bh_marks *marks = hasher->marks;
	struct frame *top = top_of(hasher);
	struct bh_place place;
	if (!bh_is_pointer(term) || !bh_locate(marks->process, term, &place)) {
		absorb(hasher, term);
		return;
	}
	uint64_t *memo = bh_is_shared(marks, place.index)
				 ? &hasher->memos[bh_shared_rank(marks, place.index)]
				 : NULL;
	struct bh_box box = memo && *memo ? (struct bh_box){0}
					  : bh_measure(&marks->process->node->encoding, term,
						       place.words, place.available);
	struct bh_object object = {.kind = box.kind,
				   .term = term,
				   .words = place.words,
				   .size_words = box.words,
				   .children = place.words + box.first,
				   .child_count = box.count};
	if (!box.kind || box.words > place.available ||
	    hasher->position + box.words * BH_WORD > hasher->end) {
		absorb(hasher, memo ? *memo : 0);
		return;
	}
	uint64_t position = hasher->position;
	hasher->position += object.size_words * BH_WORD;
	if (top->is_list && !top->level.left && object.kind == BH_CONS && !memo) {
		top->level.next = object.children;
		top->level.left = 2;
		return;
	}
	if (!object.child_count && object.size_words * BH_WORD < hasher->least_bytes) {
		uint64_t hash = bh_hash_own_words(marks->process, &object) | 1;
		if (memo)
			*memo = hash;
		absorb(hasher, hash);
		return;
	}
	if (hasher->cursor.depth == hasher->cursor.capacity &&
	    !bh_budget_fits(hasher->cursor.depth * sizeof(struct frame))) {
		hasher->lacks_room = true;
		hasher->end = 0;
		return;
	}
	if (memo)
		*memo = 1;
	bool is_inner = top->has_inner_children;
	top = bh_enter(&hasher->cursor, &object);
	top->print = (struct bh_fingerprint){.hash = bh_hash_own_words(marks->process, &object),
					     .position = position,
					     .term = term};
	top->memo = memo;
	top->is_list = object.kind == BH_CONS && !is_inner;
	top->is_inner = is_inner;
	top->has_inner_children = object.kind == BH_HASH_MAP || object.kind == BH_MAP_NODE;
}

static void hash_root(void *context, bh_term root)
{
	struct hasher *hasher = context;
	visit(hasher, root);
	for (bh_term term; hasher->cursor.depth > 1;) {
		if (!bh_next_child(&hasher->cursor, &term))
			leave(hasher);
		else if (bh_is_pointer(term))
			visit(hasher, term);
		else
			absorb(hasher, term);
	}
}

void bh_fingerprint(struct bh_marks *marks, uint64_t least_bytes, bh_fingerprints *prints)
{
	bh_marks_rank(marks);
	if (!bh_budget_fits(marks->shared_count * sizeof(uint64_t)))
		return;
	struct hasher hasher = {.marks = marks,
				.least_bytes = least_bytes,
				.prints = prints,
				.first_print = prints->count,
				.memos = bh_alloc(marks->shared_count, sizeof(*hasher.memos)),
				.end = marks->roots.words * BH_WORD};
	hasher.cursor = BH_CURSOR(marks->process, struct frame);
	*(struct frame *)bh_enter_terms(&hasher.cursor, BH_INVALID, NULL, 0) = (struct frame){0};
	bh_each_root(marks->process, hash_root, &hasher);
	if (hasher.lacks_room)
		prints->count = hasher.first_print;
	bh_cursor_deinit(&hasher.cursor);
	free(hasher.memos);
}
