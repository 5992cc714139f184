// A class for each small integer would be a substitution cipher: strings would fall to counting
// letters, and any lists:seq/2 in the node would be a dictionary. So the integers in a tuple, a map
// or a run of list cells have one class together, from a hash of all that is in that container.
// That says no more than which containers are equal, and the analyses ask no more. Text that has
// been split into *letters*, a list of binaries or strings of one character each, is treated
// likewise.
#include "redact/terms.h"

#include "base/utf8.h"
#include "graph/fingerprint.h"
#include "redact/order.h"

#include <xxhash.h>

#define STAGE ((size_t)8)    // children, between two steps of looking ahead
#define LONGEST_CHARACTER 4  // bytes
#define DISSOLVED UINT64_MAX // in place of the position of a literal's map node

struct frame {
	struct bh_level level;
	uint64_t hash;
	struct bh_written *written; // if it is shared
	uint32_t count;             // of the children
	uint32_t special;           // the child that has `special_role`
	size_t first_letter;        // of a run, among the writer's
	uint8_t role, special_role;
	bool is_run, is_text, has_integers;
	bool has_more;  // cells than one
	bool is_binary; // its hash is that of its bits alone
};

static struct frame *top_of(struct bh_term_writer *writer)
{
	return (struct frame *)writer->cursor.top;
}

static void put(struct bh_term_writer *writer, uint64_t number)
{
	bh_put_number(&writer->out, number);
}

static void put_class(struct bh_term_writer *writer, uint64_t hash)
{
	bh_put_class(&writer->out, bh_key_class(writer->notes.symbols->key, hash));
}

// That of a letter is filled in when its list ends.
static void put_element_class(struct bh_term_writer *writer, uint64_t hash, bool is_letter)
{
	if (is_letter && top_of(writer)->is_run) {
		BH_PUSH(writer->letters, writer->out.count);
		bh_put_class(&writer->out, 0);
	} else {
		put_class(writer, hash);
	}
}

static void fill_letters(struct bh_term_writer *writer, const struct frame *run)
{
	for (size_t i = run->first_letter; i < writer->letters.count; i++) {
		uint64_t class = bh_key_class(writer->notes.symbols->key,
					      bh_mix(run->hash, i - run->first_letter));
		memcpy(writer->out.at + writer->letters.at[i], &class, BH_CLASS_BYTES);
	}
	writer->letters.count = run->first_letter;
}

static void absorb(struct bh_term_writer *writer, uint64_t hash)
{
	struct frame *top = top_of(writer);
	if (!top->is_binary)
		top->hash = bh_mix(top->hash, hash);
}

static void put_immediate(struct bh_term_writer *writer, bh_term term, enum bh_role role)
{
	struct frame *top = top_of(writer);
	absorb(writer, term);
	if (bh_is_name(term) && !bh_is_atom(term) && writer->doubts_ids) {
		put(writer, BH_MARK_INVALID);
	} else if (bh_is_name(term)) {
		put(writer, BH_MARK_NAME);
		bool may_be_cookie = bh_is_atom(term) && writer->process->node->has_unknown_cookies;
		put(writer,
		    may_be_cookie ? BH_UNREADABLE_ATOM : bh_note_name(&writer->notes, term));
	} else if (!bh_is_small(term)) {
		enum bh_kind kind = bh_open(writer->process, term).kind;
		put(writer, kind == BH_NIL     ? BH_MARK_NIL
			    : kind == BH_CATCH ? BH_MARK_CATCH
			    : term             ? BH_MARK_INVALID
					       : BH_MARK_UNSET);
	} else if (role == BH_ROLE_POSITION && (uint64_t)bh_small_value(term) < top->count) {
		put(writer, BH_MARK_POSITION);
		put(writer, (uint64_t)bh_small_value(term));
	} else if (role == BH_ROLE_BAG_KEY) {
		put(writer, BH_MARK_KEY);
		put_class(writer, bh_mix(bh_owner_key(writer->process->owner), term));
	} else {
		put(writer, BH_MARK_INTEGER);
		top->has_integers = true;
	}
}

