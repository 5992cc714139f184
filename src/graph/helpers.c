#include "graph/helpers.h"

#include "base/parallel.h"

#include <pthread.h>

#define LONGEST_RUN (512 * BH_KIB) // words
#define BASE 1                     // the frame that stands for the main walker's top one
#define LEAST_SHARED_RUNS 4        // fewer are not worth a thread

struct helper {
	struct bh_walker walker;
	struct bh_process process; // with its own caches
	struct bh_holders holders;
};

struct result {
	bh_meetings unfinished;
	uint64_t words, retained_bytes;
	bool has_failed;
};

struct bh_helpers {
	struct bh_walker *main;
	const struct bh_batch *batch;
	struct helper *all[BH_MOST_RUNS];
	struct result results[BH_MOST_RUNS];
	pthread_mutex_t lock; // guards the main walker's holders
};

struct bh_helpers *bh_helpers_create(struct bh_walker *walker)
{
	struct bh_helpers *helpers = bh_alloc(1, sizeof(*helpers));
	helpers->main = walker;
	helpers->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
	return helpers;
}

static struct helper *create_helper(const struct bh_walker *main)
{
	struct helper *helper = bh_alloc(1, sizeof(*helper));
	helper->process = *main->process;
	helper->process.literal_cache = NULL;
	helper->process.fetched = (struct bh_map){0};
	helper->process.arena = (struct bh_arena){0};
	helper->walker = (struct bh_walker){.marks = main->marks,
					    .process = &helper->process,
					    .holders = &helper->holders,
					    .aliases = main->aliases,
					    .pending = main->pending,
					    .wide_count = UINT64_MAX,
					    .is_helper = true};
	return helper;
}

void bh_helpers_destroy(struct bh_helpers *helpers)
{
	for (size_t i = 0; helpers && i < BH_MOST_RUNS; i++) {
		struct helper *helper = helpers->all[i];
		free(helpers->results[i].unfinished.at);
		if (!helper)
			continue;
		bh_walker_deinit(&helper->walker);
		bh_map_deinit(&helper->process.fetched);
		bh_arena_deinit(&helper->process.arena);
		free(helper->holders.all.at);
		free(helper->holders.buckets.at);
		free(helper->holders.shapes.at);
		free(helper);
	}
	free(helpers);
}

// The tables that only grow are shared. Those with figures or caches are the helper's own.
static void copy_holders(struct helper *helper, const struct bh_holders *holders)
{
	struct bh_holders copy = *holders;
	copy.all = helper->holders.all;
	copy.buckets = helper->holders.buckets;
	copy.shapes = helper->holders.shapes;
	copy.all.count = copy.buckets.count = copy.shapes.count = 0;
	copy.process = &helper->process;
	copy.is_frozen = true;
	BH_EACH(holder, holders->all)
		BH_PUSH(copy.all, *holder);
	BH_EACH(bucket, holders->buckets)
		BH_PUSH(copy.buckets, *bucket);
	BH_EACH(shape, holders->shapes)
		BH_PUSH(copy.shapes, (struct bh_shape){.open = shape->open ? BASE : 0});
	helper->holders = copy;
}

static void begin_run(struct helper *helper, uint64_t words)
{
	struct bh_walker *walker = &helper->walker;
	BH_EACH(bucket, helper->holders.buckets)
		bucket->count = bucket->shallow_bytes = bucket->other_bytes = 0;
	BH_EACH(shape, helper->holders.shapes)
		shape->retained_bytes = 0;
	helper->holders.is_void = walker->is_cut_short = false;
	walker->words_left = words;
	walker->clock = 0;
	memset(walker->merged, 0, sizeof(walker->merged));
	walker->meetings.count = walker->frames.count = 0;
	bh_map_clear(&walker->meeting_index);
	while (walker->frames.count <= BASE)
		BH_PUSH(walker->frames, (struct bh_open_term){0});
}

