#include "source/crash_dump/source.h"

#include "base/budget.h"
#include "base/parallel.h"
#include "source/crash_dump/heap.h"
#include "source/crash_dump/needs.h"
#include "source/crash_dump/open.h"
#include "source/crash_dump/slogan.h"
#include "source/crash_dump/stores.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define LARGEST_FOLIO (2 * BH_MIB) // that the kernel maps around a page that is read
#define BATCH_BYTES (2 * BH_MIB)
#define LARGE_BYTES (2 * BATCH_BYTES) // only a batch of one process has more
#define BATCH_PROCESSES 1024
#define DENSEST_RATIO 8 // of ours for each byte of a large heap's text

struct dumped_source {
	struct bh_source source;
	struct bh_dump dump;
	struct bh_bytes file;
	bool has_counted;
};

struct sweep {
	struct dumped_source *dumped;
	bh_visit *visit;
	void *context;
	struct bh_dump_builder **builders; // for each job
	BH_VEC(struct batch {
		uint64_t bytes;
		size_t first;
		size_t end;
	}) batches;
	size_t first_batch;              // of those that are being read
	struct bh_map wanted;            // the pids whose terms are, unless all are
	struct bh_dump_builder *largest; // of a heap that all jobs have built together
};

static struct dumped_source *dumped_of(struct bh_source *source)
{
	return BH_CONTAINER(source, struct dumped_source, source);
}

static void count_mentions(struct dumped_source *dumped)
{
	if (!dumped->has_counted)
		bh_dump_count_mentions(&dumped->dump);
	dumped->has_counted = true;
}

static struct bh_section terms_of(const struct bh_dumped_process *process)
{
	struct bh_section all = process->parts[BH_DUMPED_HEAP];
	for (enum bh_dumped_part part = BH_DUMPED_STACK; part > BH_DUMPED_SUMMARY; part--)
		all.start = process->parts[part].start
				    ? bh_min(all.start, process->parts[part].start)
				    : all.start;
	return all;
}

// The text is read twice only for a heap that comes near the budget.
static bool fits(const struct bh_source *source, const struct bh_dump *dump, struct bh_section text)
{
	uint64_t limit = source->options.max_memory_bytes;
	uint64_t bytes = bh_dump_most_needed(text);
	if (bytes <= limit && bh_budget_fits(bytes))
		return true;
	bytes = bh_dump_needed(dump, text);
	return bytes <= limit && bh_budget_fits(bytes);
}

static struct bh_process *build(struct bh_source *source, struct bh_dump_builder *builder,
				struct bh_dumped_process process, unsigned jobs)
{
	struct bh_section text = terms_of(&process);
	if (bh_has_terms(&process.vitals) && !fits(source, builder->dump, text))
		process.vitals.gap = BH_GAP_TOO_LARGE;
	struct bh_process *built = bh_dump_load(builder, &process, jobs);
	if (text.end - text.start > bh_budget_scale(BATCH_BYTES))
		bh_dump_release(builder->dump, text);
	return built;
}

static bool is_wanted(const struct sweep *sweep, const struct bh_dumped_process *process)
{
	return !sweep->dumped->source.shown_count ||
	       bh_map_get(&sweep->wanted, process->vitals.pid);
}

static struct bh_error *sweep_batch(void *context, size_t index, unsigned worker)
{
	struct sweep *sweep = context;
	struct bh_source *source = &sweep->dumped->source;
	struct bh_dump *dump = &sweep->dumped->dump;
	index += sweep->first_batch;
	const struct batch *batch = &sweep->batches.at[index];
	struct bh_section read = {0};
	struct bh_dump_builder **builder = index == sweep->first_batch && sweep->largest
						   ? &sweep->largest
						   : &sweep->builders[worker];
	if (!*builder)
		*builder = bh_dump_builder_create(dump);
	for (size_t i = batch->first; i < batch->end; i++) {
		const struct bh_dumped_process *process = &dump->processes.at[i];
		if (!is_wanted(sweep, process)) {
			struct bh_process bare = {.node = &dump->node, .vitals = process->vitals};
			bare.vitals.is_skimmed = true;
			BH_TRY(sweep->visit(sweep->context, &bare, worker));
			continue;
		}
		struct bh_process *built = builder == &sweep->largest
						   ? &sweep->largest->process
						   : build(source, *builder, *process, 1);
		BH_TRY(sweep->visit(sweep->context, built, worker));
		struct bh_section text = terms_of(process);
		read = (struct bh_section){read.start ? read.start : text.start,
					   bh_max(read.end, text.end)};
	}
	bh_dump_release(dump, read);
	// What a large process needed is not kept for the small ones.
	if (batch->bytes > bh_budget_scale(LARGE_BYTES)) {
		bh_dump_builder_destroy(*builder);
		*builder = NULL;
	}
	source->options.observer->progress(source->options.observer, "reading processes", index,
					   sweep->batches.count);
	return NULL;
}

