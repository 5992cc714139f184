#include "watch/sampler.h"

#include "os/room.h"

#define SMALLEST_KEPT (256 * BH_KIB)
#define LEAST_GROWTH BH_MIB
#define LISTED_TABLES 4
#define LISTED_GROWERS 3
#define STACK_TOP_BYTES (2 * BH_KIB)
#define STACK_TRIES 4

static const size_t board_sizes[BH_BOARDS] = {
	[BH_BY_HEAP] = BH_MOST_LEADERS,  [BH_BY_QUEUE] = 3,         [BH_BY_BINARIES] = 2,
	[BH_BY_GROWTH] = LISTED_GROWERS, [BH_BY_BINARY_GROWTH] = 2,
};

static uint64_t growth(const struct bh_past_sizes *trend, bool is_rising, uint64_t key,
		       uint64_t size)
{
	if (size < LEAST_GROWTH || !trend->has_first)
		return 0;
	uint64_t bytes = bh_less(size, bh_map_get(is_rising ? &trend->calm : &trend->first, key));
	return bytes < LEAST_GROWTH ? 0 : bytes;
}

// Returns the growth.
static uint64_t note(struct bh_past_sizes *trend, bool is_rising, uint64_t key, uint64_t size)
{
	if (size < SMALLEST_KEPT)
		return 0;
	*bh_map_at(&trend->latest, key) = size;
	if (!trend->has_first)
		*bh_map_at(&trend->first, key) = size;
	return growth(trend, is_rising, key, size);
}

static void close_trend(struct bh_past_sizes *trend, bool is_rising)
{
	if (is_rising && trend->has_first) {
		bh_map_deinit(&trend->latest);
		return;
	}
	bh_map_deinit(&trend->calm);
	*trend = (struct bh_past_sizes){
		.first = trend->first, .calm = trend->latest, .has_first = true};
}

static void enter(struct bh_board *board, size_t size, struct bh_leader entrant)
{
	size_t at = board->count;
	while (at && board->leaders[at - 1].score < entrant.score)
		at--;
	if (board->count == size)
		board->rest_score =
			bh_max(board->rest_score,
			       at < size ? board->leaders[size - 1].score : entrant.score);
	if (at == size || !entrant.score)
		return;
	board->count += board->count < size;
	memmove(&board->leaders[at + 1], &board->leaders[at],
		(board->count - 1 - at) * sizeof(entrant));
	board->leaders[at] = entrant;
}

static uint64_t binary_key(bh_term pid)
{
	return ~pid;
}

struct bh_error *bh_sampler_step(struct bh_sampler *sampler, bool is_rising)
{
	struct bh_standings *open = &sampler->open;
	struct bh_past_sizes *trend = &sampler->processes;
	BH_TRY(bh_scan_step(&sampler->scan));
	BH_EACH(gauge, sampler->scan.batch) {
		const uint64_t scores[BH_BOARDS] = {
			[BH_BY_HEAP] = bh_known(gauge->heap_bytes),
			[BH_BY_QUEUE] = bh_known(gauge->message_count),
			[BH_BY_BINARIES] = bh_known(gauge->binary_bytes),
			[BH_BY_GROWTH] =
				note(trend, is_rising, gauge->pid,
				     bh_own_bytes(gauge->heap_bytes, gauge->message_count)),
			[BH_BY_BINARY_GROWTH] = note(trend, is_rising, binary_key(gauge->pid),
						     bh_known(gauge->binary_bytes)),
		};
		open->process_count++;
		open->heap_bytes += scores[BH_BY_HEAP];
		for (size_t i = 0; i < BH_BOARDS; i++) {
			if (scores[i] > open->boards[i].rest_score)
				enter(&open->boards[i], board_sizes[i],
				      (struct bh_leader){.score = scores[i],
							 .key = gauge->pid,
							 .place = gauge->address});
		}
	}
	if (bh_scan_is_done(&sampler->scan)) {
		close_trend(trend, is_rising);
		sampler->standings = *open;
		*open = (struct bh_standings){0};
	}
	return NULL;
}