// Returns the hash.
static uint64_t put_identity(struct bh_term_writer *writer, const struct bh_object *object)
{
	struct bh_node *node = writer->process->node;
	struct bh_identity id;
	if (writer->doubts_ids || !node->operations->identity(node, object, &id) || !id.count ||
	    bh_identity_halves(object->kind, id.count) > (object->size_words - 1) * 2) {
		put(writer, 0);
		return object->kind;
	}
	put(writer, id.count);
	if (object->kind != BH_REF) {
		put(writer, bh_atom_index(bh_note_name(&writer->notes, id.node)));
		put(writer, id.creation);
	}
	for (unsigned i = 0; i < id.count; i++)
		put(writer, id.numbers[i]);
	return XXH3_64bits_withSeed(id.numbers, id.count * sizeof(*id.numbers),
				    bh_mix(id.node, object->kind));
}

static bool is_letter(struct bh_process *process, const struct bh_bits *bits)
{
	uint8_t bytes[LONGEST_CHARACTER];
	uint32_t character = 0;
	size_t size = bits->size / 8;
	return bits->size <= 8 ||
	       (size <= sizeof(bytes) && bh_read_bits(process, bits, 0, size, bytes) &&
		bh_decode_utf8((struct bh_bytes){(const char *)bytes, size}, &character) == size);
}

static uint64_t put_binary(struct bh_term_writer *writer, const struct bh_object *object)
{
	struct bh_process *process = writer->process;
	struct bh_bits bits = {0};
	bool is_known = bh_open_bits(process, object, &bits);
	bits = is_known ? bits : (struct bh_bits){0};
	uint64_t hash = bh_binary_hash(&writer->binary_hashes, process, object->term, &bits);
	if (object->kind == BH_HEAP_BINARY) {
		put(writer, is_known ? bits.size : BH_UNKNOWN);
		if (object->size_words > 2)
			put_element_class(writer, hash, bits.size && is_letter(process, &bits));
		return hash;
	}
	if (object->kind == BH_HANDLE)
		put(writer, bh_key_address(writer->notes.symbols->key,
					   object->words[process->node->encoding.handle_binary]));
	if (object->size_words < BH_VIEW_WORDS)
		return hash;
	// A NIF's resource, seen as a binary, has its bytes anywhere.
	const struct bh_binary *binary = bh_process_binary(process, bits.binary);
	uint64_t start =
		binary ? bh_min(bits.address - binary->contents, binary->size_bytes + 1) : 0;
	put(writer, (is_known ? BH_VIEW_IS_KNOWN : 0) | (bits.may_grow ? BH_VIEW_MAY_GROW : 0));
	put(writer, start * 8 + bits.offset);
	put(writer, bits.size);
	put_element_class(writer, hash, bits.size && is_letter(process, &bits));
	return hash;
}

// All that begin with their size in words. Returns the hash.
static uint64_t put_box(struct bh_term_writer *writer, const struct bh_object *object)
{
	put(writer, bh_mark_of(object->kind));
	put(writer, object->size_words);
	uint64_t hash = object->kind;
	if (bh_is_binary(object->kind))
		return put_binary(writer, object);
	if (object->kind == BH_FLOAT || object->kind == BH_BIG) {
		hash = XXH3_64bits(object->words, object->size_words * BH_WORD);
		put_class(writer, hash);
	} else if (object->kind == BH_EXPORT) {
		hash = bh_note_fun(&writer->notes, writer->process, object);
		put(writer, hash);
	} else if (object->kind != BH_FUN_LINK) {
		hash = put_identity(writer, object);
	}
	return hash;
}

// Whether no other term refers to it, or among literals none so far. It is then charged for.
static bool claim(struct bh_term_writer *writer, const struct bh_object *object, uint64_t position)
{
	struct bh_place place;
	if (object->size_words > writer->words_left)
		return false;
	if (writer->marks ? !bh_locate(writer->process, object->term, &place) ||
				    writer->marks->counts[place.index] != 1
			  : bh_map_get(&writer->placed, object->term))
		return false;
	if (!writer->marks)
		*bh_map_at(&writer->placed, object->term) = position;
	writer->words_left -= object->size_words;
	return true;
}