// In the order of a table of processes: by size, and then by pid.
static void choose_largest(const struct bh_dump *dump, size_t count, struct bh_map *wanted)
{
	BH_VEC(const struct bh_vitals *) best = {0};
	BH_EACH(process, dump->processes) {
		size_t at = best.count;
		while (at && bh_compare_sizes(&process->vitals, best.at[at - 1]) < 0)
			at--;
		if (at == count)
			continue;
		if (best.count < count)
			BH_PUSH(best, NULL);
		for (size_t i = best.count - 1; i > at; i--)
			best.at[i] = best.at[i - 1];
		best.at[at] = &process->vitals;
	}
	BH_EACH(vitals, best)
		*bh_map_at(wanted, (*vitals)->pid) = true;
	free((void *)best.at);
}

// They tell which application a process is in. A parent is usually listed before its child.
static void add_ancestors(const struct bh_dump *dump, struct bh_map *wanted)
{
	for (size_t known = 0, rounds = 0; known < wanted->count && rounds < BH_MOST_GENERATIONS;
	     rounds++) {
		known = wanted->count;
		for (size_t i = dump->processes.count; i--;) {
			const struct bh_vitals *vitals = &dump->processes.at[i].vitals;
			if (bh_map_get(wanted, vitals->pid) && vitals->parent)
				*bh_map_at(wanted, vitals->parent) = true;
		}
	}
}

// One heap is analysed by one thread, so the largest come first. Returns the bytes of all.
static uint64_t plan_batches(struct sweep *sweep)
{
	uint64_t total = 0;
	const struct bh_dump *dump = &sweep->dumped->dump;
	for (size_t i = 0; i < dump->processes.count; i++) {
		struct bh_section text = terms_of(&dump->processes.at[i]);
		uint64_t bytes =
			is_wanted(sweep, &dump->processes.at[i]) ? text.end - text.start : 0;
		if (!i ||
		    bh_max(BH_LAST(sweep->batches).bytes, bytes) >= bh_budget_scale(BATCH_BYTES) ||
		    i - BH_LAST(sweep->batches).first >= BATCH_PROCESSES)
			BH_PUSH(sweep->batches, (struct batch){.bytes = 0, .first = i});
		BH_LAST(sweep->batches).bytes += bytes;
		BH_LAST(sweep->batches).end = i + 1;
		total += bytes;
	}
	BH_SORT_DOWN(sweep->batches, bytes);
	return total;
}

// The first batch is one heap, which all jobs build together.
static void build_largest(struct sweep *sweep)
{
	struct dumped_source *dumped = sweep->dumped;
	sweep->largest = bh_dump_builder_create(&dumped->dump);
	build(&dumped->source, sweep->largest,
	      dumped->dump.processes.at[sweep->batches.at[sweep->first_batch].first],
	      dumped->source.options.jobs);
}

static bool fits_beside_others(const struct sweep *sweep)
{
	const struct dumped_source *dumped = sweep->dumped;
	const struct batch *batch = &sweep->batches.at[sweep->first_batch];
	unsigned jobs = dumped->source.options.jobs;
	if (jobs == 1 || batch->bytes <= bh_budget_scale(LARGE_BYTES))
		return true;
	return bh_budget_fits(jobs * batch->bytes * DENSEST_RATIO);
}

static struct bh_error *sweep(struct bh_source *source, bh_visit *visit, void *context)
{
	struct dumped_source *dumped = dumped_of(source);
	const struct bh_dump *dump = &dumped->dump;
	unsigned jobs = source->options.jobs;
	struct sweep sweep = {.dumped = dumped,
			      .visit = visit,
			      .context = context,
			      .builders = bh_alloc(jobs, sizeof(struct bh_dump_builder *))};
	source->shown_count = source->shown_count <= BATCH_PROCESSES ? source->shown_count : 0;
	if (source->shown_count) {
		choose_largest(dump, source->shown_count, &sweep.wanted);
		add_ancestors(dump, &sweep.wanted);
	} else {
		count_mentions(dumped);
	}
	// A heap that is more than one job's share would keep the others waiting.
	uint64_t share = plan_batches(&sweep) / jobs;
	struct bh_error *error = NULL;
	for (; !error && sweep.first_batch < sweep.batches.count && !fits_beside_others(&sweep);
	     sweep.first_batch++) {
		build_largest(&sweep);
		error = sweep_batch(&sweep, 0, 0);
	}
	size_t left = error ? 0 : sweep.batches.count - sweep.first_batch;
	if (left && sweep.batches.at[sweep.first_batch].bytes > bh_max(LARGE_BYTES, share))
		build_largest(&sweep);
	if (left)
		error = bh_parallel(jobs, left, sweep_batch, &sweep);
	for (unsigned i = 0; i < jobs; i++)
		bh_dump_builder_destroy(sweep.builders[i]);
	bh_dump_builder_destroy(sweep.largest);
	free((void *)sweep.builders);
	free(sweep.batches.at);
	bh_map_deinit(&sweep.wanted);
	return error;
}

static struct bh_error *list(struct bh_source *source, bh_listings *listings)
{
	BH_EACH(process, dumped_of(source)->dump.processes)
		bh_listings_add(listings, bh_listing_of(&process->vitals));
	return NULL;
}

