#include "erts/stores/part.h"

#include "base/budget.h"
#include "base/parallel.h"
#include "base/sort.h"
#include "erts/leaves.h"
#include "term/object.h"

#define BUFFER_BYTES BH_MIB
#define FULL_PART_WORDS (4 * BH_MIB / BH_WORD)
// The more are read in one round, the closer they lie. Sorting takes 16 bytes for each.
#define SMALLEST_ROUND ((size_t)1 << 18)
#define BYTES_PER_ROUND_OBJECT 256
#define FEW_BYTES (16 * BH_KIB)
#define FEW_OBJECTS 64 // are followed at once: waiting for others to join them would gain nothing

static size_t buffer_bytes(void)
{
	return bh_budget_scale(BUFFER_BYTES);
}

void bh_store_worker_init(struct bh_store_worker *worker, struct bh_store_reader *reader,
			  unsigned job)
{
	*worker = (struct bh_store_worker){
		.reader = reader, .job = job, .buffer = bh_alloc(buffer_bytes(), 1)};
	const struct bh_release *release = reader->vm->release;
	worker->built = (struct bh_builder){.encoding = &release->encoding,
					    .base = BH_BUILT_AREA,
					    .counts_bits = release->has_bit_sizes};
	bh_cache_init(&worker->cache, reader->memory, true);
	bh_process_init(&worker->part, &reader->vm->node);
}

void bh_store_worker_deinit(struct bh_store_worker *worker)
{
	bh_process_deinit(&worker->part);
	bh_cache_deinit(&worker->cache);
	free(worker->buffer);
	free(worker->found.at);
	bh_builder_deinit(&worker->built);
}

void bh_part_begin(struct bh_store_worker *worker, struct bh_owner owner)
{
	bh_cache_forget(&worker->cache);
	worker->part.owner = owner;
	worker->built.words.count = 0;
}

struct bh_error *bh_part_end(struct bh_store_worker *worker, const struct bh_store_task *task)
{
	struct bh_process *part = &worker->part;
	struct bh_error *error = NULL;
	bh_process_add_area(part, BH_BUILT_AREA, worker->built.words.count, worker->built.words.at);
	bh_process_seal(part);
	if (part->rows.count || part->binaries.count)
		error = task->visit(task->context, part, worker->job);
	bh_process_deinit(part);
	bh_part_begin(worker, task->owner);
	return error;
}

const uint64_t *bh_part_copy(struct bh_store_worker *worker, struct bh_span span)
{
	const struct bh_store_input *input = &worker->reader->input;
	char last = 0;
	if (!span.size || span.size > bh_max(input->max_memory_bytes / input->jobs / 2, BH_MIB) ||
	    (span.size > FEW_BYTES && !bh_budget_fits(span.size * input->jobs * 3 / 2)) ||
	    (span.size > BH_MIB && !bh_read(input->memory, bh_span_end(span) - 1, 1, &last)))
		return NULL;
	uint64_t *copy = bh_arena_take(&worker->part.arena, bh_round_up(span.size, BH_WORD));
	return bh_read(&worker->cache.memory, span.start, span.size, copy) ? copy : NULL;
}

const struct bh_binary *bh_part_binary(struct bh_store_worker *worker, bh_addr address)
{
	struct bh_process *part = &worker->part;
	struct bh_binary *known = bh_process_binary(part, address);
	if (known) {
		known->handles++;
		return known;
	}
	struct bh_binary binary;
	if (!bh_erts_binary(worker->reader->vm->release, &worker->cache.memory, address, &binary))
		return NULL;
	binary.handles = 1;
	bh_claim(worker->reader->vm->claims, (struct bh_claim){.block = address,
							       .use = BH_USE_BINARY,
							       .owner = part->owner,
							       .is_shared = binary.references > 1});
	BH_PUSH(part->binaries, binary);
	*bh_map_at(&part->binary_index, address) = part->binaries.count;
	return &BH_LAST(part->binaries);
}

// In a compressed row the terms on the list are not aligned.
bool bh_part_off_heap(struct bh_store_worker *worker, bh_addr first, struct bh_span span,
		      const void *copy)
{
	const struct bh_encoding *encoding = &worker->part.node->encoding;
	struct bh_ring_check ring = {0};
	uint64_t words[4] = {0};
	for (bh_addr at = first; at; at = words[2]) {
		size_t size = bh_min(sizeof(words), bh_span_end(span) - at);
		if (!bh_span_holds(span, at, 3 * BH_WORD) || bh_closes_ring(&ring, at))
			return false;
		if (copy)
			memcpy(words, (const char *)copy + (at - span.start), size);
		else if (!bh_read(&worker->cache.memory, at, size, words))
			return false;
		enum bh_kind kind = bh_header_kind(encoding, words[0]);
		if (!kind ||
		    (kind == BH_HANDLE && !bh_part_binary(worker, words[encoding->handle_binary])))
			return false;
		if (kind == BH_REF && (uint32_t)words[1] != BH_ORDINARY_REF) {
			bh_claim(worker->reader->vm->claims,
				 (struct bh_claim){.block = words[1],
						   .use = BH_USE_OBJECT,
						   .owner = worker->part.owner,
						   .is_shared = true});
			BH_PUSH(worker->part.resources, words[1]);
		}
	}
	return true;
}

