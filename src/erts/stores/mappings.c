// The resident pages outside the carriers, by the mappings that they lie in.
#include "base/clock.h"
#include "erts/stores/blocks.h"
#include "os/malloc.h"
#include "os/stacks.h"

#define LARGEST_BSS (8 * BH_MIB)
#define LARGEST_STACK (8 * BH_MIB)
#define PROBE_STEP (256 * BH_KIB)
#define CLOSELY_PROBED BH_MIB // after something known, every page is
#define SMALL_CHUNK (128 * BH_KIB)
#define MOST_LOOKS 4
#define LOOK_INTERVAL (15 * BH_MS)
#define DOUBT_SHARE 200 // of the resident size
#define STACKS "thread stacks"
#define MOVED "carriers that came or went"

struct survey {
	struct bh_store_reader *reader;
	struct bh_usage *usage;
	bh_spans *chunks;         // for the caller, or NULL
	struct bh_residency rest; // of the resident pages
	bh_spans later;           // what has become a carrier or a cached segment since
	bh_spans stacks;          // of glibc's threads
	bh_spans unknown;         // anonymous pages that are none of the things that we know
	struct bh_window window;
	struct bh_map groups;
	const struct bh_mapping *walked;   // the one with the heap that is being walked
	uint64_t walked_bytes, free_bytes; // of that heap
	bool knows_malloc;
};

// Without a page map, only the sum of a mapping's resident pages is known. That is exact for all of
// a mapping, and for any part of one that is wholly resident; otherwise this is the least.
static uint64_t surely_resident(const struct bh_mapping *mapping, uint64_t bytes)
{
	return bh_less(bytes, mapping->absent_bytes);
}

static void add(struct survey *survey, const struct bh_mapping *mapping, enum bh_line line,
		const char *place, struct bh_span span)
{
	bh_usage_add(survey->usage, line, place,
		     surely_resident(mapping, bh_resident_bytes(&survey->rest, span)));
}

static void add_chunk(void *context, struct bh_span chunk, bool is_free)
{
	struct survey *survey = context;
	struct bh_usage *usage = survey->usage;
	uint64_t resident = bh_min(bh_resident_bytes(&survey->rest, chunk),
				   bh_most_resident_in(survey->walked, chunk));
	// The VM gets some of its carriers from malloc, and leaves the padding of those unused.
	size_t count = BH_COUNT_UP_TO(survey->reader->claims.carriers, bh_span_end(chunk) - 1);
	is_free |= count && survey->reader->claims.carriers.at[count - 1].span.start >= chunk.start;
	survey->walked_bytes += resident;
	*(is_free ? &survey->free_bytes : &usage->malloc_used_bytes) += resident;
	if (!is_free)
		bh_block_groups_add(&usage->unreached, &survey->groups,
				    (struct bh_block_group){.allocator = "malloc",
							    .origin = BH_NONE,
							    .type = NULL,
							    .count = 1,
							    .bytes = chunk.size,
							    .smallest_bytes = chunk.size,
							    .largest_bytes = chunk.size},
				    true);
	// While it has its allocators, the VM keeps only a few small things in malloc.
	if (survey->chunks && !is_free && (chunk.size < SMALL_CHUNK || !usage->has_blocks))
		BH_PUSH(*survey->chunks, chunk);
}

// Returns where the heap or the mapped chunk that begins at `at` ends, or `at` if there is none.
static bh_addr add_malloc(struct survey *survey, const struct bh_mapping *mapping, bh_addr at)
{
	struct bh_memory *memory = survey->reader->memory;
	struct bh_span span = bh_malloc_heap(&survey->window, mapping, at);
	survey->walked = mapping;
	survey->walked_bytes = survey->free_bytes = 0;
	if (span.size) {
		struct bh_span records = bh_malloc_walk(&survey->window, span, add_chunk, survey);
		uint64_t own = bh_resident_bytes(&survey->rest, records);
		uint64_t untold =
			bh_resident_bytes(&survey->rest, span) - survey->walked_bytes - own;
		survey->usage->malloc_used_bytes += own;
		bh_usage_add(survey->usage, BH_NATIVE, "malloc" BH_UNTOLD,
			     surely_resident(mapping, untold));
	} else {
		span.size = bh_malloc_mapped_chunk(memory, at, bh_span_end(mapping->span) - at);
		if (span.size)
			add_chunk(survey, (struct bh_span){at, span.size}, false);
	}
	survey->usage->malloc_free_bytes += surely_resident(mapping, survey->free_bytes);
	return at + span.size;
}

