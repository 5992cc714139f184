// The resident pages outside the carriers, by the mappings that they lie in.
#include "erts/stores/blocks.h"
#include "target/malloc.h"

#define LARGEST_GUARD (64 * BH_KIB)
#define LARGEST_STACK (8 * BH_MIB)
#define PROBE_STEP (256 * BH_KIB)

struct survey {
	struct bh_depot *depot;
	struct bh_account *account;
	struct bh_residency rest; // of the resident pages
	bh_spans later;           // what has become a carrier or a cached segment since
	struct bh_window window;
	struct bh_map groups;
	uint64_t walked_bytes;
	bool knows_malloc;
};

static void add(struct survey *survey, enum bh_line line, const char *place, struct bh_span span)
{
	bh_account_add(survey->account, line, place, bh_resident_bytes(&survey->rest, span));
}

static void add_chunk(void *context, struct bh_span chunk, bool is_free)
{
	struct survey *survey = context;
	struct bh_account *account = survey->account;
	uint64_t resident = bh_resident_bytes(&survey->rest, chunk);
	// The VM gets some of its carriers from malloc, and leaves the padding of those unused.
	size_t count = BH_COUNT_UP_TO(survey->depot->claims.carriers, bh_span_end(chunk) - 1);
	is_free |= count && survey->depot->claims.carriers.at[count - 1].span.start >= chunk.start;
	survey->walked_bytes += resident;
	*(is_free ? &account->malloc_free_bytes : &account->malloc_used_bytes) += resident;
	if (!is_free)
		bh_block_groups_add(&account->unreached, &survey->groups,
				    (struct bh_block_group){"malloc", BH_NONE, NULL, 1, chunk.size,
							    chunk.size, chunk.size},
				    true);
}

// Returns where what begins at `at` ends, or `at` if it is nothing that we know.
static bh_addr add_known(struct survey *survey, const struct bh_mapping *mapping, bh_addr at)
{
	struct bh_memory *memory = survey->depot->memory;
	uint64_t room = bh_span_end(mapping->span) - at;
	struct bh_span span = {at};
	if (survey->knows_malloc && (span = bh_malloc_heap(memory, mapping, at)).size) {
		survey->walked_bytes = 0;
		struct bh_span records =
			bh_malloc_walk(&survey->window, mapping, span, add_chunk, survey);
		uint64_t own = bh_resident_bytes(&survey->rest, records);
		survey->account->malloc_used_bytes += own;
		bh_account_add(survey->account, BH_NATIVE, "malloc" BH_UNTOLD,
			       bh_resident_bytes(&survey->rest, span) - survey->walked_bytes - own);
		return bh_span_end(span);
	}
	if (survey->knows_malloc &&
	    (span = (struct bh_span){at, bh_malloc_mapped_chunk(memory, at, room)}).size) {
		add_chunk(survey, span, false);
		return bh_span_end(span);
	}
	// A carrier that was made or given up while the lists were read.
	size_t count = BH_COUNT_UP_TO(survey->later, at);
	char byte = 0;
	if (bh_spans_hold(&survey->later, at))
		span.size = bh_span_end(survey->later.at[count - 1]) - at;
	else if (!bh_read(memory, at, 1, &byte))
		span.size = bh_next_resident(&survey->rest, at).size;
	else if (at % BH_CARRIER_ALIGNMENT == 0)
		span.size = bh_carrier_at(survey->depot, at);
	span.size = bh_min(span.size, room);
	add(survey, BH_TORN, "carriers that came or went", span);
	return bh_span_end(span);
}

static bool has_carriers(const struct bh_depot *depot, struct bh_span span)
{
	size_t count = BH_COUNT_UP_TO(depot->claims.carriers, bh_span_end(span) - 1);
	return count && depot->claims.carriers.at[count - 1].span.start >= span.start;
}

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

// musl's malloc takes many small mappings, which the kernel joins to stacks and to the program's
// variables. So those are measured out first. Returns where the rest begins.
static bh_addr add_own_start(struct survey *survey, const struct bh_mapping *mapping,
			     const struct bh_mapping *below)
{
	struct bh_span span = mapping->span;
	struct bh_span data = survey->depot->scene.data;
	bool is_data = bh_span_holds(data, span.start, 1);
	bh_addr end = is_data                             ? bh_round_up(bh_span_end(data), BH_PAGE)
		      : !strcmp(mapping->name, "[stack]") ? bh_span_end(span)
		      : below && below->permissions[0] != 'r' && !below->inode
			      ? find_stack_end(survey, below->span, span)
			      : 0;
	span.size = bh_min(span.size, bh_less(end, span.start));
	add(survey, BH_VM, is_data ? "program and libraries" : "thread stacks", span);
	return bh_span_end(span);
}