static bool claim_node(void *writer, const struct bh_object *node)
{
	return claim(writer, node, DISSOLVED);
}

static void begin_tree(struct bh_term_writer *writer, const struct bh_object *map,
		       struct frame *frame)
{
	bh_words tree = {0};
	bh_rebuild_tree(writer->notes.symbols->key, writer->process, map, claim_node, writer,
			&tree);
	if (map->kind == BH_HASH_MAP)
		put(writer, map->words[1]);
	put(writer, bh_branch_count(tree.at[0]));
	writer->position += bh_branch_count(tree.at[0]) - map->child_count;
	frame->level.owned = tree.at;
	frame->level.next = tree.at + 1;
	frame->level.left = tree.count - 1;
	frame->role = BH_ROLE_ENTRY;
}

// The keys and the values are reordered apart, since many maps may share the keys.
static bh_term *reorder_flat(struct bh_term_writer *writer, const struct bh_object *object,
			     enum bh_role role)
{
	const struct bh_key *key = writer->notes.symbols->key;
	const bh_term *children = object->children;
	if (object->kind == BH_TUPLE && role == BH_ROLE_KEYS)
		return bh_reorder_flat(key, writer->process, children, object->child_count,
				       children, 0);
	if (object->kind != BH_FLAT_MAP || children[0] == writer->named_keys)
		return NULL;
	const bh_term *keys = bh_map_keys(writer->process, object);
	bh_term *copy = keys ? bh_reorder_flat(key, writer->process, keys, object->child_count - 1,
					       children + 1, 1)
			     : NULL;
	writer->named_keys = keys && !copy ? children[0] : BH_NONE;
	return copy;
}

static void begin_container(struct bh_term_writer *writer, const struct bh_object *object,
			    enum bh_role role, struct frame *frame)
{
	struct bh_record_type type;
	if (object->kind == BH_CONS) {
		frame->is_run = frame->is_text = role != BH_ROLE_ENTRY;
		put(writer, frame->is_run ? BH_MARK_LIST : BH_MARK_PAIR);
		return;
	}
	put(writer, bh_mark_of(object->kind));
	if (object->kind == BH_HASH_MAP || object->kind == BH_MAP_NODE) {
		begin_tree(writer, object, frame);
		return;
	}
	if (object->kind == BH_FUN) {
		uint64_t number = bh_note_fun(&writer->notes, writer->process, object);
		frame->hash = bh_mix(frame->hash, number);
		put(writer, number);
	}
	put(writer, object->child_count);
	frame->level.owned = reorder_flat(writer, object, role);
	frame->level.next = frame->level.owned ? frame->level.owned : frame->level.next;
	if (object->kind == BH_FLAT_MAP)
		frame->special_role = BH_ROLE_KEYS;
	else if (object->kind == BH_RECORD && bh_open_record(writer->process, object, &type))
		frame->special_role = BH_ROLE_DEFINITION;
	else if (object->kind == BH_TUPLE && role == BH_ROLE_DEFINITION)
		frame->special_role = BH_ROLE_POSITIONS;
	else if (object->kind == BH_TUPLE && (role == BH_ROLE_ENTRY || role == BH_ROLE_POSITIONS))
		frame->role = role == BH_ROLE_ENTRY ? BH_ROLE_ENTRY : BH_ROLE_POSITION;
}

static void end_term(struct bh_term_writer *writer, const struct frame *frame)
{
	if (frame->is_run)
		fill_letters(writer, frame);
	if (frame->has_integers)
		put_element_class(writer, frame->hash, frame->is_run && !frame->has_more);
	if (frame->has_integers && frame->is_run)
		put(writer, frame->is_text);
	if (frame->written)
		frame->written->hash = frame->hash;
	absorb(writer, frame->hash);
}

static void put_reference(struct bh_term_writer *writer, enum bh_mark mark, bh_term term,
			  uint64_t words, uint64_t hash)
{
	put(writer, mark);
	put(writer, words << 1 | bh_is_cons(term));
	absorb(writer, hash);
}

uint64_t bh_literal_position(const struct bh_term_writer *writer, bh_term literal)
{
	uint64_t position = bh_map_get(&writer->placed, literal);
	return position == DISSOLVED ? 0 : position;
}

