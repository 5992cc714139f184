#include "analysis/node/table_contents.h"

#include "base/budget.h"
#include "term/print.h"

#include <xxhash.h>

#define LARGEST_ROWS 10
#define KEY_WIDTH 80
#define COMPARED_WIDTH 4096 // of keys, to tell them apart
#define KEY_SAMPLES 8
#define SHOWN_ELEMENTS 12
#define MOST_KINDS 100000 // in each list
#define BUDGET_PER_KIND (8 * BH_KIB)
#define ALWAYS_SAMPLED 4096 // rows
#define SAMPLE_INTERVAL 32  // parts
#define LEAST_REPEATED 100  // of the table's size

static size_t most_kinds(void)
{
	return bh_min(MOST_KINDS, bh_budget_bytes() / BUDGET_PER_KIND + 1);
}

// For another entry in a list of `count`. The caller has the lock.
static bool has_room(struct bh_contents *contents, size_t count)
{
	bool is_full = count >= most_kinds();
	contents->is_cut_short |= is_full;
	return !is_full;
}

struct bh_contents *bh_contents_create(const struct bh_ets *table, const struct bh_view *view)
{
	struct bh_contents *contents = bh_alloc(1, sizeof(*contents));
	*contents = (struct bh_contents){
		.view = *view, .table = table, .lock = PTHREAD_MUTEX_INITIALIZER};
	return contents;
}

static void cut_largest(struct bh_contents *contents, size_t count)
{
	for (; contents->largest.count > count; contents->largest.count--) {
		free(BH_LAST(contents->largest).key);
		free(BH_LAST(contents->largest).shape);
	}
}

void bh_contents_destroy(struct bh_contents *contents)
{
	if (!contents)
		return;
	BH_EACH(shape, contents->row_shapes)
		free(shape->shape);
	cut_largest(contents, 0);
	bh_strings_deinit(&contents->attributes);
	free(contents->row_shapes.at);
	free(contents->largest.at);
	bh_detail_deinit(&contents->detail);
	bh_repeats_deinit(&contents->repeats);
	bh_map_deinit(&contents->row_shape_index);
	bh_map_deinit(&contents->holder_index);
	bh_map_deinit(&contents->shape_index);
	bh_map_deinit(&contents->repeat_index);
	bh_map_deinit(&contents->key_counts);
	bh_entries_deinit(&contents->entries);
	free(contents->commonest_key);
	free(contents);
}

// An atom in front is a record's tag, unless it is the key.
static bool has_tag(const struct bh_contents *contents, const struct bh_object *row)
{
	return contents->table->key_position > 1 && bh_tuple_tag(row);
}

static char *row_shape(const struct bh_contents *contents, struct bh_process *part, bh_term term)
{
	struct bh_style style = contents->view.style;
	struct bh_object row = bh_open(part, term);
	bh_text text = {0};
	for (uint64_t i = 0; i < bh_min(row.child_count, SHOWN_ELEMENTS + 1); i++) {
		bh_text_add(&text, i ? bh_comma(style) : "{");
		if (i == SHOWN_ELEMENTS)
			bh_text_printf(&text, "_ x%d", (int)(row.child_count - i));
		else if (!i && has_tag(contents, &row))
			bh_put_atom(&text, part->node, style, row.children[0]);
		else
			bh_put_nested_shape(&text, part, style, row.children[i]);
	}
	BH_PUSH(text, '}');
	return bh_text_take(&text);
}

// Tells rows apart by the kinds of their elements, which is far quicker than by their text.
static uint64_t row_signature(const struct bh_contents *contents, struct bh_process *part,
			      bh_term term)
{
	struct bh_object row = bh_open(part, term);
	uint64_t hash = bh_mix(row.child_count, has_tag(contents, &row) ? row.children[0] : 0);
	for (uint64_t i = 0; i < bh_min(row.child_count, SHOWN_ELEMENTS); i++) {
		struct bh_object element = bh_open(part, row.children[i]);
		hash = bh_mix(hash, bh_is_binary(element.kind) ? BH_SLICE : element.kind);
		if (element.kind == BH_TUPLE && element.child_count <= BH_WIDEST_RECORD)
			hash = bh_mix(hash, element.child_count << 48 ^ bh_tuple_tag(&element));
		else if (element.kind == BH_FLAT_MAP)
			hash = bh_mix(hash, element.child_count);
	}
	return hash;
}

// The entry with this text, or NULL if it is new and has to be appended.
static void *find_entry(struct bh_map *index, const char *text, void *entries, size_t count,
			size_t stride)
{
	uint64_t *number = bh_map_at(index, bh_text_key(text));
	if (*number && *number <= count)
		return (char *)entries + (*number - 1) * stride;
	*number = count < most_kinds() ? count + 1 : 0;
	return NULL;
}
#define FIND(index, text, vec) find_entry(index, text, (vec).at, (vec).count, sizeof(*(vec).at))

