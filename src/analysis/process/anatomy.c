#include "analysis/process/anatomy.h"

#include "analysis/process/detail.h"
#include "base/budget.h"
#include "term/print.h"

#define SAMPLE_WIDTH 80
#define LEAST_BYTES (2 * BH_KIB) // the spare room in its lists, for a small process

// What is known of the term that begins at a word.
enum part {
	NO_TERM,
	WHOLE,
	OF_HASH_MAP, // a node, or a tuple of colliding pairs
	OF_MAP,
	OF_BINARY,
	OF_RECORD,
};

struct dissection {
	struct bh_anatomy *anatomy;
	struct bh_process *process;
	struct bh_graph graph;
	uint64_t checked_bytes;
	bool is_full;
	uint8_t *parts;      // by word
	bh_words terms;      // of each row
	struct bh_map paths; // by holder
	struct bh_map alone; // what the terms that one root has to itself retain, by id
	bh_text text;
};

uint64_t bh_anatomy_bytes(const struct bh_anatomy *anatomy)
{
	return LEAST_BYTES + anatomy->terms.count * sizeof(*anatomy->terms.at) +
	       anatomy->edges.count * sizeof(*anatomy->edges.at) +
	       anatomy->messages.count * sizeof(*anatomy->messages.at) +
	       anatomy->texts.arena.total_bytes +
	       anatomy->texts.index.capacity * sizeof(struct bh_map_entry);
}

// The rows grow in arrays and maps, which need room to grow into.
static bool is_full(struct dissection *work)
{
	uint64_t bytes = bh_anatomy_bytes(work->anatomy);
	if (!work->is_full && bh_budget_is_due(work->checked_bytes, bytes))
		work->is_full = bh_budget_room() < bytes / 4 + 1;
	work->checked_bytes = bytes;
	return work->is_full;
}

// 0 for what is not on the heap.
static uint64_t id_of(struct dissection *work, bh_term term)
{
	struct bh_place place;
	return bh_is_pointer(term) && bh_locate(work->process, term, &place) ? place.index + 1 : 0;
}

static const char *keep_text(struct dissection *work)
{
	const char *kept = bh_pool_keep(&work->anatomy->texts, bh_text_string(&work->text));
	work->text.count = 0;
	return kept;
}

static const char *sample_of(struct dissection *work, bh_term term)
{
	if (!work->graph.holders.style.show_data || !term)
		return NULL;
	bh_print_preview(&work->text, work->process, work->graph.holders.style, term, SAMPLE_WIDTH);
	return keep_text(work);
}

static void add_term(void *context, bh_term term, bh_term dominator, uint32_t holder,
		     uint64_t retained_bytes)
{
	struct dissection *work = context;
	uint64_t id = id_of(work, term);
	if (is_full(work))
		return;
	if (!bh_map_get(&work->paths, holder)) {
		bh_put_path(&work->text, &work->graph.holders, holder);
		*bh_map_at(&work->paths, holder) = (uintptr_t)keep_text(work);
	}
	struct bh_heap_term row = {.id = id,
				   .dominator = id_of(work, dominator),
				   .shallow_bytes = 0,
				   .retained_bytes = retained_bytes,
				   .referrer_count = bh_marks_referrers(work->graph.marks, id - 1),
				   .path = bh_map_pointer(&work->paths, holder)};
	if (!dominator && row.referrer_count == 1)
		*bh_map_at(&work->alone, id) = retained_bytes;
	work->parts[id - 1] = WHOLE;
	BH_PUSH(work->terms, term);
	BH_PUSH(work->anatomy->terms, row);
}

// Returns the child's id, or 0 if it has no row.
static uint64_t add_edge(struct dissection *work, struct bh_edge edge, bh_term child)
{
	edge.child = id_of(work, child);
	if (!edge.child || !work->parts[edge.child - 1] || is_full(work))
		return 0;
	BH_PUSH(work->anatomy->edges, edge);
	return edge.child;
}

// The cells that the walk took into this run are those that have no rows of their own.
static void add_run(struct dissection *work, struct bh_heap_term *row, struct bh_object cell)
{
	for (uint64_t position = 1; position <= work->process->area_words; position++) {
		add_edge(work, (struct bh_edge){.parent = row->id, .position = position},
			 cell.children[0]);
		bh_term tail = cell.children[1];
		uint64_t next = id_of(work, tail);
		if (!next || work->parts[next - 1]) {
			add_edge(work, (struct bh_edge){.parent = row->id}, tail);
			return;
		}
		cell = bh_open(work->process, tail);
		if (cell.kind != BH_CONS)
			return;
		row->shallow_bytes += 2 * bh_word_bytes(work->process->node);
	}
}

static enum part part_of_child(const struct bh_object *parent, enum part part, uint64_t index)
{
	if (parent->kind == BH_HASH_MAP || (part == OF_HASH_MAP && parent->kind != BH_CONS))
		return OF_HASH_MAP;
	return index                         ? WHOLE
	       : parent->kind == BH_FLAT_MAP ? OF_MAP
	       : parent->kind == BH_RECORD   ? OF_RECORD
	       : bh_is_binary(parent->kind)  ? OF_BINARY
					     : WHOLE;
}

