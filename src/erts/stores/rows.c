// Reading the rows of a table while the node goes on using it.
//
// A row is its links (one and a hash, or two and a balance), its list of off-heap terms, its size
// in words, and its tuple with all that is in it. No row points outside itself, so one that was
// freed or half written when we read it fails its checks; the table is then marked as an estimate.
#include "erts/stores/tables.h"

#include "term/object.h"

#define FIRST_SEGMENT_BUCKETS 256
#define SEGMENT_BUCKETS 2048
#define ACTIVE_BUCKETS_BEFORE 16 // bytes before the pointer to the segments
#define LARGEST_GUESS 1024
#define MOST_TREES 1000000
#define NARROW_HASH_RELEASE 27

// In words of a node of a tree of trees.
enum {
	IS_BASE,
	ROUTE_LEFT = 11,
	ROUTE_RIGHT,
	BASE_ROOT,
	NODE_WORDS
};

struct rows {
	struct bh_crawl crawl;
	struct bh_store_reader *reader;
	struct bh_ets *table;
	bool is_hash;
	size_t link_words;
	bh_addr segments;
	uint64_t next_bucket, bucket_count;
	_Atomic uint64_t deleted_count, deleted_bytes;
};

static bool add_buckets(struct bh_crawl *crawl, size_t count)
{
	struct rows *rows = BH_CONTAINER(crawl, struct rows, crawl);
	struct bh_store_reader *reader = rows->reader;
	while (crawl->pending.count < count && rows->next_bucket < rows->bucket_count) {
		uint64_t first = rows->next_bucket;
		uint64_t number =
			(first + SEGMENT_BUCKETS - FIRST_SEGMENT_BUCKETS) / SEGMENT_BUCKETS;
		// A bucket's place in its segment is its number modulo the size, so each wraps
		// once. Those past the last in use may never have been touched.
		uint64_t end = bh_min(bh_min(number * SEGMENT_BUCKETS + FIRST_SEGMENT_BUCKETS,
					     bh_round_up(first + 1, SEGMENT_BUCKETS)),
				      rows->bucket_count);
		bh_addr segment = bh_peek(reader->memory, rows->segments + number * BH_WORD);
		bh_addr buckets[SEGMENT_BUCKETS];
		if (!bh_read(reader->memory, segment + first % SEGMENT_BUCKETS * BH_WORD,
			     (end - first) * BH_WORD, buckets)) {
			crawl->failures++;
			return false;
		}
		bh_store_claim(reader, segment, BH_USE_TABLE, crawl->task->owner);
		rows->next_bucket = end;
		for (uint64_t i = 0; i < end - first; i++) {
			if (buckets[i])
				BH_PUSH(crawl->pending, buckets[i]);
		}
	}
	return rows->next_bucket < rows->bucket_count;
}

static void add_trees(struct rows *rows, bh_addr root)
{
	struct bh_crawl *crawl = &rows->crawl;
	bh_words nodes = {0};
	BH_PUSH(nodes, root);
	for (uint64_t left =
		     bh_min(rows->table->memory_bytes / BH_WORD / NODE_WORDS, MOST_TREES) + 1;
	     nodes.count && left; left--) {
		uint64_t words[NODE_WORDS];
		bh_addr address = nodes.at[--nodes.count];
		if (!bh_read_past_locks(rows->reader->vm, rows->reader->memory, address, ROUTE_LEFT,
					1, words, NODE_WORDS) ||
		    (uint8_t)words[IS_BASE] > 1) {
			crawl->failures++;
			continue;
		}
		bh_store_claim(rows->reader, address, BH_USE_TABLE, crawl->task->owner);
		if (!(uint8_t)words[IS_BASE]) {
			BH_PUSH(nodes, words[ROUTE_LEFT]);
			BH_PUSH(nodes, words[ROUTE_RIGHT]);
		} else if (words[BASE_ROOT]) {
			BH_PUSH(crawl->pending, words[BASE_ROOT]);
		}
	}
	crawl->failures += nodes.count;
	free(nodes.at);
}

// In a compressed row only the key is a term. Each other element is immediate, or the offset from
// the tuple of its external form. The word after the tuple is the size of the whole row.
static bh_term inflate_row(struct bh_store_worker *worker, const uint64_t *tuple, uint64_t room)
{
	uint64_t arity = bh_header_arity(tuple[0]);
	size_t built = bh_add_box(&worker->built, BH_TUPLE, arity + 1);
	for (uint64_t i = 1; i <= arity; i++) {
		bh_term element = tuple[i];
		uint64_t offset = element >> 2;
		if (!(element & 3))
			element =
				offset < room
					? bh_inflate(worker,
						     (struct bh_bytes){(const char *)tuple + offset,
								       room - offset})
					: BH_NONE;
		if (!element)
			return BH_NONE;
		worker->built.words.at[built + i] = element;
	}
	return bh_boxed_at(&worker->built, built);
}

