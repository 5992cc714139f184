#include "source/kind.h"

#include <stdatomic.h>

void bh_listings_add(bh_listings *listings, struct bh_listing listing)
{
	if (!listings->keeps || listings->keeps(listings->context, listing))
		BH_PUSH(*listings, listing);
}

bool bh_is_named(void *context, struct bh_listing listing)
{
	(void)context;
	return listing.name;
}

struct bh_source *bh_source_init(struct bh_source *source,
				 const struct bh_source_operations *operations,
				 const struct bh_options *options)
{
	*source = (struct bh_source){
		.operations = operations, .options = *options, .lock = PTHREAD_MUTEX_INITIALIZER};
	return source;
}

bool bh_source_has(const struct bh_source *source, unsigned capabilities)
{
	const struct bh_crash *crash = source->crash;
	unsigned has = crash ? BH_HAS_CRASH : BH_HAS_STORED_TERMS | BH_HAS_BLOCKS | BH_HAS_HEAPS;
	has |= crash || source->facts.is_redacted ? 0 : BH_HAS_ADDRESSES;
	has |= source->operations->kind == BH_LIVE ? BH_HAS_PRESENT : 0;
	has |= source->has_losses ? 0 : BH_HAS_WHOLE_FILE;
	has |= (crash ? crash->has_all_summaries : !source->has_losses) ? BH_HAS_EVERY_PROCESS : 0;
	has = source->is_one_process
		      ? has & ~(BH_HAS_STORED_TERMS | BH_HAS_BLOCKS | BH_HAS_EVERY_PROCESS)
		      : has | BH_HAS_NODE;
	return (has & capabilities) == capabilities;
}

struct bh_node *bh_source_node(const struct bh_source *source)
{
	return source->node;
}

const struct bh_facts *bh_source_facts(const struct bh_source *source)
{
	return &source->facts;
}

const struct bh_options *bh_source_options(const struct bh_source *source)
{
	return &source->options;
}

const char *bh_source_argument(const struct bh_source *source)
{
	return source->argument;
}

const struct bh_crash *bh_source_crash(const struct bh_source *source)
{
	return source->crash;
}

struct bh_stores *bh_source_stores(const struct bh_source *source)
{
	return source->stores;
}

const bh_strings *bh_source_warnings(const struct bh_source *source)
{
	return &source->warnings;
}

struct bh_description bh_describe_source(const struct bh_source *source, struct bh_style style)
{
	struct bh_node *node = source->node;
	return (struct bh_description){
		.kind = bh_input_names[source->operations->kind].key,
		.argument = source->argument,
		.title = bh_input_names[source->crash ? BH_DUMP : source->operations->kind].title,
		.date = source->crash ? source->crash->date : NULL,
		.node = node,
		.node_name = node->name ? bh_plain_name(node, style, node->name).at : NULL,
		.otp_release = node->release,
		.is_complete = bh_source_is_complete(source),
		.facts = source->facts,
		.warnings = &source->warnings,
	};
}

void bh_source_destroy(struct bh_source *source)
{
	if (!source)
		return;
	bh_source_close_stores(source);
	free(source->argument);
	bh_strings_deinit(&source->warnings);
	source->operations->destroy(source);
}

struct bh_error *bh_source_open_stores(struct bh_source *source, bool with_blocks)
{
	if (source->stores)
		return NULL;
	if (!source->is_one_process)
		return source->operations->open_stores(source, with_blocks);
	return bh_error_hint(
		bh_error_create(BH_FAILED, "%s holds one process, and nothing else of its node",
				source->argument),
		"Give the running node, or a snapshot that was taken without --process.");
}

void bh_source_close_stores(struct bh_source *source)
{
	if (source->stores)
		source->stores->operations->destroy(source->stores);
	source->stores = NULL;
}

struct bh_error *bh_source_measure(struct bh_source *source, struct bh_usage *usage)
{
	if (usage)
		BH_TRY(source->stores->operations->usage(source->stores, usage));
	BH_EACH(problem, source->stores->problems)
		bh_source_warn(source, "%s", *problem);
	if (source->stores->caveat)
		bh_source_warn(source, "%s", source->stores->caveat);
	return source->operations->check ? source->operations->check(source) : NULL;
}

void bh_source_note_gap(struct bh_source *source, const struct bh_vitals *vitals)
{
	if (vitals->gap == BH_WHOLE)
		return;
	pthread_mutex_lock(&source->lock);
	struct bh_gap_tally *tally = &source->gaps[vitals->gap];
	if (!tally->count++ || bh_least_bytes(vitals) > tally->largest_bytes)
		*tally = (struct bh_gap_tally){.count = tally->count,
					       .largest_bytes = bh_least_bytes(vitals),
					       .largest = vitals->pid};
	pthread_mutex_unlock(&source->lock);
}

void bh_source_note_faults(struct bh_source *source, bh_term example, uint64_t count)
{
	source->gaps[BH_GAP_DAMAGED].largest = example;
	source->gaps[BH_GAP_DAMAGED].count += count;
}

uint64_t bh_source_gap_count(const struct bh_source *source, enum bh_gap gap)
{
	return source->gaps[gap].count;
}

void bh_source_warn(struct bh_source *source, const char *format, ...)
{
	BH_AUTO_FREE char *warning = BH_FORMATTED(format);
	bool is_known = false;
	pthread_mutex_lock(&source->lock);
	BH_EACH(known, source->warnings)
		is_known |= !strcmp(*known, warning);
	if (!is_known)
		bh_strings_add(&source->warnings, "%s", warning);
	pthread_mutex_unlock(&source->lock);
}

