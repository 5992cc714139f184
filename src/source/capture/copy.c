#include "source/capture/copy.h"

#include "base/budget.h"
#include "base/pages.h"

#define CHUNK_BYTES (256 * BH_KIB)
#define LONGEST_PENDING (64 * BH_KIB)
#define LARGE_RANGE (64 * BH_KIB)
#define READS_BETWEEN_COOLING 256
// Besides a range itself, the model and the graph need about this much.
#define RANGE_OVERHEAD 96
#define GRAPH_SHARE 3

// The budget knows what has been allocated, and not what is still to come: `new_bytes`, the graph
// over this copy, and an unknown part of what other copies were charged. A process that fails only
// for that last reason is tried again alone.
static bool charge(struct bh_copy *copy, uint64_t size, uint64_t new_bytes)
{
	copy->held_bytes += size + RANGE_OVERHEAD;
	size += size / GRAPH_SHARE + RANGE_OVERHEAD;
	copy->charged_bytes += size;
	uint64_t used =
		atomic_fetch_add_explicit(&copy->allowance->used, size, memory_order_relaxed) +
		size;
	copy->is_too_large |= used > copy->allowance->limit ||
			      (bh_budget_is_due(used - size, used) &&
			       used - copy->held_bytes + new_bytes > bh_budget_room());
	return !copy->is_too_large;
}

bool bh_copy_charge(struct bh_copy *copy, uint64_t size)
{
	return charge(copy, size, 0);
}

static bool count_read(struct bh_copy *copy, size_t size)
{
	copy->read_bytes += size;
	copy->is_too_large |= copy->read_bytes > copy->own_limit;
	return !copy->is_too_large;
}

static const char *find_given(struct bh_copy *copy, bh_addr address, size_t size)
{
	for (struct bh_given *given = copy->given; given < copy->given + copy->given_count;
	     given++) {
		if (!bh_span_holds(given->range.span, address, size))
			continue;
		if (given->buffer &&
		    ++copy->given_reads % bh_budget_scale(READS_BETWEEN_COOLING) == 0)
			bh_buffer_cool(given->buffer, 0, given->buffer->size);
		return given->range.bytes + (address - given->range.span.start);
	}
	return NULL;
}

static void flush_pending(struct bh_copy *copy)
{
	struct bh_span span = {copy->pending_start, copy->pending.count};
	if (!span.size)
		return;
	bh_spool_append(&copy->log, &span, sizeof(span));
	bh_spool_append(&copy->log, copy->pending.at, span.size);
	copy->pending.count = 0;
}

static struct bh_span whole_words(bh_addr address, size_t size)
{
	bh_addr start = address / BH_WORD * BH_WORD;
	return (struct bh_span){start, bh_round_up(address + size, BH_WORD) - start};
}

// Reads that follow each other in memory, as the parts of a message do, share a record.
static const char *log_small(struct bh_copy *copy, bh_addr address, size_t size)
{
	struct bh_span span = whole_words(address, size);
	bh_text *pending = &copy->pending;
	if (span.start - copy->pending_start > pending->count || pending->count > LONGEST_PENDING) {
		flush_pending(copy);
		copy->pending_start = span.start;
	}
	size_t more = bh_less(bh_span_end(span) - copy->pending_start, pending->count);
	BH_RESERVE(*pending, more + 1);
	if (more && !bh_read(copy->source, copy->pending_start + pending->count, more,
			     pending->at + pending->count))
		return NULL;
	pending->count += more;
	return pending->at + (address - copy->pending_start);
}

static bool log_large(struct bh_copy *copy, bh_addr address, size_t size)
{
	struct bh_span span = whole_words(address, size);
	BH_AUTO_FREE char *chunk = bh_resize(NULL, bh_min(span.size, CHUNK_BYTES), 1);
	flush_pending(copy);
	for (size_t done = 0; done < span.size && !copy->log.error; done += CHUNK_BYTES) {
		size_t part = bh_min(span.size - done, CHUNK_BYTES);
		if (!bh_read(copy->source, span.start + done, part, chunk)) {
			copy->is_broken |= done != 0;
			return false;
		}
		if (!done)
			bh_spool_append(&copy->log, &span, sizeof(span));
		bh_spool_append(&copy->log, chunk, part);
	}
	return true;
}

static bool copy_read(struct bh_memory *self, bh_addr address, size_t size, void *out)
{
	struct bh_copy *copy = BH_CONTAINER(self, struct bh_copy, memory);
	const char *bytes = find_given(copy, address, size);
	if (!count_read(copy, size))
		return false;
	if (!bytes && !copy->log.folder)
		return bh_read(copy->source, address, size, out);
	if (!bytes)
		bytes = log_small(copy, address, size);
	if (bytes)
		memcpy(out, bytes, size);
	return bytes;
}

static bool copy_keep(struct bh_memory *self, bh_addr address, size_t size, const void **bytes)
{
	struct bh_copy *copy = BH_CONTAINER(self, struct bh_copy, memory);
	*bytes = find_given(copy, address, size);
	if (*bytes)
		return true;
	if (!count_read(copy, size))
		return false;
	if (copy->log.folder)
		return size < LARGE_RANGE ? log_small(copy, address, size) != NULL
					  : log_large(copy, address, size);
	if (!charge(copy, size, size))
		return false;
	char *kept = bh_arena_take(&copy->arena, size);
	bh_touch_pages(kept, size); // which takes longer than the copying
	for (size_t done = 0; done < size; done += CHUNK_BYTES) {
		if (!bh_read(copy->source, address + done, bh_min(size - done, CHUNK_BYTES),
			     kept + done))
			return false;
	}
	if (size >= LARGE_RANGE && copy->given_count < BH_MOST_GIVEN)
		bh_copy_give(copy, (struct bh_range){{address, size}, kept}, NULL);
	*bytes = kept;
	return true;
}

void bh_copy_init(struct bh_copy *copy, struct bh_memory *source, struct bh_allowance *allowance,
		  const char *log_folder)
{
	*copy = (struct bh_copy){
		.memory = {.read = copy_read, .keep = copy_keep},
		.source = source,
		.allowance = allowance,
		.own_limit = UINT64_MAX,
		.log = {.folder = log_folder},
	};
}

void bh_copy_deinit(struct bh_copy *copy)
{
	if (copy->charged_bytes)
		atomic_fetch_sub(&copy->allowance->used, copy->charged_bytes);
	bh_arena_deinit(&copy->arena);
	bh_spool_deinit(&copy->log);
	bh_text_deinit(&copy->pending);
	*copy = (struct bh_copy){0};
}

void bh_copy_give(struct bh_copy *copy, struct bh_range range, struct bh_buffer *buffer)
{
	if (range.span.size)
		copy->given[copy->given_count++] = (struct bh_given){range, buffer};
}

struct bh_error *bh_copy_drain(struct bh_copy *copy, bh_sink *sink, void *context)
{
	for (struct bh_given *given = copy->given; given < copy->given + copy->given_count;
	     given++) {
		struct bh_range range = given->range;
		BH_TRY(sink(context, &range.span, sizeof(range.span)));
		for (size_t done = 0; done < range.span.size; done += CHUNK_BYTES) {
			BH_TRY(sink(context, range.bytes + done,
				    bh_min(range.span.size - done, CHUNK_BYTES)));
			if (given->buffer)
				bh_buffer_cool(given->buffer, 0, given->buffer->size);
		}
	}
	flush_pending(copy);
	return bh_spool_drain(&copy->log, sink, context);
}