void bh_sampler_restart(struct bh_sampler *sampler)
{
	sampler->scan.done_count = sampler->scan.addresses.count;
	sampler->open = (struct bh_standings){0};
}

// Of a process that ran meanwhile, only the place that the VM last saved can be trusted.
static const struct bh_sampled_stack *fold_stack(struct bh_sampler *sampler,
						 const struct bh_process *process, bool is_sound)
{
	struct bh_sampled_stack stack = {process->vitals.current != NULL,
					 {process->vitals.current}};
	BH_EACH(frame, process->frames) {
		if (is_sound && frame->site && stack.count < BH_SAMPLED_FRAMES &&
		    (!stack.count || frame->site != stack.frames[stack.count - 1]))
			stack.frames[stack.count++] = frame->site;
	}
	return stack.count ? bh_arena_copy(&sampler->stacks, &stack, sizeof(stack)) : NULL;
}

// False if it has ended. Otherwise `*is_sound` says whether its stack held still.
static bool look(struct bh_sampler *sampler, const struct bh_leader *leader,
		 struct bh_sampled_process *row, bool *is_sound)
{
	struct bh_taken taken;
	if (!bh_glance_at(&sampler->glancer, leader->place, leader->key, STACK_TOP_BYTES, &taken,
			  is_sound))
		return false;
	struct bh_gauge gauge =
		bh_gauge_of(&taken.reader.header, bh_live_capture(sampler->source)->memory);
	*row = (struct bh_sampled_process){.pid = gauge.pid,
					   .name = taken.process.vitals.name,
					   .initial_call = taken.process.vitals.initial_call,
					   .stack = fold_stack(sampler, &taken.process, *is_sound),
					   .heap_bytes = gauge.heap_bytes,
					   .binary_bytes = gauge.binary_bytes,
					   .message_count = gauge.message_count};
	bh_taken_end(&taken);
	return true;
}

// A binary counts for each who refers to it, so it is believed only as far as binaries did grow.
static void add_process(struct bh_sampler *sampler, const struct bh_leader *leader, bool is_rising,
			uint64_t binary_growth, struct bh_survey *survey)
{
	BH_EACH(listed, survey->sample.processes) {
		if (listed->pid == leader->key)
			return;
	}
	struct bh_sampled_process row;
	bool is_sound = false;
	for (int tries = 0; tries < STACK_TRIES && !is_sound; tries++) {
		if (!look(sampler, leader, &row, &is_sound))
			return;
	}
	const struct bh_past_sizes *trend = &sampler->processes;
	BH_PUSH(survey->sample.processes, row);
	BH_PUSH(survey->addresses, leader->place);
	BH_PUSH(survey->process_growth,
		growth(trend, is_rising, row.pid, bh_own_bytes(row.heap_bytes, row.message_count)) +
			bh_min(binary_growth, growth(trend, is_rising, binary_key(row.pid),
						     bh_known(row.binary_bytes))));
}

// Returns the growth of binaries.
static uint64_t add_allocators(struct bh_sampler *sampler, bool is_rising, struct bh_survey *survey)
{
	uint64_t binary_growth = sampler->allocators.count ? 0 : BH_UNKNOWN;
	BH_EACH(gauge, sampler->allocators) {
		uint64_t bytes = note(&sampler->stores, is_rising, bh_text_key(gauge->name),
				      gauge->block_bytes);
		BH_PUSH(survey->sample.allocators,
			(struct bh_sampled_allocator){.name = gauge->name,
						      .carrier_bytes = gauge->carrier_bytes,
						      .block_bytes = gauge->block_bytes});
		survey->block_growth += bytes;
		binary_growth = strcmp(gauge->name, BH_BINARY_ALLOCATOR) ? binary_growth : bytes;
	}
	return binary_growth;
}