// The size of the carrier at `at` that was made or given up after the lists were read, or 0. One
// that has a single block can start on any page.
static uint64_t moved_bytes(const struct survey *survey, bh_addr at, uint64_t run_bytes)
{
	char byte = 0;
	if (bh_spans_hold(&survey->later, at))
		return bh_span_end(survey->later.at[BH_COUNT_UP_TO(survey->later, at) - 1]) - at;
	if (!bh_read(survey->reader->memory, at, 1, &byte))
		return run_bytes;
	return bh_carrier_at(survey->reader, at);
}

// Returns where what begins at `at` ends, or `at` if it is nothing that we know.
static bh_addr add_known(struct survey *survey, const struct bh_mapping *mapping, bh_addr at)
{
	bh_addr end = survey->knows_malloc ? add_malloc(survey, mapping, at) : at;
	if (end > at)
		return end;
	uint64_t size = moved_bytes(survey, at, bh_next_resident(&survey->rest, at).size);
	struct bh_span span = {at, bh_min(size, bh_span_end(mapping->span) - at)};
	// It was most likely free, and without a page map nothing says that it was resident.
	if (!survey->rest.is_assumed)
		add(survey, mapping, BH_TORN, MOVED, span);
	return bh_span_end(span);
}

static bool has_carriers(const struct bh_store_reader *reader, struct bh_span span)
{
	size_t count = BH_COUNT_UP_TO(reader->claims.carriers, bh_span_end(span) - 1);
	return count && reader->claims.carriers.at[count - 1].span.start >= span.start;
}

// For musl, whose threads are on no list that we know.
// A thread's descriptor is at the top of its stack, and has the start and the size of the stack
// with its guard. Returns where the stack ends, or 0.
static bh_addr find_stack_end(struct survey *survey, struct bh_span guard, struct bh_span above)
{
	uint64_t previous = 0;
	bh_addr at = above.start;
	for (uint64_t left = LARGEST_STACK; left; left -= BH_WORD, at += BH_WORD) {
		at = at % BH_PAGE ? at : bh_next_resident(&survey->rest, at).start;
		const uint64_t *word = bh_span_holds(above, at, BH_WORD)
					       ? bh_window_at(&survey->window, at, BH_WORD)
					       : NULL;
		if (!word)
			break;
		bh_addr end = previous + *word;
		if (bh_span_holds(guard, previous, 1) && (previous | end) % BH_PAGE == 0 &&
		    end - at <= 2 * BH_PAGE && end <= bh_span_end(above))
			return end;
		previous = *word;
	}
	return 0;
}

// The kernel joins other mappings to the program's variables and to stacks, above all the many
// small ones of musl's malloc. So those are measured out first. Returns where the rest begins.
static bh_addr add_own_start(struct survey *survey, const struct bh_mapping *mapping,
			     const struct bh_mapping *below)
{
	struct bh_span span = mapping->span;
	struct bh_span data = survey->reader->input.data;
	bool is_data = bh_span_holds(data, span.start, 1) && strcmp(mapping->name, "[heap]") != 0;
	bool may_be_stack = below && below->permissions[0] != 'r' && !below->inode &&
			    !survey->stacks.count && !survey->rest.is_assumed;
	bh_addr end = is_data                             ? bh_round_up(bh_span_end(data), BH_PAGE)
		      : !strcmp(mapping->name, "[stack]") ? bh_span_end(span)
		      : may_be_stack ? find_stack_end(survey, below->span, span)
				     : 0;
	span.size = bh_min(span.size, bh_less(end, span.start));
	add(survey, mapping, BH_VM, is_data ? "program and libraries" : STACKS, span);
	return bh_span_end(span);
}

static const struct bh_mapping *touching_below(const struct survey *survey,
					       const struct bh_mapping *mapping)
{
	return mapping != survey->reader->input.mappings->at &&
			       bh_span_end(mapping[-1].span) == mapping->span.start
		       ? mapping - 1
		       : NULL;
}