// True unless the term has to be written here. A shared one then gets a place for its position.
static bool put_known(struct bh_term_writer *writer, bh_term term, enum bh_role role,
		      struct bh_written **written)
{
	struct bh_marks *marks = writer->marks;
	struct bh_place place;
	if (marks && bh_locate(writer->process, term, &place)) {
		if (!bh_is_shared(marks, place.index))
			return false;
		*written = &writer->shared[bh_shared_rank(marks, place.index)];
		if ((*written)->end)
			put_reference(writer, BH_MARK_AGAIN, term,
				      writer->position + 1 - (*written)->end, (*written)->hash);
		return (*written)->end;
	}
	if (!bh_is_literal(writer->process->node, term))
		return false;
	uint64_t position = bh_literal_position(writer, term);
	if (!marks && !position)
		return false;
	if (!position)
		position = *bh_map_at(&writer->placed, term) =
			writer->place_literal(writer->literals, term, role);
	put_reference(writer, BH_MARK_LITERAL, term, position, bh_mix(BH_MARK_LITERAL, position));
	return true;
}

// Its children are left to be written.
static void begin_term(struct bh_term_writer *writer, bh_term term, enum bh_role role)
{
	struct bh_written *written = NULL;
	if (!bh_is_pointer(term)) {
		put_immediate(writer, term, role);
		return;
	}
	if (put_known(writer, term, role, &written))
		return;
	struct bh_object object = bh_open(writer->process, term);
	if (!object.kind || object.size_words > writer->words_left) {
		put(writer, BH_MARK_UNREADABLE);
		return;
	}
	if (written)
		written->end = writer->position + 1;
	if (!writer->marks)
		*bh_map_at(&writer->placed, term) = writer->position;
	writer->position += object.size_words;
	writer->words_left -= object.size_words;
	struct frame frame = {.level = {.next = object.children, .left = object.child_count},
			      .hash = bh_mix(object.kind, object.child_count << 8),
			      .written = written,
			      .count = (uint32_t)object.child_count,
			      .first_letter = writer->letters.count,
			      .is_binary = bh_is_binary(object.kind)};
	if (bh_mark_of(object.kind) <= BH_MARK_FUN)
		begin_container(writer, &object, role, &frame);
	else
		frame.hash = put_box(writer, &object);
	if (frame.level.left) {
		*(struct frame *)bh_enter(&writer->cursor, &object) = frame;
		return;
	}
	end_term(writer, &frame);
	free(frame.level.owned);
}

static bool is_character(bh_term term)
{
	return bh_is_small(term) && (uint64_t)bh_small_value(term) <= 0x10ffff &&
	       bh_is_printable((uint32_t)bh_small_value(term));
}

static bool extend_run(struct bh_term_writer *writer, struct frame *run, bh_term tail)
{
	struct bh_object cell =
		bh_is_cons(tail) && (!writer->marks ||
				     bh_process_area(writer->process, bh_address_of(tail)))
			? bh_open(writer->process, tail)
			: (struct bh_object){0};
	if (!cell.kind || !claim(writer, &cell, writer->position))
		return false;
	put(writer, BH_MARK_MORE);
	writer->position += 2;
	run->level.next = cell.children;
	run->level.left = 2;
	run->has_more = true;
	return true;
}

// Inlining is forced, or gcc drops calls that do nothing but prefetch.
static inline __attribute__((always_inline)) void prefetch(struct bh_term_writer *writer,
							   bh_term term, bool is_late)
{
	const struct bh_marks *marks = writer->marks;
	struct bh_place place;
	if (!bh_is_pointer(term) || !bh_locate(writer->process, term, &place))
		return;
	if (!is_late) {
		__builtin_prefetch(place.words);
		__builtin_prefetch(&marks->ranks[place.index / BH_RANK_BLOCK]);
	} else if (bh_is_shared(marks, place.index)) {
		__builtin_prefetch(&writer->shared[bh_shared_rank(marks, place.index)]);
	}
}

