#include "graph/fingerprint.h"

#include "base/budget.h"

#include <xxhash.h>

#define MOST_PRINTS 32
#define BINARY_END (BH_HASHED_BYTES / 2)

struct frame {
	const bh_term *next;
	uint64_t left;
	struct bh_fingerprint print;
	uint64_t *memo; // of a shared term
	bool is_list, is_inner, has_inner_children;
};

struct hasher {
	struct bh_marks *marks;
	uint64_t least_bytes;
	bh_fingerprints *prints;
	size_t first_print;
	BH_VEC(struct frame) frames;
	uint64_t *memos; // by rank; 0 until entered
	uint64_t position, end;
	bool lacks_room;
};

bool bh_hash_bits(struct bh_process *process, const struct bh_bits *bits, uint64_t *hash)
{
	*hash = bits->class;
	if (process->node->is_redacted)
		return true;
	uint8_t ends[2 * BINARY_END];
	uint64_t size = (bits->size + 7) / 8;
	bool is_whole = size <= sizeof(ends);
	if (!bh_read_bits(process, bits, 0, is_whole ? size : BINARY_END, ends) ||
	    (!is_whole &&
	     !bh_read_bits(process, bits, size - BINARY_END, BINARY_END, ends + BINARY_END)))
		return false;
	*hash = XXH3_64bits_withSeed(ends, bh_min(size, sizeof(ends)), bits->size);
	return true;
}

uint64_t bh_hash_own_words(struct bh_process *process, const struct bh_object *object)
{
	struct bh_bits bits;
	const uint64_t *words = object->words;
	if (bh_is_binary(object->kind) && bh_open_bits(process, object, &bits)) {
		uint64_t contents = 0;
		if (object->kind == BH_HEAP_BINARY)
			bh_hash_bits(process, &bits, &contents);
		return bh_mix(bh_mix(bh_mix(bits.size, bits.offset), bits.binary), contents);
	}
	if (object->kind == BH_CONS)
		return BH_CONS;
	uint64_t hash = words[0];
	bool is_linked = !process->node->is_redacted && object->kind != BH_BIG &&
			 !(object->kind == BH_REF && (uint32_t)words[1] == UINT32_MAX);
	uint64_t count = object->child_count || object->kind == BH_FUN
				 ? (uint64_t)(object->children - words)
				 : object->size_words;
	for (uint64_t i = 1; i < (object->kind == BH_FUN ? 2 : count); i++)
		hash = bh_mix(hash, i == 2 && is_linked ? 0 : words[i]);
	return hash;
}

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

static void absorb(struct hasher *hasher, uint64_t word)
{
	BH_LAST(hasher->frames).print.hash = bh_mix(BH_LAST(hasher->frames).print.hash, word);
}

static void leave(struct hasher *hasher)
{
	struct frame *frame = &hasher->frames.at[--hasher->frames.count];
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
	struct frame *top = &BH_LAST(hasher->frames);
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
	struct bh_object object = {box.kind, term, place.words, box.words, place.words + box.first,
				   box.count};
	if (!box.kind || box.words > place.available ||
	    hasher->position + box.words * BH_WORD > hasher->end) {
		absorb(hasher, memo ? *memo : 0);
		return;
	}
	uint64_t position = hasher->position;
	hasher->position += object.size_words * BH_WORD;
	if (top->is_list && !top->left && object.kind == BH_CONS && !memo) {
		top->next = object.children;
		top->left = 2;
		return;
	}
	if (hasher->frames.count == hasher->frames.capacity &&
	    !bh_budget_fits(hasher->frames.count * sizeof(struct frame))) {
		hasher->lacks_room = true;
		hasher->end = 0;
		return;
	}
	if (memo)
		*memo = 1;
	bool is_inner = top->has_inner_children;
	BH_PUSH(hasher->frames,
		(struct frame){object.children,
			       object.child_count,
			       {bh_hash_own_words(marks->process, &object), 0, position, term},
			       memo,
			       .is_list = object.kind == BH_CONS && !is_inner,
			       .is_inner = is_inner,
			       .has_inner_children =
				       object.kind == BH_HASH_MAP || object.kind == BH_MAP_NODE});
}

static void hash_root(void *context, bh_term root)
{
	struct hasher *hasher = context;
	hasher->frames.at->next = &root;
	hasher->frames.at->left = 1;
	while (hasher->frames.count > 1 || hasher->frames.at->left) {
		struct frame *top = &BH_LAST(hasher->frames);
		if (top->left) {
			top->left--;
			visit(hasher, *top->next++);
		} else {
			leave(hasher);
		}
	}
}

void bh_fingerprint(struct bh_marks *marks, uint64_t least_bytes, bh_fingerprints *prints)
{
	bh_marks_rank(marks);
	if (!bh_budget_fits(marks->shared_count * sizeof(uint64_t)))
		return;
	struct hasher hasher = {marks,
				least_bytes,
				prints,
				prints->count,
				.memos = bh_alloc(marks->shared_count, sizeof(*hasher.memos)),
				.end = marks->roots.words * BH_WORD};
	BH_PUSH(hasher.frames, (struct frame){0});
	bh_each_root(marks->process, hash_root, &hasher);
	if (hasher.lacks_room)
		prints->count = hasher.first_print;
	free(hasher.frames.at);
	free(hasher.memos);
}
