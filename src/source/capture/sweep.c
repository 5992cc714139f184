// The optimistic copy, in three rounds: small idle processes in batches; then, one by one, the
// large and the ones that moved; last and alone, what is left.
#include "base/budget.h"
#include "base/clock.h"
#include "base/parallel.h"
#include "source/capture/freeze.h"
#include "source/core/capture.h"

#define BATCH_SIZE 128
#define LARGEST_IN_BATCH BH_MIB
#define BATCH_BYTES (4 * BH_MIB)
#define QUIET_TRIES 12
#define WATCH_INTERVAL (2 * BH_MS)

struct target {
	bh_addr address;
	bh_term pid;
	uint64_t heap_bytes; // when it was first seen
};
typedef BH_VEC(struct target) targets;

struct worker {
	struct bh_cache cache;
	struct bh_taken *batch;
	targets left;
};

struct sweep {
	struct bh_capture *capture;
	bh_take *take;
	void *context;
	bh_words addresses;
	targets round;
	struct worker *workers;
	unsigned jobs;
	atomic_uint_fast64_t done;
};

enum outcome {
	TAKEN,
	ENDED,
	MOVED,
	TOO_LARGE,
	DAMAGED
};

static struct bh_error *deliver(void *context, struct bh_taken *taken, unsigned worker)
{
	struct sweep *sweep = context;
	if (bh_header_is_sensitive(&taken->reader.header))
		taken->process.vitals.gap = BH_GAP_SENSITIVE;
	struct bh_error *error = sweep->take(sweep->context, taken, worker);
	struct bh_observer *observer = sweep->capture->options.observer;
	observer->progress(observer, "reading processes", atomic_fetch_add(&sweep->done, 1) + 1,
			   sweep->addresses.count);
	return error;
}

static bool is_swapped(const struct bh_capture *capture, const struct bh_header *header)
{
	struct bh_heaps heaps;
	if (!capture->swapped.count || !bh_header_heaps(header, capture->memory, &heaps))
		return false;
	const struct bh_span used[] = {heaps.old, heaps.young, heaps.stack};
	for (size_t i = 0; i < BH_COUNT(used); i++) {
		size_t count = BH_COUNT_UP_TO(capture->swapped, bh_span_end(used[i]) - 1);
		if (used[i].size && count &&
		    bh_span_end(capture->swapped.at[count - 1]) > used[i].start)
			return true;
	}
	return false;
}

static bool read_lists(struct bh_taken *taken)
{
	struct bh_error *error = bh_read_body(&taken->reader);
	if (!error)
		error = bh_read_lists(&taken->reader);
	bh_error_destroy(error);
	return !error && !taken->copy.is_broken && !taken->copy.is_too_large;
}

// Copies the first processes of `addresses`, as many as fit, and says how many that was.
static struct bh_error *copy_batch(struct sweep *sweep, unsigned number, const bh_addr *addresses,
				   size_t *count)
{
	struct bh_capture *capture = sweep->capture;
	struct worker *worker = &sweep->workers[number];
	size_t size = capture->vm->profile.process_size;
	BH_AUTO_FREE char *headers = bh_resize(NULL, *count, size);
	bh_gather(capture->memory, addresses, *count, size, headers);
	bh_cache_forget(&worker->cache);
	bool is_read[BATCH_SIZE];
	size_t begun = 0;
	for (uint64_t bytes = 0; begun < *count && bytes < bh_budget_scale(BATCH_BYTES); begun++) {
		struct bh_taken *taken = &worker->batch[begun];
		const struct bh_header *header = &taken->reader.header;
		memcpy(taken->header, headers + begun * size, size);
		bh_taken_begin(taken, capture, addresses[begun], &worker->cache.memory, false);
		taken->copy.own_limit = bh_budget_scale(LARGEST_IN_BATCH);
		is_read[begun] = bh_header_pid(header) && bh_header_is_still(header) &&
				 bh_header_heap_bytes(header) < taken->copy.own_limit &&
				 !bh_header_has_queue_buffers(header) &&
				 !is_swapped(capture, header) && read_lists(taken);
		bytes += taken->copy.read_bytes;
	}
	*count = begun;
	bh_gather(capture->memory, addresses, begun, size, headers);
	struct bh_error *error = NULL;
	for (size_t i = 0; i < begun; i++) {
		struct bh_taken *taken = &worker->batch[i];
		struct bh_header after = {
			.vm = capture->vm, .address = addresses[i], .bytes = headers + i * size};
		if (!error && is_read[i] && bh_header_stayed_still(&taken->reader.header, &after)) {
			bh_read_finish(&taken->reader);
			error = deliver(sweep, taken, number);
		} else if (bh_header_pid(&after)) {
			BH_PUSH(worker->left,
				(struct target){.address = addresses[i],
						.pid = bh_header_pid(&after),
						.heap_bytes =
							bh_known(bh_header_heap_bytes(&after))});
		}
		bh_taken_end(taken);
	}
	return error;
}