// The kernel joins neighbouring anonymous mappings, so one may hold several kinds of thing.
static void add_anonymous(struct survey *survey, const struct bh_mapping *mapping)
{
	const struct bh_depot *depot = survey->depot;
	const struct bh_mapping *below = mapping == depot->scene.mappings->at ? NULL : mapping - 1;
	below = below && bh_span_end(below->span) == mapping->span.start ? below : NULL;
	uint64_t unknown = 0;
	for (bh_addr at = survey->knows_malloc ? mapping->span.start
					       : add_own_start(survey, mapping, below);
	     ;) {
		struct bh_span run = bh_next_resident(&survey->rest, at);
		if (!run.size || run.start >= bh_span_end(mapping->span))
			break;
		if (!strcmp(mapping->name, "[heap]") && at == mapping->span.start)
			run.start = at;
		at = add_known(survey, mapping, run.start);
		if (at > run.start)
			continue;
		at = bh_min(bh_min(bh_span_end(run), bh_span_end(mapping->span)),
			    bh_round_up(at + 1, PROBE_STEP));
		unknown += at - run.start;
	}
	bool is_literal = bh_span_holds(depot->vm->node.literals, mapping->span.start, 1);
	if (!survey->knows_malloc && !is_literal) {
		bh_account_add(survey->account, BH_NATIVE, "malloc and other mappings" BH_UNTOLD,
			       survey->account->has_blocks ? unknown : 0);
		return;
	}
	// Beside carriers, more than a stack or a bss can have is something else, and stays
	// unexplained.
	if (unknown > LARGEST_STACK && has_carriers(depot, mapping->span))
		return;
	if (!strcmp(mapping->name, "[stack]") ||
	    (below && below->permissions[0] != 'r' && below->span.size <= LARGEST_GUARD))
		bh_account_add(survey->account, BH_VM, "thread stacks", unknown);
	else if (below && below->inode && below->permissions[3] == 'p')
		bh_account_add(survey->account, BH_VM, "program and libraries", unknown);
	else if (is_literal)
		bh_account_add(survey->account, BH_CODE, "literal_alloc", unknown);
	else if (!has_carriers(depot, mapping->span) && survey->account->has_blocks)
		survey->account->mapped_bytes += unknown;
}

static const char *base_name(const struct bh_mapping *mapping)
{
	const char *slash = strrchr(mapping->name, '/');
	return slash ? slash + 1 : mapping->name;
}

// A NIF or a driver is a shared object that is not named like a system library, or that lies in
// an application's priv folder.
static void note_library(struct bh_account *account, const struct bh_mapping *mapping)
{
	const char *name = base_name(mapping);
	if (mapping->permissions[2] == 'x' && strstr(name, ".so") &&
	    (strstr(mapping->name, "/priv/") ||
	     !(bh_starts_with(name, "lib") || bh_starts_with(name, "ld-"))))
		BH_PUSH(account->libraries, bh_format("%s", mapping->name));
}