static bool is_spoilt(const struct helper *helper)
{
	return helper->holders.is_void || helper->walker.is_cut_short;
}

static void walk_steps(struct helper *helper, const struct bh_walk_step *steps, size_t count)
{
	struct bh_walker *walker = &helper->walker;
	for (size_t i = 0; i < count && !is_spoilt(helper); i++) {
		bh_walker_prefetch(walker, steps + i, count - i);
		bh_walker_step(walker, &steps[i]);
		bh_walker_run(walker, BASE + 1);
	}
	for (struct bh_walk_step step; bh_walker_next_waiting(walker, &step);) {
		bh_walker_step(walker, &step);
		bh_walker_run(walker, BASE + 1);
	}
}

// Only the main walker can finish a binary that has handles elsewhere.
static bool keep_unfinished(const struct bh_walker *walker, bh_meetings *unfinished)
{
	unfinished->count = 0;
	BH_EACH(meeting, walker->meetings) {
		if (!meeting->pending.left)
			continue;
		if (!meeting->entry)
			return false;
		BH_PUSH(*unfinished, *meeting);
	}
	return true;
}

static void add_figures(struct bh_holders *holders, const struct bh_holders *copy)
{
	for (size_t i = 0; i < copy->buckets.count; i++) {
		holders->buckets.at[i].count += copy->buckets.at[i].count;
		holders->buckets.at[i].shallow_bytes += copy->buckets.at[i].shallow_bytes;
		holders->buckets.at[i].other_bytes += copy->buckets.at[i].other_bytes;
	}
	for (size_t i = 0; i < copy->shapes.count; i++)
		holders->shapes.at[i].retained_bytes += copy->shapes.at[i].retained_bytes;
}

static struct bh_error *walk_run(void *context, size_t index, unsigned worker)
{
	struct bh_helpers *helpers = context;
	struct helper *helper = helpers->all[worker];
	const struct bh_batch *batch = helpers->batch;
	size_t first = index * batch->run_length;
	uint64_t words = bh_min(helpers->main->words_left, LONGEST_RUN);
	begin_run(helper, words);
	walk_steps(helper, batch->steps + first,
		   bh_min(batch->run_length, batch->step_count - first));
	struct result result = helpers->results[index];
	result.has_failed =
		is_spoilt(helper) || !keep_unfinished(&helper->walker, &result.unfinished);
	result.words = words - helper->walker.words_left;
	result.retained_bytes = helper->walker.frames.at[BASE].retained_bytes;
	helpers->results[index] = result;
	pthread_mutex_lock(&helpers->lock);
	if (!result.has_failed)
		add_figures(helpers->main->holders, &helper->holders);
	pthread_mutex_unlock(&helpers->lock);
	return NULL;
}

void bh_helpers_walk(struct bh_helpers *helpers, struct bh_batch *batch)
{
	struct bh_walker *main = helpers->main;
	size_t count = (batch->step_count + batch->run_length - 1) / batch->run_length;
	unsigned jobs = count < LEAST_SHARED_RUNS ? 1 : (unsigned)bh_min(bh_free_jobs(), count);
	for (unsigned i = 0; i < jobs; i++) {
		if (!helpers->all[i])
			helpers->all[i] = create_helper(main);
		copy_holders(helpers->all[i], main->holders);
	}
	helpers->batch = batch;
	bh_error_destroy(bh_parallel(jobs, count, walk_run, helpers));
	batch->failed = batch->words = 0;
	for (size_t i = 0; i < count; i++) {
		const struct result *result = &helpers->results[i];
		batch->failed |= (uint64_t)result->has_failed << i;
		if (result->has_failed)
			continue;
		batch->words += result->words;
		BH_LAST(main->frames).retained_bytes += result->retained_bytes;
		bh_walker_adopt(main, result->unfinished.at, result->unfinished.count);
	}
	main->words_left = bh_less(main->words_left, batch->words);
}
