// From the marks of a term to words, as many as it had in its node.
#include "source/redacted/redacted.h"
#include "term/builder.h"

#define NO_TERM ((bh_term)4)
#define NOWHERE (BH_WORD | 2)
#define CATCH ((bh_term)0x1b)
#define PENDING bh_make_small(-1) // an integer whose container has not ended

static bh_term redacted_integer(uint64_t class, uint64_t flags)
{
	return bh_make_small((int64_t)(BH_INTEGER_IS_REDACTED | flags | (class & BH_CLASS_MASK)));
}

// NULL, and a fault, unless there is room for so many and they are at least `least`.
static uint64_t *take_words(struct bh_term_reader *reader, uint64_t count, uint64_t least)
{
	if (reader->tape.has_fault || count < least ||
	    count > reader->size_words - reader->used_words) {
		bh_tape_fault(&reader->tape);
		return NULL;
	}
	reader->used_words += count;
	return reader->words + reader->used_words - count;
}

static bh_addr address_of(const struct bh_term_reader *reader, const uint64_t *words)
{
	return reader->base + (uint64_t)(words - reader->words) * BH_WORD;
}

static void expect(struct bh_term_reader *reader, bh_term *children, uint64_t count, bool is_run)
{
	if (count)
		BH_PUSH(reader->open, (struct bh_open_term){.first = children,
							    .next = children,
							    .end = children + count,
							    .is_run = is_run});
}

static uint64_t *build_container(struct bh_term_reader *reader, enum bh_mark mark)
{
	struct bh_tape *tape = &reader->tape;
	const struct bh_encoding *encoding = &reader->redacted->node.encoding;
	bool is_branch = mark == BH_MARK_HASH_MAP || mark == BH_MARK_MAP_NODE;
	uint64_t detail =
		mark == BH_MARK_HASH_MAP || mark == BH_MARK_FUN ? bh_tape_number(tape) : 0;
	uint64_t count = is_branch ? bh_tape_at_most(tape, BH_MOST_BRANCHES) : bh_tape_count(tape);
	uint64_t header = bh_box_header(encoding, BH_FLAT_MAP, 0);
	uint64_t head = 1;
	uint64_t least = 0; // children
	if (mark == BH_MARK_TUPLE || mark == BH_MARK_RECORD) {
		least = mark == BH_MARK_RECORD;
		header = bh_box_header(encoding, least ? BH_RECORD : BH_TUPLE, count);
	} else if (mark == BH_MARK_FUN) {
		head = encoding->fun_terms;
		least = encoding->fun_env - head;
		header = bh_box_header(encoding, BH_FUN, 0) | ((count - least) & encoding->env_mask)
								      << encoding->env_shift;
	} else if (mark == BH_MARK_FLAT_MAP) {
		head = 2;
		least = 1;
		detail = count - 1;
	} else {
		head += mark == BH_MARK_HASH_MAP;
		header = bh_branch_header(encoding, bh_kind_of(mark), count);
	}
	uint64_t *words = take_words(reader, head + count, head + least);
	if (!words)
		return NULL;
	words[0] = header;
	if (head > 1)
		words[1] = detail;
	expect(reader, words + head, count, false);
	return words;
}

static void read_identity(struct bh_tape *tape, enum bh_kind kind, uint64_t *words, uint64_t size)
{
	uint32_t halves[8] = {(uint32_t)bh_tape_at_most(tape, 5)};
	uint64_t count = halves[0] ? bh_identity_halves(kind, halves[0]) : 1;
	for (uint64_t i = 1; i < count; i++)
		halves[i] = (uint32_t)bh_tape_at_most(tape, UINT32_MAX);
	if (count <= (size - 1) * 2)
		memcpy(words + 1, halves, count * sizeof(*halves));
	else
		bh_tape_fault(tape);
}

static void read_view(struct bh_tape *tape, uint64_t *view)
{
	uint64_t flags = bh_tape_at_most(tape, BH_VIEW_IS_KNOWN | BH_VIEW_MAY_GROW);
	view[0] = bh_tape_number(tape);
	view[1] = bh_tape_number(tape);
	view[2] = flags << 8 * BH_CLASS_BYTES | bh_tape_class(tape);
}

// All that begin with their size in words.
static uint64_t *build_box(struct bh_term_reader *reader, enum bh_mark mark)
{
	struct bh_tape *tape = &reader->tape;
	enum bh_kind kind = bh_kind_of(mark);
	uint64_t size = bh_tape_at_most(tape, kind == BH_SLICE ? BH_VIEW_WORDS : UINT64_MAX);
	uint64_t *words = take_words(reader, size, kind >= BH_SLICE ? BH_VIEW_WORDS : 2);
	if (!words)
		return NULL;
	words[0] = bh_box_header(&reader->redacted->node.encoding, kind, size - 1);
	switch (kind) {
	case BH_FUN_LINK:
		break;
	case BH_EXPORT:
		words[1] = bh_tape_number(tape);
		break;
	case BH_FLOAT:
	case BH_BIG:
		words[1] = bh_tape_class(tape);
		break;
	case BH_HEAP_BINARY:
		words[BH_REDACTED_HEAP_BITS] = bh_tape_number(tape);
		if (size > 2)
			words[BH_REDACTED_HEAP_BITS + 1] = bh_tape_class(tape);
		break;
	case BH_HANDLE:
		words[BH_REDACTED_BINARY] = bh_tape_number(tape);
		if (size >= BH_VIEW_WORDS)
			read_view(tape, words + BH_REDACTED_VIEW);
		break;
	case BH_SLICE:
	case BH_MATCH:
		read_view(tape,
			  words + (kind == BH_SLICE ? BH_REDACTED_SLICE_VIEW : BH_REDACTED_VIEW));
		expect(reader, words + (kind == BH_SLICE ? BH_VIEW_WORDS - 1 : 1), 1, false);
		break;
	default:
		read_identity(tape, kind, words, size);
	}
	return words;
}