// The kernel joins neighbouring anonymous mappings, so one may hold several kinds of thing. Where
// they are not known to be resident, only the first page after each is looked at.
static void add_anonymous(struct survey *survey, const struct bh_mapping *mapping)
{
	bh_addr end = bh_span_end(mapping->span);
	bh_addr at = add_own_start(survey, mapping, touching_below(survey, mapping));
	for (uint64_t unknown_bytes = 0; mapping->absent_bytes < mapping->span.size;) {
		struct bh_span run = bh_next_resident(&survey->rest, at);
		if (!run.size || run.start >= end)
			break;
		if (!strcmp(mapping->name, "[heap]") && at == mapping->span.start)
			run.start = at;
		at = add_known(survey, mapping, run.start);
		if (at > run.start) {
			unknown_bytes = 0;
			continue;
		}
		uint64_t step = unknown_bytes < CLOSELY_PROBED ? BH_PAGE : PROBE_STEP;
		at = bh_min(bh_min(bh_span_end(run), end),
			    survey->rest.is_assumed ? end : bh_round_up(at + 1, step));
		BH_PUSH(survey->unknown, (struct bh_span){run.start, at - run.start});
		unknown_bytes += at - run.start;
	}
}

static uint64_t count_unknown(const struct survey *survey)
{
	uint64_t bytes = 0;
	BH_EACH(span, survey->unknown)
		bytes += span->size;
	return bytes;
}

// Keeps as unknown only what is still mapped, and is none of the VM's segments now either.
static void look_again(struct survey *survey)
{
	bh_spans *moved = &survey->later;
	BH_EACH(span, survey->unknown) {
		for (bh_addr at = span->start, next = 0; at < bh_span_end(*span); at = next) {
			next = bh_min(bh_round_up(at + 1, PROBE_STEP), bh_span_end(*span));
			if (!bh_read(survey->reader->memory, at, 1, &(char){0}))
				BH_PUSH(*moved, (struct bh_span){at, next - at});
		}
	}
	bh_list_segments(survey->reader, moved);
	struct bh_residency left;
	bh_residency_init(&left, &survey->unknown, moved);
	free(survey->unknown.at);
	free(left.before.at);
	survey->unknown = left.runs;
}

// A carrier can go after the pages were listed and before the carriers are, and leave no trace:
// its addresses are soon mapped again, for a carrier that is on no list yet. So on a running node,
// unknown pages that are enough to matter must stay unknown for several looks.
static void take_out_moved(struct survey *survey)
{
	uint64_t doubt = survey->usage->rss_bytes / DOUBT_SHARE;
	uint64_t before = count_unknown(survey);
	if (!survey->reader->input.is_running || survey->rest.is_assumed)
		return;
	for (int look = 0; look < MOST_LOOKS && count_unknown(survey) > doubt; look++) {
		bh_sleep((uint64_t)look * LOOK_INTERVAL);
		look_again(survey);
	}
	bh_usage_add(survey->usage, BH_TORN, MOVED, before - count_unknown(survey));
}

// The pages of an anonymous mapping that are nothing that we know go by where the mapping lies.
static void add_unknown(struct survey *survey, const struct bh_mapping *mapping, uint64_t unknown)
{
	const struct bh_store_reader *reader = survey->reader;
	const struct bh_mapping *below = touching_below(survey, mapping);
	if (!unknown)
		return;
	bool is_literal = bh_span_holds(reader->vm->node.literals, mapping->span.start, 1);
	if (!survey->knows_malloc && !is_literal) {
		bh_usage_add(survey->usage, BH_NATIVE, "malloc and other mappings" BH_UNTOLD,
			     survey->usage->has_blocks ? unknown : 0);
		return;
	}
	// Beside carriers, more than a bss can have is something else, and stays
	// unexplained.
	if (unknown > LARGEST_BSS && has_carriers(reader, mapping->span))
		return;
	if (below && below->inode && below->permissions[3] == 'p')
		bh_usage_add(survey->usage, BH_VM, "program and libraries", unknown);
	else if (is_literal)
		bh_usage_add(survey->usage, BH_CODE, "literal_alloc", unknown);
	else if (!has_carriers(reader, mapping->span) && survey->usage->has_blocks)
		survey->usage->mapped_bytes += unknown;
}