static struct bh_error *load(struct bh_source *source, struct bh_listing listing, bool is_peek,
			     bh_visit *visit, void *context)
{
	struct dumped_source *dumped = dumped_of(source);
	if (!is_peek)
		count_mentions(dumped);
	struct bh_dump_builder *builder = bh_dump_builder_create(&dumped->dump);
	struct bh_error *error =
		visit(context,
		      build(source, builder, dumped->dump.processes.at[listing.handle],
			    source->options.jobs),
		      0);
	bh_dump_builder_destroy(builder);
	struct bh_section text = terms_of(&dumped->dump.processes.at[listing.handle]);
	if (!is_peek)
		bh_dump_release(&dumped->dump,
				(struct bh_section){bh_less(text.start, LARGEST_FOLIO),
						    bh_min(text.end + LARGEST_FOLIO,
							   bh_left(dumped->dump.text))});
	return error;
}

static void destroy(struct bh_source *source)
{
	struct dumped_source *dumped = dumped_of(source);
	bh_dump_deinit(&dumped->dump);
	munmap((void *)dumped->file.at, dumped->file.size);
	free(dumped);
}

static struct bh_error *open_stores(struct bh_source *source, bool with_blocks)
{
	if (with_blocks)
		count_mentions(dumped_of(source));
	source->stores = bh_dump_open_stores(&dumped_of(source)->dump);
	return NULL;
}

static void hide_secrets(struct bh_source *source)
{
	struct bh_dump *dump = &dumped_of(source)->dump;
	if (source->options.shows_data)
		return;
	char *whole = dump->crash.slogan;
	dump->crash.slogan = bh_hide_slogan(dump, whole);
	free(whole);
}

static void conclude(struct bh_source *source)
{
	if (dumped_of(source)->dump.lacks_binaries && !source->has_losses) {
		source->has_losses = true;
		bh_source_warn(source, "the contents of some binaries are missing from the dump, "
				       "as when a log drops lines");
	}
	uint64_t count = atomic_exchange(&dumped_of(source)->dump.skipped_count, 0);
	if (count)
		bh_source_warn(
			source,
			"%s among the terms made no sense, and what they held is '$unreadable'",
			bh_show_many(count, "line", "lines").text);
}

static void warn(struct bh_source *source, const struct bh_dump *dump, uint64_t stray_count)
{
	source->has_losses = dump->is_cut_off || dump->has_hole;
	if (dump->has_hole)
		bh_source_warn(source,
			       "part of the middle of the dump is missing, as when a log drops "
			       "lines, so it lacks some %s",
			       dump->crash.has_all_summaries
				       ? "terms"
				       : "processes, tables or timers, and some terms");
	if (stray_count)
		bh_source_warn(
			source,
			"%s within the dump had another prefix than its first, and %s left out",
			bh_show_many(stray_count, "line", "lines").text,
			bh_plural(stray_count, "was", "were"));
	if (dump->is_cut_off)
		bh_source_warn(
			source, "the dump is cut off %s, so it lacks all that came after: %s",
			dump->has_hit_limit ? "by ERL_CRASH_DUMP_BYTES" : "before its last line",
			bh_dump_lacking(dump));
	if (dump->unknown_count)
		bh_source_warn(source, "%s unknown %s skipped",
			       bh_show_count(dump->unknown_count).text,
			       bh_plural(dump->unknown_count, "section was", "sections were"));
}

struct bh_error *bh_dumped_open(const struct bh_dump_file *file, const struct bh_options *options,
				struct bh_source **source)
{
	static const struct bh_source_operations operations = {
		.kind = BH_DUMP,
		.sweep = sweep,
		.list = list,
		.load = load,
		.destroy = destroy,
		.open_stores = open_stores,
		.hide_secrets = hide_secrets,
		.conclude = conclude,
	};
	struct stat status;
	char *text = fstat(file->fd, &status) ? MAP_FAILED
					      : mmap(NULL, (size_t)status.st_size, PROT_READ,
						     MAP_PRIVATE, file->fd, 0);
	if (text == MAP_FAILED)
		return bh_error_system("cannot map it");
	struct dumped_source *dumped = bh_alloc(1, sizeof(*dumped));
	struct bh_dump *dump = &dumped->dump;
	dumped->file = (struct bh_bytes){text, (size_t)status.st_size};
	*source = bh_source_init(&dumped->source, &operations, options);
	dumped->source.node = &dump->node;
	dumped->source.crash = &dump->crash;
	uint64_t offset = bh_min(file->offset, dumped->file.size);
	BH_TRY(bh_dump_init(
		dump, (struct bh_bytes){.at = text + offset, .size = dumped->file.size - offset},
		true, options->jobs));
	dumped->source.facts = (struct bh_facts){.os_pid = BH_UNKNOWN,
						 .rss_bytes = BH_UNKNOWN,
						 .total_bytes = dump->crash.vm.total,
						 .taken_at = BH_UNKNOWN,
						 .is_elixir = dump->is_elixir,
						 .is_consistent = true};
	memcpy(dumped->source.facts.erts, dump->erts, sizeof(dump->erts));
	warn(*source, dump, file->stray_count);
	return NULL;
}