// Where it leads is not checked: whoever walks a heap is prepared for any pointer.
static bh_term read_pointer(struct bh_term_reader *reader, bool is_literal)
{
	uint64_t operand = bh_tape_number(&reader->tape);
	uint64_t offset = operand / 2 * BH_WORD;
	bh_addr address = is_literal ? BH_REDACTED_LITERALS + offset
				     : reader->base + reader->used_words * BH_WORD - offset;
	return operand & 1 ? bh_make_cons(address) : bh_make_boxed(address);
}

// Its children are left to be read.
static bh_term begin_term(struct bh_term_reader *reader, enum bh_mark mark)
{
	static const bh_term constants[] = {[BH_MARK_UNSET] = BH_NONE,
					    [BH_MARK_INVALID] = NO_TERM,
					    [BH_MARK_UNREADABLE] = NOWHERE,
					    [BH_MARK_NIL] = BH_NIL_TERM,
					    [BH_MARK_CATCH] = CATCH};
	struct bh_tape *tape = &reader->tape;
	uint64_t *words = NULL;
	if (mark < BH_COUNT(constants))
		return constants[mark];
	switch (mark) {
	case BH_MARK_NAME: {
		bh_term name = bh_tape_number(tape);
		return bh_is_name(name) ? name : bh_tape_fault(tape);
	}
	case BH_MARK_INTEGER:
		return PENDING;
	case BH_MARK_KEY:
		return redacted_integer(bh_tape_class(tape), 0);
	case BH_MARK_POSITION:
		return bh_make_small((int64_t)bh_tape_at_most(tape, UINT32_MAX));
	case BH_MARK_AGAIN:
	case BH_MARK_LITERAL:
		return read_pointer(reader, mark == BH_MARK_LITERAL);
	case BH_MARK_PAIR:
	case BH_MARK_LIST:
		if (!(words = take_words(reader, 2, 2)))
			return BH_NONE;
		expect(reader, words, 2, mark == BH_MARK_LIST);
		return bh_make_cons(address_of(reader, words));
	case BH_MARK_MORE:
		return bh_tape_fault(tape);
	default:
		words = mark <= BH_MARK_FUN ? build_container(reader, mark)
					    : build_box(reader, mark);
		return words ? bh_make_boxed(address_of(reader, words)) : BH_NONE;
	}
}

static void give_classes(struct bh_term_reader *reader, const struct bh_open_term *term)
{
	uint64_t class = bh_tape_class(&reader->tape);
	uint64_t flags = term->is_run && bh_tape_at_most(&reader->tape, 1) ? BH_INTEGER_IS_TEXT : 0;
	bh_term *slot = term->first;
	for (uint64_t i = 0; slot < term->end; i++) {
		if (*slot == PENDING)
			*slot = redacted_integer(bh_mix(class, i), flags);
		bool has_more = term->is_run && slot + 2 < term->end;
		slot = has_more ? reader->words + (bh_address_of(slot[1]) - reader->base) / BH_WORD
				: slot + 1;
	}
}

static void read_child(struct bh_term_reader *reader)
{
	struct bh_open_term *term = &BH_LAST(reader->open);
	enum bh_mark mark = bh_tape_at_most(&reader->tape, BH_MARKS - 1);
	bh_term *slot = term->next++;
	term->has_integers |= mark == BH_MARK_INTEGER;
	if (mark != BH_MARK_MORE || !term->is_run || term->next != term->end) {
		*slot = begin_term(reader, mark);
		return;
	}
	uint64_t *cell = take_words(reader, 2, 2);
	if (cell) {
		*slot = bh_make_cons(address_of(reader, cell));
		term->next = cell;
		term->end = cell + 2;
	}
}

bh_term bh_redacted_read_term(struct bh_term_reader *reader)
{
	bh_term root = begin_term(reader, bh_tape_at_most(&reader->tape, BH_MARKS - 1));
	while (reader->open.count && !reader->tape.has_fault) {
		const struct bh_open_term *term = &BH_LAST(reader->open);
		if (term->next < term->end) {
			read_child(reader);
			continue;
		}
		if (term->has_integers)
			give_classes(reader, term);
		reader->open.count--;
	}
	return root == PENDING ? redacted_integer(bh_mix(1, reader->serial++), 0) : root;
}