struct round {
	struct bh_crawl *crawl;
	bh_words objects; // by address
	size_t batch_count;
};

// Reading past the end of an object can fail where the object itself would not.
static void add_object(struct bh_crawl *crawl, struct bh_store_worker *worker, bh_addr address,
		       char *bytes)
{
	static const char zeros[32];
	size_t size = crawl->usual_bytes;
	if (!memcmp(bytes, zeros, sizeof(zeros)))
		size = bh_read(worker->reader->memory, address, crawl->least_bytes, bytes)
			       ? crawl->least_bytes
			       : 0;
	if (!size || address % BH_WORD ||
	    !crawl->add(crawl, worker, address, (const uint64_t *)bytes, size))
		crawl->failures++;
}

// Objects do not overlap, so a bit for each `least_bytes` tells them apart.
static bool was_met(struct bh_crawl *crawl, bh_addr address)
{
	uint64_t place = address / crawl->least_bytes;
	pthread_mutex_lock(&crawl->lock);
	uint64_t *bits = bh_map_at(&crawl->met, place / 64);
	bool is_known = *bits >> place % 64 & 1;
	*bits |= (uint64_t)1 << place % 64;
	pthread_mutex_unlock(&crawl->lock);
	return is_known;
}

static struct bh_error *run_batch(void *context, size_t index, unsigned job)
{
	const struct round *round = context;
	struct bh_crawl *crawl = round->crawl;
	struct bh_store_worker *worker = &crawl->task->workers[job];
	const bh_addr *addresses = round->objects.at + index * round->batch_count;
	size_t count =
		bh_min(round->batch_count, round->objects.count - index * round->batch_count);
	size_t found_before = worker->found.count;
	size_t full_words = bh_budget_scale(FULL_PART_WORDS);
	bh_addr few[FEW_OBJECTS];
	bh_part_begin(worker, crawl->task->owner);
	for (size_t used = 0; count;) {
		bool may_repeat =
			atomic_fetch_add(&crawl->count, count) + count > crawl->expected_count;
		char *bytes = worker->buffer + used;
		bh_gather_sorted(worker->reader->memory, addresses, count, crawl->usual_bytes,
				 bytes);
		for (size_t i = 0; i < count; i++) {
			if (may_repeat && was_met(crawl, addresses[i]))
				crawl->failures++;
			else
				add_object(crawl, worker, addresses[i],
					   bytes + i * crawl->usual_bytes);
			if (worker->part.area_words + worker->built.words.count >= full_words)
				BH_TRY(bh_part_end(worker, crawl->task));
		}
		used += count * crawl->usual_bytes;
		count = worker->found.count - found_before;
		if (!count || count > FEW_OBJECTS ||
		    used + count * crawl->usual_bytes > buffer_bytes())
			break;
		addresses = memcpy(few, worker->found.at + found_before, count * sizeof(*few));
		bh_sort_words(few, count);
		worker->found.count = found_before;
	}
	return bh_part_end(worker, crawl->task);
}

struct bh_error *bh_crawl(struct bh_crawl *crawl)
{
	const struct bh_store_task *task = crawl->task;
	bh_words *pending = &crawl->pending;
	crawl->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	struct round round = {.crawl = crawl, .batch_count = buffer_bytes() / crawl->usual_bytes};
	size_t most = bh_max(
		bh_budget_scale(SMALLEST_ROUND),
		bh_min(crawl->total_bytes / 2, task->workers->reader->input.max_memory_bytes) * 2 /
			BYTES_PER_ROUND_OBJECT);
	struct bh_error *error = NULL;
	for (bool has_more = crawl->refill; !error;) {
		if (has_more && pending->count < most)
			has_more = crawl->refill(crawl, most);
		if (!pending->count)
			break;
		round.objects.count = bh_min(pending->count, most);
		pending->count -= round.objects.count;
		round.objects.at = pending->at + pending->count;
		bh_sort_words(round.objects.at, round.objects.count);
		size_t batches =
			bh_round_up(round.objects.count, round.batch_count) / round.batch_count;
		error = bh_parallel((unsigned)bh_min(task->jobs, batches), batches, run_batch,
				    &round);
		for (struct bh_store_worker *worker = task->workers;
		     worker < task->workers + task->jobs; worker++) {
			BH_EACH(address, worker->found)
				BH_PUSH(*pending, *address);
			worker->found.count = 0;
		}
	}
	bh_map_deinit(&crawl->met);
	free(pending->at);
	*pending = (bh_words){0};
	return error;
}