static const char *base_name(const struct bh_mapping *mapping)
{
	const char *slash = strrchr(mapping->name, '/');
	return slash ? slash + 1 : mapping->name;
}

// A NIF or a driver is a shared object that is not named like a system library, or that lies in
// an application's priv folder.
static void note_library(struct bh_usage *usage, const struct bh_mapping *mapping)
{
	const char *name = base_name(mapping);
	if (mapping->permissions[2] == 'x' && strstr(name, ".so") &&
	    (strstr(mapping->name, "/priv/") ||
	     !(bh_starts_with(name, "lib") || bh_starts_with(name, "ld-"))))
		bh_strings_add(&usage->libraries, "%s", mapping->name);
}

static void add_mapping(struct survey *survey, const struct bh_mapping *mapping)
{
	const struct bh_store_reader *reader = survey->reader;
	const struct bh_mapping *program =
		bh_mappings_find(reader->input.mappings, reader->input.data.start);
	if (bh_mapping_is_generated(mapping))
		add(survey, mapping, BH_CODE, "machine code, mapped twice", mapping->span);
	else if (strstr(base_name(mapping), ".so") || bh_starts_with(mapping->name, "[v") ||
		 (mapping->inode && program && mapping->inode == program->inode))
		add(survey, mapping, BH_VM, "program and libraries", mapping->span);
	else if (mapping->inode)
		add(survey, mapping, BH_NATIVE, "mapped files", mapping->span);
	else
		add_anonymous(survey, mapping);
	note_library(survey->usage, mapping);
}

static void list_taken(const struct bh_claims *claims, const bh_spans *cached, bh_spans *spans)
{
	BH_EACH(carrier, claims->carriers)
		BH_PUSH(*spans, carrier->span);
	BH_EACH(segment, *cached)
		BH_PUSH(*spans, *segment);
	bh_spans_merge(spans);
}

// A segment can be in the cache when that is read, and have been a carrier a moment before.
static void add_cached(struct bh_store_reader *reader, struct bh_usage *usage)
{
	bh_spans carriers = {0};
	struct bh_residency outside;
	list_taken(&reader->claims, &(bh_spans){0}, &carriers);
	bh_residency_init(&outside, &reader->residency.runs, &carriers);
	usage->cached_count = reader->cached.count;
	bh_spans_merge(&reader->cached);
	BH_EACH(segment, reader->cached) {
		usage->cached_bytes += segment->size;
		bh_usage_add(usage, BH_CACHED_SEGMENTS, "mseg_alloc",
			     bh_resident_bytes(&outside, *segment));
	}
	bh_residency_deinit(&outside);
	free(carriers.at);
}

// A mapper has two functions, whether it has a super carrier, and the bounds of the two parts that
// grow from its ends. That of the literals always has one.
static struct bh_span find_super_carrier(const struct bh_store_reader *reader)
{
	enum {
		RESERVE,
		UNRESERVE,
		IS_ON,
		UPPER_TOP,
		UPPER_BOTTOM,
		LOWER_TOP = 10,
		LOWER_BOTTOM,
		MAPPER_WORDS
	};
	const bh_words *words = &reader->globals.words;
	for (size_t i = 0; i + MAPPER_WORDS <= words->count; i++) {
		const uint64_t *at = words->at + i;
		struct bh_span span = {at[LOWER_BOTTOM], at[UPPER_TOP] - at[LOWER_BOTTOM]};
		if ((at[IS_ON] & ~((uint64_t)1 << 32)) == 1 &&
		    reader->globals.start - at[RESERVE] < BH_GIB &&
		    reader->globals.start - at[UNRESERVE] < BH_GIB && span.size &&
		    (span.start | span.size) % BH_PAGE == 0 && span.start <= at[LOWER_TOP] &&
		    at[LOWER_TOP] <= at[UPPER_BOTTOM] && at[UPPER_BOTTOM] <= at[UPPER_TOP] &&
		    bh_mappings_find(reader->input.mappings, span.start) &&
		    !bh_span_holds(reader->vm->node.literals, span.start, 1))
			return span;
	}
	return (struct bh_span){0};
}