static void describe(struct dissection *work, struct bh_heap_term *row, bh_term term)
{
	static const char *const names[] = {[OF_HASH_MAP] = "part of map",
					    [OF_MAP] = "part of map",
					    [OF_BINARY] = "part of binary",
					    [OF_RECORD] = "part of record"};
	struct bh_object object = bh_open(work->process, term);
	enum part part = work->parts[row->id - 1];
	row->shallow_bytes = object.size_words * bh_word_bytes(work->process->node);
	row->shape = object.kind == BH_FUN_LINK ? "part of fun" : names[part];
	if (!row->shape) {
		bh_put_shape(&work->text, work->process, work->graph.holders.style, &object);
		row->shape = keep_text(work);
		row->sample = sample_of(work, term);
	}
	if (object.kind == BH_CONS && part == WHOLE) {
		add_run(work, row, object);
		return;
	}
	for (uint64_t i = 0; i < object.child_count; i++) {
		uint64_t child =
			add_edge(work, (struct bh_edge){.parent = row->id, .position = i + 1},
				 object.children[i]);
		if (child && part_of_child(&object, part, i) != WHOLE)
			work->parts[child - 1] = (uint8_t)part_of_child(&object, part, i);
	}
}

static void add_roots(struct dissection *work)
{
	const struct bh_process *process = work->process;
	for (size_t i = 0; i < process->frames.count; i++) {
		const struct bh_frame *frame = &process->frames.at[i];
		struct bh_edge edge = {.position = work->graph.frame_folds.at[i] + 1,
				       .root = "stack"};
		for (uint64_t slot = 0; slot < frame->slot_count; slot++)
			add_edge(work, edge, frame->slots[slot]);
	}
	const struct {
		const char *name;
		const bh_words *roots;
	} lists[] = {{"arguments", &process->arguments},
		     {"dictionary", &process->dictionary},
		     {"vm", &process->vm_roots}};
	for (size_t i = 0; i < BH_COUNT(lists); i++) {
		for (size_t k = 0; k < lists[i].roots->count; k++)
			add_edge(work, (struct bh_edge){.position = k + 1, .root = lists[i].name},
				 lists[i].roots->at[k]);
	}
}

static void add_message(struct dissection *work, size_t index)
{
	struct bh_process *process = work->process;
	const struct bh_graph *graph = &work->graph;
	const struct bh_message *message = &process->messages.at[index];
	struct bh_message_row row = {
		.term = add_edge(work, (struct bh_edge){.position = index + 1, .root = "mailbox"},
				 message->term),
		.retained_bytes = message->overhead_bytes,
		.shape = bh_pool_keep(&work->anatomy->texts,
				      graph->groups.at[graph->message_groups.at[index]].shape),
		.sample = sample_of(work, message->term),
	};
	row.retained_bytes += message->encoded
				      ? process->encoded.at[message->encoded - 1].decoded_bytes
				      : bh_map_get(&work->alone, row.term);
	if (message->sender) {
		bh_put_sender(&work->text, process, graph->holders.style, message->sender);
		row.sender = keep_text(work);
	}
	BH_PUSH(work->anatomy->messages, row);
}

struct bh_error *bh_anatomy_init(struct bh_anatomy *anatomy, struct bh_marks *marks,
				 struct bh_style style)
{
	*anatomy = (struct bh_anatomy){0};
	struct dissection work = {.anatomy = anatomy,
				  .process = marks->process,
				  .parts = bh_bulk_create(marks->counts_size)};
	bh_graph_init(&work.graph, marks, style);
	bh_graph_walk(&work.graph, add_term, &work);
	struct bh_error *error = bh_check_walk(&work.graph);
	// A term is finished before the one that led to it, which says what it is a part of.
	for (size_t i = anatomy->terms.count; i-- && !error && !is_full(&work);)
		describe(&work, &anatomy->terms.at[i], work.terms.at[i]);
	add_roots(&work);
	for (size_t i = 0; i < work.process->messages.count && !is_full(&work); i++)
		add_message(&work, i);
	if (!error && is_full(&work))
		error = bh_error_create(BH_TOO_LARGE, "its terms do not fit in --max-memory");
	bh_graph_deinit(&work.graph);
	bh_bulk_destroy(work.parts, marks->counts_size);
	free(work.terms.at);
	bh_map_deinit(&work.paths);
	bh_map_deinit(&work.alone);
	bh_text_deinit(&work.text);
	return error;
}

void bh_anatomy_deinit(struct bh_anatomy *anatomy)
{
	free(anatomy->terms.at);
	free(anatomy->edges.at);
	free(anatomy->messages.at);
	bh_pool_deinit(&anatomy->texts);
	*anatomy = (struct bh_anatomy){0};
}