static void add_row_shapes(struct bh_contents *contents, struct bh_process *part)
{
	BH_VEC(struct bh_row_shape) kinds = {0};
	struct bh_map numbers = {0};
	BH_EACH(row, part->rows) {
		struct bh_row_shape *kind = BH_INDEXED(
			kinds, &numbers, row_signature(contents, part, row->term),
			(struct bh_row_shape){.shape = row_shape(contents, part, row->term)});
		kind->count++;
		kind->memory_bytes += row->stored_bytes;
	}
	pthread_mutex_lock(&contents->lock);
	BH_EACH(kind, kinds) {
		struct bh_row_shape *known =
			FIND(&contents->row_shape_index, kind->shape, contents->row_shapes);
		if (!known && has_room(contents, contents->row_shapes.count)) {
			BH_PUSH(contents->row_shapes, *kind);
			continue;
		}
		if (known) {
			known->count += kind->count;
			known->memory_bytes += kind->memory_bytes;
		}
		free(kind->shape);
	}
	pthread_mutex_unlock(&contents->lock);
	bh_map_deinit(&numbers);
	free(kinds.at);
}

static void put_key(bh_text *out, const struct bh_contents *contents, struct bh_process *part,
		    bh_term row, struct bh_style style, size_t width)
{
	struct bh_object tuple = bh_open(part, row);
	if (contents->table->key_position - 1 < tuple.child_count)
		bh_print_preview(out, part, style,
				 tuple.children[contents->table->key_position - 1], width);
}

// The rows of one key follow each other in a bag, and so come in parts of their own. A sample of
// each part says whether it is one of those.
static void add_commonest(struct bh_contents *contents, struct bh_process *part)
{
	BH_AUTO_TEXT bh_text key = {0};
	uint64_t hash = 0;
	for (size_t i = 0; i < KEY_SAMPLES; i++) {
		key.count = 0;
		put_key(&key, contents, part,
			part->rows.at[(part->rows.count - 1) * i / (KEY_SAMPLES - 1)].term,
			(struct bh_style){.show_data = true}, COMPARED_WIDTH);
		if (i && hash != XXH3_64bits(key.at, key.count))
			return;
		hash = XXH3_64bits(key.at, key.count);
	}
	uint64_t count = *bh_map_at(&contents->key_counts, hash) += part->rows.count;
	if (count <= contents->commonest_count)
		return;
	key.count = 0;
	put_key(&key, contents, part, part->rows.at->term, contents->view.style, KEY_WIDTH);
	free(contents->commonest_key);
	contents->commonest_key = bh_text_take(&key);
	contents->commonest_count = count;
}

static void add_largest(struct bh_contents *contents, struct bh_process *part)
{
	BH_EACH(row, part->rows) {
		if (contents->largest.count == LARGEST_ROWS &&
		    row->stored_bytes <= BH_LAST(contents->largest).memory_bytes)
			continue;
		bh_text key = {0};
		put_key(&key, contents, part, row->term, contents->view.style, KEY_WIDTH);
		BH_PUSH(contents->largest,
			(struct bh_large_row){.memory_bytes = row->stored_bytes,
					      .key = bh_text_take(&key),
					      .shape = row_shape(contents, part, row->term)});
		BH_SORT_DOWN(contents->largest, memory_bytes);
		cut_largest(contents, LARGEST_ROWS);
	}
}

static void add_entries(struct bh_contents *contents, struct bh_process *part)
{
	const struct bh_ets *table = contents->table;
	struct bh_entries *entries = &contents->entries;
	entries->form = strstr(table->type, "bag") ? BH_BAG_FORM : BH_TABLE_FORM;
	entries->count = table->row_count;
	BH_EACH(row, part->rows) {
		// Rows that were built have the same addresses in every part.
		bool is_built = table->is_compressed || part->node->is_redacted;
		if (!bh_is_sampled(bh_mix(row->term, is_built ? part->area_words : 0),
				   table->row_count))
			continue;
		struct bh_object tuple = bh_open(part, row->term);
		if (table->key_position - 1 < tuple.child_count)
			bh_entries_add(entries, part, contents->view.style,
				       tuple.children[table->key_position - 1], row->term,
				       table->key_position);
	}
}