// What is freed in a super carrier stays resident. It joins the `taken` spans.
static void add_super_carrier(struct survey *survey, bh_spans *taken)
{
	const bh_spans *resident = &survey->reader->residency.runs;
	struct bh_span span = find_super_carrier(survey->reader);
	if (!span.size)
		return;
	struct bh_residency outside;
	struct bh_residency unused;
	bh_residency_init(&outside, resident, taken);
	bh_residency_init(&unused, &outside.runs, &survey->later);
	uint64_t free_bytes = bh_resident_bytes(&unused, span);
	bh_usage_add(survey->usage, BH_CACHED_SEGMENTS, "super carrier", free_bytes);
	bh_usage_add(survey->usage, BH_TORN, MOVED,
		     survey->reader->residency.is_assumed
			     ? 0
			     : bh_resident_bytes(&outside, span) - free_bytes);
	bh_residency_deinit(&unused);
	bh_residency_deinit(&outside);
	BH_PUSH(*taken, span);
	bh_spans_merge(taken);
}

// They join the `taken` spans.
static void add_stacks(struct survey *survey, bh_spans *taken)
{
	const struct bh_store_reader *reader = survey->reader;
	struct bh_residency outside;
	struct bh_residency others;
	bh_list_thread_stacks(reader->memory, reader->input.mappings, &survey->stacks);
	bh_residency_init(&outside, &reader->residency.runs, taken);
	bh_residency_init(&others, &outside.runs, &survey->stacks);
	BH_EACH(mapping, *reader->input.mappings)
		bh_usage_add(survey->usage, BH_VM, STACKS,
			     surely_resident(mapping,
					     bh_resident_bytes(&outside, mapping->span) -
						     bh_resident_bytes(&others, mapping->span)));
	bh_residency_deinit(&others);
	bh_residency_deinit(&outside);
	BH_EACH(stack, survey->stacks)
		BH_PUSH(*taken, *stack);
	bh_spans_merge(taken);
}

static void add_rest(struct survey *survey)
{
	const bh_mappings *mappings = survey->reader->input.mappings;
	BH_EACH(mapping, *mappings) {
		if (mapping->permissions[0] == 'r')
			add_mapping(survey, mapping);
	}
	bh_spans_merge(&survey->unknown);
	take_out_moved(survey);
	struct bh_residency unknown;
	bh_residency_init(&unknown, &survey->unknown, NULL);
	BH_EACH(mapping, *mappings)
		add_unknown(survey, mapping,
			    surely_resident(mapping, bh_resident_bytes(&unknown, mapping->span)));
	bh_residency_deinit(&unknown);
	BH_EACH(span, survey->unknown) {
		if (survey->chunks && !survey->knows_malloc && !survey->usage->has_blocks)
			BH_PUSH(*survey->chunks, *span);
	}
}

void bh_count_mappings(struct bh_store_reader *reader, struct bh_usage *usage, bh_spans *chunks)
{
	struct survey survey = {.reader = reader,
				.usage = usage,
				.chunks = chunks,
				.knows_malloc = bh_malloc_is_known(reader->input.mappings)};
	bh_spans taken = {0};
	add_cached(reader, usage);
	bh_list_segments(reader, &survey.later);
	list_taken(&reader->claims, &reader->cached, &taken);
	add_super_carrier(&survey, &taken);
	add_stacks(&survey, &taken);
	bh_residency_init(&survey.rest, &reader->residency.runs, &taken);
	survey.rest.is_assumed = reader->residency.is_assumed;
	bh_window_init(&survey.window, reader->memory, &survey.rest);
	add_rest(&survey);
	// With its allocators off, the VM keeps its own data in malloc's heaps.
	if (!usage->has_blocks)
		usage->malloc_used_bytes = 0;
	bh_usage_add(usage, BH_NATIVE, "malloc, in use", usage->malloc_used_bytes);
	bh_usage_add(usage, BH_NATIVE, "malloc, free", usage->malloc_free_bytes);
	bh_usage_add(usage, BH_NATIVE, "other mappings", usage->mapped_bytes);
	bh_window_deinit(&survey.window);
	bh_residency_deinit(&survey.rest);
	bh_map_deinit(&survey.groups);
	free(survey.later.at);
	free(survey.stacks.at);
	free(survey.unknown.at);
	free(taken.at);
}