static void add_tables(struct bh_sampler *sampler, bool is_rising, bool are_all,
		       struct bh_survey *survey)
{
	const struct bh_stores *stores = bh_source_stores(sampler->source);
	struct bh_board boards[2] = {0};
	for (size_t i = 0; stores && i < stores->tables.count; i++) {
		const struct bh_ets *table = &stores->tables.at[i];
		uint64_t bytes = note(&sampler->stores, is_rising, bh_text_key(table->id),
				      table->memory_bytes);
		enter(&boards[0], LISTED_TABLES,
		      (struct bh_leader){.score = table->memory_bytes, .key = bytes, .place = i});
		enter(&boards[1], LISTED_GROWERS,
		      (struct bh_leader){.score = bytes, .key = bytes, .place = i});
	}
	survey->sample.unlisted_table_bytes = are_all ? boards[0].rest_score : BH_UNKNOWN;
	for (const struct bh_board *board = boards; board < boards + BH_COUNT(boards); board++) {
		for (size_t i = 0; i < board->count; i++) {
			const struct bh_ets *table = &stores->tables.at[board->leaders[i].place];
			bool is_listed = false;
			BH_EACH(listed, survey->sample.tables)
				is_listed |= listed->id == table->id;
			if (is_listed)
				continue;
			BH_PUSH(survey->sample.tables,
				(struct bh_sampled_table){.id = table->id,
							  .name = table->name,
							  .owner = table->owner,
							  .row_count = table->row_count,
							  .memory_bytes = table->memory_bytes});
			BH_PUSH(survey->table_growth, board->leaders[i].key);
		}
	}
}

void bh_sampler_survey(struct bh_sampler *sampler, bool is_rising, struct bh_survey *survey)
{
	const struct bh_standings *standings = &sampler->standings;
	struct bh_room room = bh_room_of(bh_live_capture(sampler->source)->live.pid);
	*survey = (struct bh_survey){
		.sample = {
			.limit_bytes = room.limit_bytes,
			.room_bytes = room.free_bytes,
			.process_count = standings->process_count,
			.heap_bytes = standings->heap_bytes,
			.unlisted_heap_bytes = standings->boards[BH_BY_HEAP].rest_score,
			.unlisted_message_count = standings->boards[BH_BY_QUEUE].rest_score,
		}};
	bh_glancer_renew(&sampler->glancer);
	bh_arena_deinit(&sampler->stacks);
	bool has_all_tables = bh_live_gauge(sampler->source, &sampler->allocators);
	survey->sample.cached_bytes =
		sampler->allocators.count ? sampler->allocators.cached_bytes : BH_UNKNOWN;
	uint64_t binary_growth = add_allocators(sampler, is_rising, survey);
	add_tables(sampler, is_rising, has_all_tables, survey);
	// A table that was missed would seem to have grown from nothing.
	close_trend(&sampler->stores, is_rising || !has_all_tables);
	for (size_t kind = 0; kind < BH_BOARDS; kind++) {
		for (size_t i = 0; i < standings->boards[kind].count; i++)
			add_process(sampler, &standings->boards[kind].leaders[i], is_rising,
				    binary_growth, survey);
	}
}

void bh_survey_deinit(struct bh_survey *survey)
{
	bh_sample_deinit(&survey->sample);
	free(survey->process_growth.at);
	free(survey->table_growth.at);
	free(survey->addresses.at);
}

void bh_sampler_deinit(struct bh_sampler *sampler)
{
	struct bh_past_sizes *const trends[] = {&sampler->processes, &sampler->stores};
	for (size_t i = 0; i < BH_COUNT(trends); i++) {
		bh_map_deinit(&trends[i]->first);
		bh_map_deinit(&trends[i]->calm);
		bh_map_deinit(&trends[i]->latest);
	}
	bh_scan_deinit(&sampler->scan);
	bh_glancer_deinit(&sampler->glancer);
	free(sampler->allocators.at);
	bh_arena_deinit(&sampler->stacks);
	*sampler = (struct bh_sampler){0};
}