static struct bh_error *run_batch(void *context, size_t index, unsigned worker)
{
	struct sweep *sweep = context;
	size_t end = bh_min((index + 1) * BATCH_SIZE, sweep->addresses.count);
	for (size_t at = index * BATCH_SIZE, count = 0; at < end; at += count) {
		count = end - at;
		BH_TRY(copy_batch(sweep, worker, sweep->addresses.at + at, &count));
	}
	return NULL;
}

// Ends a long copy as soon as the process moves.
struct watch {
	struct bh_capture *capture;
	const struct bh_header *header;
	uint64_t next_ns;
	bool has_moved;
};

static bool is_unmoved(struct watch *watch)
{
	char bytes[BH_LARGEST_PROCESS];
	struct bh_header now = {
		.vm = watch->header->vm, .address = watch->header->address, .bytes = bytes};
	watch->has_moved |= !bh_capture_header(watch->capture, now.address, bytes) ||
			    !bh_header_stayed_still(watch->header, &now);
	watch->next_ns = bh_now_ns() + WATCH_INTERVAL;
	return !watch->has_moved;
}

static bool is_worth_reading(void *context)
{
	struct watch *watch = context;
	return !watch->has_moved && (bh_now_ns() < watch->next_ns || is_unmoved(watch));
}

// On TAKEN, the caller ends `taken`.
static enum outcome try_quietly(struct bh_capture *capture, struct bh_cache *cache,
				struct target target, bool sizes_only, struct bh_taken *taken)
{
	struct bh_header header = {
		.vm = capture->vm, .address = target.address, .bytes = taken->header};
	if (!bh_capture_header(capture, target.address, taken->header) ||
	    bh_header_pid(&header) != target.pid)
		return ENDED;
	if (!bh_header_is_still(&header))
		return MOVED;
	struct watch watch = {.capture = capture,
			      .header = &header,
			      .next_ns = bh_now_ns() + WATCH_INTERVAL,
			      .has_moved = false};
	bh_cache_forget(cache);
	cache->may_read = is_worth_reading;
	cache->context = &watch;
	bh_taken_begin(taken, capture, target.address, &cache->memory, sizes_only);
	bool is_read = read_lists(taken);
	cache->may_read = NULL;
	cache->context = NULL;
	enum outcome outcome = taken->copy.is_too_large ? TOO_LARGE
			       : !is_unmoved(&watch)    ? MOVED
			       : is_read                ? TAKEN
							: DAMAGED;
	if (outcome == TAKEN)
		bh_read_finish(&taken->reader);
	else
		bh_taken_end(taken);
	return outcome;
}

static enum outcome persist(struct bh_capture *capture, struct bh_cache *cache,
			    struct target target, bool sizes_only, struct bh_taken *taken)
{
	enum outcome outcome = MOVED;
	uint64_t deadline = bh_now_ns() + 20 * BH_MS;
	// A sender that is halfway through appending makes a queue look damaged for a moment.
	for (int tries = 0; tries < (capture->image || capture->core ? 1 : QUIET_TRIES); tries++) {
		outcome = try_quietly(capture, cache, target, sizes_only, taken);
		if ((outcome != MOVED && outcome != DAMAGED) || (tries && bh_now_ns() > deadline))
			break;
		if (tries >= QUIET_TRIES / 2)
			bh_sleep(100 * BH_US);
	}
	return outcome;
}

static bool lies_in_swap(struct bh_capture *capture, struct target target)
{
	char bytes[BH_LARGEST_PROCESS];
	return capture->swapped.count && bh_capture_header(capture, target.address, bytes) &&
	       is_swapped(capture, &(struct bh_header){.vm = capture->vm,
						       .address = target.address,
						       .bytes = bytes});
}

static struct bh_error *run_single(void *context, size_t index, unsigned number)
{
	struct sweep *sweep = context;
	struct worker *worker = &sweep->workers[number];
	struct target target = sweep->round.at[index];
	enum outcome outcome =
		lies_in_swap(sweep->capture, target)
			? MOVED
			: persist(sweep->capture, &worker->cache, target, false, worker->batch);
	struct bh_error *error = NULL;
	if (outcome == TAKEN) {
		error = deliver(sweep, worker->batch, number);
		bh_taken_end(worker->batch);
	} else if (outcome != ENDED) {
		BH_PUSH(worker->left, target);
	}
	return error;
}

static struct bh_error *deliver_sizes(struct sweep *sweep, struct target target, enum bh_gap gap)
{
	struct bh_capture *capture = sweep->capture;
	struct bh_cache *cache = &sweep->workers[0].cache;
	struct bh_taken *taken = sweep->workers[0].batch;
	if (gap != BH_GAP_TOO_LARGE || persist(capture, cache, target, true, taken) != TAKEN) {
		if (!bh_capture_header(capture, target.address, taken->header) ||
		    bh_header_pid(&(struct bh_header){.vm = capture->vm,
						      .address = target.address,
						      .bytes = taken->header}) != target.pid)
			return NULL;
		bh_cache_forget(cache);
		bh_taken_begin(taken, capture, target.address, &cache->memory, true);
		bh_read_vitals(&taken->reader, gap);
	}
	taken->process.vitals.gap = gap;
	struct bh_error *error = deliver(sweep, taken, 0);
	bh_taken_end(taken);
	return error;
}