struct relay {
	struct bh_source *source;
	bh_visit *visit;
	void *context;
	atomic_bool was_called;
};

static struct bh_error *relay_process(void *context, struct bh_process *process, unsigned worker)
{
	struct relay *relay = context;
	if (!relay->was_called)
		relay->was_called = true;
	struct bh_error *error = relay->visit(relay->context, process, worker);
	bh_source_note_gap(relay->source, &process->vitals);
	return error;
}

struct bh_error *bh_source_visit(struct bh_source *source, const bh_owners *owners, bh_visit *visit,
				 void *context)
{
	if (owners)
		return source->stores->operations->sweep(source->stores, owners, visit, context);
	memset(source->gaps, 0, sizeof(source->gaps));
	return source->operations->sweep(
		source, relay_process,
		&(struct relay){.source = source, .visit = visit, .context = context});
}

void bh_source_skim(struct bh_source *source, size_t shown_count)
{
	source->shown_count = shown_count;
}

struct bh_error *bh_source_list(struct bh_source *source, bh_listings *listings)
{
	return source->operations->list(source, listings);
}

struct bh_error *bh_source_peek(struct bh_source *source, struct bh_listing listing,
				bh_visit *visit, void *context)
{
	return source->operations->load(source, listing, true, visit, context);
}

struct bh_error *bh_source_reload(struct bh_source *source, struct bh_listing listing,
				  bh_visit *visit, void *context)
{
	return source->operations->load(source, listing, false, visit, context);
}

struct bh_error *bh_source_load(struct bh_source *source, struct bh_listing listing,
				bh_visit *visit, void *context)
{
	struct relay relay = {.source = source, .visit = visit, .context = context};
	BH_TRY(source->operations->load(source, listing, false, relay_process, &relay));
	return relay.was_called
		       ? NULL
		       : bh_error_create(BH_FAILED, "process %s ended before it could be read",
					 bh_show_pid(source->node, listing.pid).text);
}

const char *bh_gap_reason(enum bh_gap gap)
{
	static const char *const reasons[BH_GAP_KINDS] = {
		[BH_GAP_PARTIAL] =
			"it ran on while its messages, monitors or binaries were read, so some are "
			"missing; --freeze or a longer --max-pause reads them all",
		[BH_GAP_SENSITIVE] = "it is marked sensitive, so only its sizes are shown",
		[BH_GAP_BUSY] = "it would not hold still; a longer --max-pause or --max-park, or "
				"--freeze, reads it unless it is stuck in native code",
		[BH_GAP_TOO_LARGE] =
			"it does not fit in --max-memory; raise that, or if the node is running, "
			"save it with `beamheap snap --process` and read the file elsewhere",
		[BH_GAP_SWAPPED] =
			"part of it is in swap; --read-swapped brings that back into memory",
		[BH_GAP_DAMAGED] = "some of its memory makes no sense, so figures that depend on "
				   "that are unknown",
		[BH_GAP_COLLECTING] = "the core caught it in the middle of a garbage collection, "
				      "with its terms in two heaps, so only its sizes are known",
		[BH_GAP_IN_RUNTIME] = "the core caught it running, at a point where its stack "
				      "cannot be made out, so only its sizes are known",
		[BH_GAP_CUT_OFF] = "part of it is missing from the file",
		[BH_GAP_LEFT_OUT] = "the VM writes no terms for a process that is collecting, "
				    "exiting or sensitive, so only its sizes are known",
	};
	return reasons[gap];
}

const char *bh_source_gap_reason(const struct bh_source *source, enum bh_gap gap)
{
	if (source->is_refused && (gap == BH_GAP_BUSY || gap == BH_GAP_PARTIAL))
		return "it kept running, and the node's threads could not be stopped";
	return bh_gap_reason(gap == BH_GAP_PARTIAL && source->crash ? BH_GAP_CUT_OFF : gap);
}

void bh_source_conclude(struct bh_source *source)
{
	if (source->operations->conclude)
		source->operations->conclude(source);
	for (enum bh_gap gap = BH_GAP_PARTIAL; gap < BH_GAP_KINDS; gap++) {
		const struct bh_gap_tally *tally = &source->gaps[gap];
		if (!tally->count)
			continue;
		BH_AUTO_FREE char *others =
			tally->count > 1 ? bh_format(" (and %s more like it)",
						     bh_show_count(tally->count - 1).text)
					 : NULL;
		bh_source_warn(source, "%s%s was not read%s: %s",
			       bh_show_pid(source->node, tally->largest).text, others ? others : "",
			       gap == BH_GAP_PARTIAL || gap == BH_GAP_DAMAGED ? " whole" : "",
			       bh_source_gap_reason(source, gap));
	}
	const struct bh_facts *facts = &source->facts;
	if (facts->parked_ns)
		bh_source_warn(
			source,
			"the idle dirty CPU schedulers were held for %s, to park a process that "
			"kept collecting (--max-park 0 forbids that)",
			bh_show_time(bh_max(bh_known(facts->parked_total_ns), facts->parked_ns))
				.text);
}

bool bh_source_is_complete(const struct bh_source *source)
{
	for (enum bh_gap gap = BH_GAP_PARTIAL; gap < BH_GAP_KINDS; gap++) {
		if (source->gaps[gap].count)
			return false;
	}
	return !source->has_losses && (!source->stores || !source->stores->problems.count);
}