static bool is_deleted(const struct rows *rows, const uint64_t *words)
{
	bool is_narrow = rows->reader->vm->release->number <= NARROW_HASH_RELEASE;
	return rows->is_hash && rows->table->is_fixed && (words[1] >> (is_narrow ? 32 : 63) & 1);
}

static bool add_row(struct bh_crawl *crawl, struct bh_store_worker *worker, bh_addr address,
		    const uint64_t *words, size_t size)
{
	struct rows *rows = BH_CONTAINER(crawl, struct rows, crawl);
	const struct bh_ets *table = rows->table;
	size_t head_words = rows->link_words + 2;
	uint64_t term_words = words[head_words - 1];
	uint64_t arity = bh_header_arity(words[head_words]);
	if (words[head_words] & 0x3f || arity < table->key_position || arity >= term_words ||
	    term_words >> 40)
		return false;

	uint64_t after_tuple = head_words + arity + 1;
	struct bh_span span = {address, (head_words + term_words) * BH_WORD};
	if (table->is_compressed)
		span.size = after_tuple < size / BH_WORD ? words[after_tuple]
							 : bh_peek(&worker->cache.memory,
								   address + after_tuple * BH_WORD);
	for (size_t i = 0; i + 1 < rows->link_words; i++) {
		if (words[i] && !bh_may_be_address(words[i]))
			return false;
		if (words[i])
			BH_PUSH(worker->found, words[i]);
	}
	bh_store_claim(rows->reader, address, BH_USE_TABLE, crawl->task->owner);
	if (span.size < after_tuple * BH_WORD || span.size > table->memory_bytes)
		return false;
	words = span.size <= size ? words : bh_part_copy(worker, span);
	if (!words || !bh_part_off_heap(worker, words[head_words - 2], span, words))
		return false;

	bh_addr tuple = address + head_words * BH_WORD;
	uint64_t room = span.size - head_words * BH_WORD;
	bh_term row = table->is_compressed ? inflate_row(worker, words + head_words, room)
					   : bh_make_boxed(tuple);
	if (!row)
		return false;
	bh_process_add_area(&worker->part, tuple, room / BH_WORD, words + head_words);
	BH_PUSH(worker->part.rows, (struct bh_row){row, span.size});
	if (is_deleted(rows, words)) {
		rows->deleted_count++;
		rows->deleted_bytes += span.size;
	}
	return true;
}

static void find_first_rows(struct rows *rows, enum bh_table_form form)
{
	struct bh_store_reader *reader = rows->reader;
	const struct bh_ets *table = rows->table;
	if (form == BH_HASH_TABLE) {
		bh_addr field = table->address + reader->hash_segments;
		rows->segments = bh_peek(reader->memory, field);
		rows->bucket_count = bh_min(bh_peek(reader->memory, field - ACTIVE_BUCKETS_BEFORE),
					    table->memory_bytes / BH_WORD);
		rows->crawl.refill = add_buckets;
		bh_claim_around(reader->vm->claims, rows->segments, BH_USE_TABLE);
		return;
	}
	bh_addr root = bh_peek(reader->memory, table->address + reader->tree_root);
	if (form == BH_TREE_OF_TREES)
		add_trees(rows, root);
	else if (root)
		BH_PUSH(rows->crawl.pending, root);
}

struct bh_error *bh_read_rows(const struct bh_store_task *task)
{
	struct bh_store_reader *reader = task->workers->reader;
	struct bh_ets *table = &reader->stores.tables.at[task->owner.id];
	enum bh_table_form form = BH_HASH_TABLE;
	table->is_estimate = true;
	if (!bh_table_recount(reader, table, &form))
		return NULL;

	// Each row has a bucket or so to itself, and the rest is its size.
	size_t link_words = form == BH_HASH_TABLE ? 2 : 3;
	size_t least_bytes = (link_words + 4) * BH_WORD;
	uint64_t mean_bytes = table->memory_bytes / bh_max(table->row_count, 1);
	uint64_t most_rows = bh_min(table->memory_bytes, reader->input.rss_bytes) / least_bytes;
	struct rows rows = {
		.crawl = {.task = task,
			  .least_bytes = least_bytes,
			  .usual_bytes = bh_max(
				  least_bytes,
				  bh_min(bh_round_up(mean_bytes * 9 / 8, BH_WORD), LARGEST_GUESS)),
			  .expected_count = bh_min(table->row_count, most_rows),
			  .total_bytes = table->memory_bytes,
			  .add = add_row},
		.reader = reader,
		.table = table,
		.is_hash = form == BH_HASH_TABLE,
		.link_words = link_words};
	bh_table_claim(reader, table, task->owner);
	find_first_rows(&rows, form);
	BH_TRY(bh_crawl(&rows.crawl));

	struct bh_ets after = *table;
	table->deleted_count = rows.deleted_count;
	table->deleted_bytes = rows.deleted_bytes;
	table->is_estimate = rows.crawl.failures || !bh_table_recount(reader, &after, &form) ||
			     after.memory_bytes != table->memory_bytes ||
			     rows.crawl.count - rows.deleted_count != table->row_count;
	return NULL;
}
