#include "graph/flat.h"

#define IN_PROGRESS (-1.0)

struct frame {
	const bh_term *next;
	uint64_t left;
	double bytes;
	uint64_t memo; // 1 + its index, or 0
};

struct sizer {
	struct bh_marks *marks;
	BH_VEC(struct frame) frames;
	BH_VEC(double) memos; // two for each shared term, by rank; then of literals
	struct bh_map literals;
	uint64_t words_left;
	bool has_ring;
};

static uint64_t find_memo(struct sizer *sizer, bh_term term, bool *is_own)
{
	struct bh_marks *marks = sizer->marks;
	struct bh_place place;
	*is_own = bh_locate(marks->process, term, &place);
	if (*is_own && !bh_is_shared(marks, place.index))
		return 0;
	// In a damaged heap one place can be both a box and a cell, and only one of them a ring.
	if (*is_own)
		return 2 * bh_shared_rank(marks, place.index) + bh_is_cons(term) + 1;
	uint64_t *number = bh_map_at(&sizer->literals, term);
	if (!*number) {
		BH_PUSH(sizer->memos, 0);
		*number = sizer->memos.count;
	}
	return *number;
}

static void visit(struct sizer *sizer, bh_term term)
{
	if (!bh_is_pointer(term))
		return;
	struct bh_process *process = sizer->marks->process;
	struct frame *top = &BH_LAST(sizer->frames);
	bool is_own = false;
	uint64_t memo = find_memo(sizer, term, &is_own);
	if (memo && sizer->memos.at[memo - 1] != 0) {
		sizer->has_ring |= sizer->memos.at[memo - 1] == IN_PROGRESS;
		top->bytes += sizer->memos.at[memo - 1];
		return;
	}
	struct bh_object object = bh_open(process, term);
	struct bh_bits bits;
	struct frame frame = {object.children, object.child_count,
			      (double)((object.size_words + 1) * BH_WORD), memo};
	sizer->has_ring |= is_own && object.size_words > sizer->words_left;
	sizer->words_left -= is_own ? object.size_words : 0;
	frame.bytes -= object.size_words ? BH_WORD : 0;
	if (bh_open_bits(process, &object, &bits)) {
		frame.left = 0;
		frame.bytes += bits.bytes || process->node->is_redacted ? 0 : (double)bits.size / 8;
	}
	if (memo)
		sizer->memos.at[memo - 1] = IN_PROGRESS;
	// The last child of a term takes over its frame, so that a list needs only one.
	if (!memo && !top->left && sizer->frames.count > 1)
		*top = (struct frame){frame.next, frame.left, top->bytes + frame.bytes, top->memo};
	else
		BH_PUSH(sizer->frames, frame);
}

static void size_root(void *context, bh_term root)
{
	struct sizer *sizer = context;
	visit(sizer, root);
	while (sizer->frames.count > 1 && !sizer->has_ring) {
		struct frame *top = &BH_LAST(sizer->frames);
		if (top->left) {
			top->left--;
			visit(sizer, *top->next++);
			continue;
		}
		if (top->memo)
			sizer->memos.at[top->memo - 1] = top->bytes;
		top[-1].bytes += top->bytes;
		sizer->frames.count--;
	}
}

struct bh_error *bh_flat_size(struct bh_marks *marks, double *bytes)
{
	bh_marks_rank(marks);
	struct sizer sizer = {marks, .words_left = marks->roots.words + marks->mailbox.words};
	for (uint64_t i = 0; i < 2 * marks->shared_count; i++)
		BH_PUSH(sizer.memos, 0);
	BH_PUSH(sizer.frames, (struct frame){0});
	bh_each_root(marks->process, size_root, &sizer);
	BH_EACH(message, marks->process->messages)
		size_root(&sizer, message->term);
	*bytes = sizer.frames.at[0].bytes;
	free(sizer.frames.at);
	free(sizer.memos.at);
	bh_map_deinit(&sizer.literals);
	return sizer.has_ring ? bh_ring_fault() : NULL;
}
