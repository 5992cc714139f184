#include "graph/flat.h"

#include "term/cursor.h"

#define IN_PROGRESS (-1.0)

struct frame {
	struct bh_level level;
	double bytes;
	uint64_t memo; // 1 + its index, or 0
};

struct sizer {
	struct bh_marks *marks;
	struct bh_cursor cursor;
	double bytes;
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
	struct frame *top = (struct frame *)sizer->cursor.top;
	bool is_own = false;
	uint64_t memo = find_memo(sizer, term, &is_own);
	if (memo && sizer->memos.at[memo - 1] != 0) {
		sizer->has_ring |= sizer->memos.at[memo - 1] == IN_PROGRESS;
		top->bytes += sizer->memos.at[memo - 1];
		return;
	}
	struct bh_object object = bh_open(process, term);
	struct bh_bits bits;
	double bytes = (double)(bh_max(object.size_words, 1) * BH_WORD);
	sizer->has_ring |= is_own && object.size_words > sizer->words_left;
	sizer->words_left -= is_own ? object.size_words : 0;
	if (bh_open_bits(process, &object, &bits)) {
		object.child_count = 0;
		bytes += bits.bytes || process->node->is_redacted ? 0 : (double)bits.size / 8;
	}
	if (memo)
		sizer->memos.at[memo - 1] = IN_PROGRESS;
	// The last child of a term takes over its level, so that a list needs only one.
	if (!memo && !top->level.left) {
		bytes += top->bytes;
		memo = top->memo;
		bh_leave(&sizer->cursor);
	}
	top = bh_enter(&sizer->cursor, &object);
	top->bytes = bytes;
	top->memo = memo;
}

static void size_root(void *context, bh_term root)
{
	struct sizer *sizer = context;
	struct bh_cursor *cursor = &sizer->cursor;
	struct frame *frame = bh_enter_terms(cursor, BH_INVALID, &root, 1);
	*frame = (struct frame){.level = frame->level};
	for (bh_term term; cursor->depth;) {
		if (!sizer->has_ring && bh_next_child(cursor, &term)) {
			visit(sizer, term);
			continue;
		}
		frame = bh_leave(cursor);
		if (frame->memo)
			sizer->memos.at[frame->memo - 1] = frame->bytes;
		*(cursor->top ? &((struct frame *)cursor->top)->bytes : &sizer->bytes) +=
			frame->bytes;
	}
}

struct bh_error *bh_flat_size(struct bh_marks *marks, double *bytes)
{
	bh_marks_rank(marks);
	struct sizer sizer = {.marks = marks,
			      .cursor = BH_CURSOR(marks->process, struct frame),
			      .words_left = marks->roots.words + marks->mailbox.words};
	for (uint64_t i = 0; i < 2 * marks->shared_count; i++)
		BH_PUSH(sizer.memos, 0);
	bh_each_root(marks->process, size_root, &sizer);
	BH_EACH(message, marks->process->messages)
		size_root(&sizer, message->term);
	BH_EACH(row, marks->process->rows)
		size_root(&sizer, row->term);
	*bytes = sizer.bytes;
	bh_cursor_deinit(&sizer.cursor);
	free(sizer.memos.at);
	bh_map_deinit(&sizer.literals);
	return sizer.has_ring ? bh_ring_fault() : NULL;
}