static void add_mapping(struct survey *survey, const struct bh_mapping *mapping)
{
	const struct bh_depot *depot = survey->depot;
	const struct bh_mapping *program =
		bh_mappings_find(depot->scene.mappings, depot->scene.data.start);
	if (bh_mapping_is_generated(mapping))
		add(survey, BH_CODE, "machine code, mapped twice", mapping->span);
	else if (strstr(base_name(mapping), ".so") || bh_starts_with(mapping->name, "[v") ||
		 (mapping->inode && program && mapping->inode == program->inode))
		add(survey, BH_VM, "program and libraries", mapping->span);
	else if (mapping->inode)
		add(survey, BH_NATIVE, "mapped files", mapping->span);
	else
		add_anonymous(survey, mapping);
	note_library(survey->account, mapping);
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
static void add_cached(struct bh_depot *depot, struct bh_account *account)
{
	bh_spans carriers = {0};
	struct bh_residency outside;
	list_taken(&depot->claims, &(bh_spans){0}, &carriers);
	bh_residency_init(&outside, &depot->residency.runs, &carriers);
	account->cached_count = depot->cached.count;
	bh_spans_merge(&depot->cached);
	BH_EACH(segment, depot->cached) {
		account->cached_bytes += segment->size;
		bh_account_add(account, BH_CACHED_SEGMENTS, "mseg_alloc",
			       bh_resident_bytes(&outside, *segment));
	}
	bh_residency_deinit(&outside);
	free(carriers.at);
}

// A mapper has two functions, whether it has a super carrier, and the bounds of the two parts that
// grow from its ends. That of the literals always has one.
static struct bh_span find_super_carrier(const struct bh_depot *depot)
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
	const bh_words *words = &depot->globals.words;
	for (size_t i = 0; i + MAPPER_WORDS <= words->count; i++) {
		const uint64_t *at = words->at + i;
		struct bh_span span = {at[LOWER_BOTTOM], at[UPPER_TOP] - at[LOWER_BOTTOM]};
		if ((at[IS_ON] & ~((uint64_t)1 << 32)) == 1 &&
		    depot->globals.start - at[RESERVE] < BH_GIB &&
		    depot->globals.start - at[UNRESERVE] < BH_GIB && span.size &&
		    (span.start | span.size) % BH_PAGE == 0 && span.start <= at[LOWER_TOP] &&
		    at[LOWER_TOP] <= at[UPPER_BOTTOM] && at[UPPER_BOTTOM] <= at[UPPER_TOP] &&
		    bh_mappings_find(depot->scene.mappings, span.start) &&
		    !bh_span_holds(depot->vm->node.literals, span.start, 1))
			return span;
	}
	return (struct bh_span){0};
}

// What is freed in a super carrier stays resident. It joins the `taken` spans.
static void add_super_carrier(struct survey *survey, bh_spans *taken)
{
	const bh_spans *resident = &survey->depot->residency.runs;
	struct bh_span span = find_super_carrier(survey->depot);
	if (!span.size)
		return;
	struct bh_residency outside;
	struct bh_residency unused;
	bh_residency_init(&outside, resident, taken);
	bh_residency_init(&unused, &outside.runs, &survey->later);
	uint64_t free_bytes = bh_resident_bytes(&unused, span);
	bh_account_add(survey->account, BH_CACHED_SEGMENTS, "super carrier", free_bytes);
	bh_account_add(survey->account, BH_TORN, "carriers that came or went",
		       bh_resident_bytes(&outside, span) - free_bytes);
	bh_residency_deinit(&unused);
	bh_residency_deinit(&outside);
	BH_PUSH(*taken, span);
	bh_spans_merge(taken);
}

void bh_account_for_mappings(struct bh_depot *depot, struct bh_account *account)
{
	struct survey survey = {depot, account,
				.knows_malloc = bh_malloc_is_known(depot->scene.mappings)};
	struct bh_claims later = {0};
	bh_spans spans = {0};
	add_cached(depot, account);
	bh_list_carriers(depot, &later, &spans);
	list_taken(&later, &spans, &survey.later);
	bh_claims_deinit(&later);
	spans.count = 0;
	list_taken(&depot->claims, &depot->cached, &spans);
	add_super_carrier(&survey, &spans);
	bh_residency_init(&survey.rest, &depot->residency.runs, &spans);
	bh_window_init(&survey.window, depot->memory, &survey.rest);
	BH_EACH(mapping, *depot->scene.mappings) {
		if (mapping->permissions[0] == 'r')
			add_mapping(&survey, mapping);
	}
	// With its allocators off, the VM keeps its own data in malloc's heaps.
	if (!account->has_blocks)
		account->malloc_used_bytes = 0;
	bh_account_add(account, BH_NATIVE, "malloc, in use", account->malloc_used_bytes);
	bh_account_add(account, BH_NATIVE, "malloc, free", account->malloc_free_bytes);
	bh_account_add(account, BH_NATIVE, "other mappings", account->mapped_bytes);
	bh_window_deinit(&survey.window);
	bh_residency_deinit(&survey.rest);
	bh_map_deinit(&survey.groups);
	free(survey.later.at);
	free(spans.at);
}