// The entries of a large map come in no order, so each is a chain of loads from anywhere in memory:
// the pair, its key and value, and where those were written. Each link is fetched a stage ahead.
static inline __attribute__((always_inline)) void look_ahead(struct bh_term_writer *writer,
							     const bh_term *next)
{
	struct bh_place pair;
	prefetch(writer, next[3 * STAGE], false);
	for (size_t stage = 1; stage <= 2; stage++) {
		bh_term term = next[stage * STAGE];
		if (bh_is_cons(term) && bh_locate(writer->process, term, &pair) &&
		    pair.available >= 2) {
			prefetch(writer, pair.words[0], stage == 1);
			prefetch(writer, pair.words[1], stage == 1);
		}
	}
}

static void finish_terms(struct bh_term_writer *writer)
{
	for (bh_term child; writer->cursor.depth > 1;) {
		if (!bh_next_child(&writer->cursor, &child)) {
			end_term(writer, bh_leave(&writer->cursor));
			continue;
		}
		struct frame *top = top_of(writer);
		bool is_special = top->special_role && top->level.taken - 1 == top->special;
		if (top->level.left > 3 * STAGE)
			look_ahead(writer, top->level.next);
		if (top->is_run && top->level.left)
			top->is_text = top->is_text && is_character(child);
		else if (top->is_run && extend_run(writer, top, child))
			continue;
		if (top->role != BH_ROLE_ENTRY || !top->level.owned || bh_is_pointer(child)) {
			begin_term(writer, child, is_special ? top->special_role : top->role);
			continue;
		}
		put(writer, BH_MARK_MAP_NODE);
		put(writer, bh_branch_count(child));
		writer->position += 1 + bh_branch_count(child);
	}
}

static void begin_root(struct bh_term_writer *writer, bh_term root, enum bh_role role)
{
	writer->cursor.stride = sizeof(struct frame);
	writer->cursor.depth = 0;
	*(struct frame *)bh_enter_terms(&writer->cursor, BH_INVALID, NULL, 0) = (struct frame){0};
	begin_term(writer, root, role);
}

void bh_put_term(struct bh_term_writer *writer, bh_term root, enum bh_role role)
{
	begin_root(writer, root, role);
	finish_terms(writer);
}

void bh_put_bag_row(struct bh_term_writer *writer, bh_term row, uint64_t key_position)
{
	begin_root(writer, row, BH_ROLE_ANY);
	struct frame *top = top_of(writer);
	top->special = (uint32_t)key_position - 1;
	top->special_role = BH_ROLE_BAG_KEY;
	finish_terms(writer);
}

void bh_put_message_sender(struct bh_term_writer *writer, bh_term sender)
{
	struct bh_object object = bh_open(writer->process, sender);
	bool doubts_ids = writer->doubts_ids;
	writer->doubts_ids = false;
	if (object.words && (object.kind == BH_PID || object.kind == BH_PORT)) {
		put_box(writer, &object);
		writer->position += object.size_words;
	} else {
		bh_put_term(writer, object.words ? BH_NIL_TERM : sender, BH_ROLE_ANY);
	}
	writer->doubts_ids = doubts_ids;
}

void bh_begin_terms(struct bh_term_writer *writer, struct bh_marks *marks)
{
	bh_marks_rank(marks);
	writer->process = marks->process;
	writer->marks = marks;
	writer->words_left = marks->roots.words + marks->mailbox.words;
	writer->named_keys = BH_NONE;
	writer->doubts_ids =
		!writer->is_from_text && (marks->roots.faults || marks->mailbox.faults);
	writer->shared = bh_bulk_create(marks->shared_count * sizeof(*writer->shared));
	bh_binary_hashes_init(&writer->binary_hashes, marks);
}

void bh_end_terms(struct bh_term_writer *writer)
{
	bh_bulk_destroy(writer->shared, writer->marks->shared_count * sizeof(*writer->shared));
	bh_binary_hashes_deinit(&writer->binary_hashes);
	writer->marks = NULL;
}

void bh_term_writer_deinit(struct bh_term_writer *writer)
{
	bh_notes_deinit(&writer->notes);
	bh_map_deinit(&writer->placed);
	bh_text_deinit(&writer->out);
	free(writer->letters.at);
	bh_cursor_deinit(&writer->cursor);
}