// What is moved out of `more` is left NULL there. A holder's id becomes the hash of its path.
static void add_detail(struct bh_contents *contents, struct bh_detail *more)
{
	struct bh_detail *detail = &contents->detail;
	struct bh_map ids = {0};
	BH_EACH(holder, more->holders) {
		*bh_map_at(&ids, holder->id) = bh_text_key(holder->path);
		holder->id = bh_map_get(&ids, holder->id);
		holder->above = bh_map_get(&ids, holder->above);
		struct bh_holder_row *known =
			FIND(&contents->holder_index, holder->path, detail->holders);
		if (known) {
			known->count += holder->count;
			known->retained_bytes += holder->retained_bytes;
		} else if (has_room(contents, detail->holders.count)) {
			BH_PUSH(detail->holders, *holder);
			*holder = (struct bh_holder_row){0};
		}
	}
	BH_EACH(shape, more->shapes) {
		struct bh_shape_row *known =
			FIND(&contents->shape_index, shape->shape, detail->shapes);
		if (known) {
			known->count += shape->count;
			known->shallow_bytes += shape->shallow_bytes;
			known->retained_bytes += shape->retained_bytes;
		} else if (has_room(contents, detail->shapes.count)) {
			BH_PUSH(detail->shapes, *shape);
			*shape = (struct bh_shape_row){0};
		}
	}
	bh_map_deinit(&ids);
}

static void add_repeats(struct bh_contents *contents, bh_repeats *more)
{
	BH_EACH(repeat, *more) {
		struct bh_repeat *known =
			FIND(&contents->repeat_index, repeat->path, contents->repeats);
		if (known) {
			known->count += repeat->count;
			known->distinct_count =
				bh_max(known->distinct_count, repeat->distinct_count);
			known->repeated_bytes += repeat->repeated_bytes;
		} else if (has_room(contents, contents->repeats.count)) {
			BH_PUSH(contents->repeats, *repeat);
			*repeat = (struct bh_repeat){0};
		}
	}
}

bool bh_contents_add(struct bh_contents *contents, struct bh_marks *marks)
{
	struct bh_process *part = marks->process;
	pthread_mutex_lock(&contents->lock);
	uint64_t nth = contents->part_count++;
	bool is_sampled = nth % SAMPLE_INTERVAL == 0 || contents->sampled_count < ALWAYS_SAMPLED;
	pthread_mutex_unlock(&contents->lock);

	struct bh_detail detail;
	bh_repeats repeats = {0};
	struct bh_error *error = bh_detail_init(
		&detail, marks,
		&(struct bh_view){.style = contents->view.style,
				  .limit = 0,
				  .depth = contents->view.depth,
				  .row_fields = contents->attributes.count ? &contents->attributes
									   : NULL});
	if (is_sampled && !error)
		bh_find_repeats(marks, contents->view.style, &repeats);
	add_row_shapes(contents, part);

	pthread_mutex_lock(&contents->lock);
	contents->row_count += part->rows.count;
	contents->sampled_count += is_sampled ? part->rows.count : 0;
	add_largest(contents, part);
	if (contents->view.with_clues)
		add_entries(contents, part);
	if (part->rows.count && strstr(contents->table->type, "bag"))
		add_commonest(contents, part);
	add_detail(contents, &detail);
	add_repeats(contents, &repeats);
	pthread_mutex_unlock(&contents->lock);
	bh_detail_deinit(&detail);
	bh_repeats_deinit(&repeats);
	bh_error_destroy(error);
	return !error;
}

static int compare_holders(const void *a, const void *b)
{
	const struct bh_holder_row *left = a;
	const struct bh_holder_row *right = b;
	int by_size = bh_order(right->retained_bytes, left->retained_bytes);
	return by_size ? by_size : bh_order(left->depth, right->depth);
}

void bh_contents_finish(struct bh_contents *contents)
{
	size_t limit = contents->view.limit;
	BH_SORT(contents->detail.holders, compare_holders);
	BH_SORT_DOWN(contents->detail.shapes, retained_bytes);
	bh_detail_cut(&contents->detail, limit);
	BH_SORT_DOWN(contents->row_shapes, memory_bytes);
	contents->row_shape_count = contents->row_shapes.count;
	while (contents->row_shapes.count > bh_limited(contents->row_shape_count, limit))
		free(contents->row_shapes.at[--contents->row_shapes.count].shape);
	cut_largest(contents, bh_limited(contents->largest.count, limit));

	double scale = (double)contents->row_count / (double)bh_max(contents->sampled_count, 1);
	BH_EACH(repeat, contents->repeats) {
		repeat->count = (uint64_t)((double)repeat->count * scale);
		repeat->repeated_bytes = (uint64_t)((double)repeat->repeated_bytes * scale);
	}
	BH_SORT_DOWN(contents->repeats, repeated_bytes);
	while (contents->repeats.count &&
	       (contents->repeats.count > bh_limited(contents->repeats.count, limit) ||
		BH_LAST(contents->repeats).repeated_bytes <
			contents->table->memory_bytes / LEAST_REPEATED)) {
		free(BH_LAST(contents->repeats).path);
		free(contents->repeats.at[--contents->repeats.count].shape);
	}
}