static struct bh_error *copy_stubborn(struct sweep *sweep, struct target target, bool must_freeze)
{
	struct bh_capture *capture = sweep->capture;
	struct worker *worker = sweep->workers;
	if (lies_in_swap(capture, target))
		return deliver_sizes(sweep, target, BH_GAP_SWAPPED);
	enum outcome outcome =
		must_freeze ? MOVED
			    : persist(capture, &worker->cache, target, false, worker->batch);
	struct bh_error *error = NULL;
	bool is_taken = outcome == TAKEN;
	if (outcome == MOVED && capture->core)
		is_taken = bh_capture_halted(capture, &worker->cache.memory, target.address,
					     worker->batch);
	if (is_taken) {
		error = deliver(sweep, worker->batch, 0);
		bh_taken_end(worker->batch);
	} else if (outcome != ENDED && outcome != TOO_LARGE && !capture->image && !capture->core &&
		   !capture->options.passes_over_busy) {
		error = bh_capture_busy(capture, &worker->cache, target.address, target.pid,
					deliver, sweep, &is_taken);
	}
	if (error && error->kind == BH_TOO_LARGE && !is_taken) {
		bh_error_destroy(error);
		outcome = TOO_LARGE;
	} else if (error || is_taken) {
		return error;
	}
	if (outcome == DAMAGED && capture->core && capture->core->cut_off.count)
		return deliver_sizes(sweep, target, BH_GAP_CUT_OFF);
	return deliver_sizes(sweep, target,
			     outcome == TOO_LARGE ? BH_GAP_TOO_LARGE
			     : outcome == DAMAGED ? BH_GAP_DAMAGED
						  : BH_GAP_BUSY);
}

static void begin_sweep(struct sweep *sweep, size_t batch_size)
{
	sweep->workers = bh_alloc(sweep->jobs, sizeof(*sweep->workers));
	for (struct worker *worker = sweep->workers; worker < sweep->workers + sweep->jobs;
	     worker++) {
		bh_cache_init(&worker->cache, sweep->capture->memory,
			      !sweep->capture->swapped.count);
		worker->batch = bh_alloc(batch_size, sizeof(*worker->batch));
	}
}

static struct bh_error *end_sweep(struct sweep *sweep, struct bh_error *error)
{
	for (struct worker *worker = sweep->workers; worker < sweep->workers + sweep->jobs;
	     worker++) {
		bh_cache_deinit(&worker->cache);
		free(worker->batch);
		free(worker->left.at);
	}
	free(sweep->workers);
	free(sweep->addresses.at);
	free(sweep->round.at);
	return bh_capture_explain(sweep->capture, error);
}

static size_t next_round(struct sweep *sweep)
{
	sweep->round.count = 0;
	for (struct worker *worker = sweep->workers; worker < sweep->workers + sweep->jobs;
	     worker++) {
		BH_EACH(target, worker->left)
			BH_PUSH(sweep->round, *target);
		worker->left.count = 0;
	}
	return sweep->round.count;
}

static struct bh_error *run_rounds(struct sweep *sweep)
{
	BH_TRY(bh_roots_list_processes(&sweep->capture->roots, sweep->capture->memory,
				       &sweep->addresses));
	BH_TRY(bh_parallel(sweep->jobs,
			   bh_round_up(sweep->addresses.count, BATCH_SIZE) / BATCH_SIZE, run_batch,
			   sweep));
	BH_TRY(bh_parallel(sweep->jobs, next_round(sweep), run_single, sweep));
	next_round(sweep);
	// The budget for parking may not last for all of them.
	BH_SORT_DOWN(sweep->round, heap_bytes);
	BH_EACH(target, sweep->round)
		BH_TRY(copy_stubborn(sweep, *target, false));
	return NULL;
}

struct bh_error *bh_capture_all(struct bh_capture *capture, unsigned jobs, bh_take *take,
				void *context)
{
	if (capture->options.freeze && !capture->image)
		BH_TRY(bh_capture_freeze(capture));
	struct sweep sweep = {.capture = capture, .take = take, .context = context, .jobs = jobs};
	begin_sweep(&sweep, BATCH_SIZE);
	return end_sweep(&sweep, run_rounds(&sweep));
}

struct bh_error *bh_capture_one(struct bh_capture *capture, bh_addr address, bh_term pid,
				bh_take *take, void *context)
{
	struct sweep sweep = {.capture = capture, .take = take, .context = context, .jobs = 1};
	begin_sweep(&sweep, 1);
	return end_sweep(&sweep,
			 copy_stubborn(&sweep, (struct target){.address = address, .pid = pid},
				       capture->options.freeze && !capture->image));
}
