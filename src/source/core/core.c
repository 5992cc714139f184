#include "source/core/core.h"

#include "erts/stores/stores.h"
#include "source/core/capture.h"
#include "source/landmarks.h"
#include "term/syntax.h"

struct core_source {
	struct bh_source source;
	struct bh_core core;
	struct bh_capture capture;
	struct bh_debug_info debug_info;
	struct bh_landmarks landmarks;
	bh_spans used;
	bool lacks_stacks;
	atomic_bool has_told_of_running, has_told_of_stacks;
};

struct relay {
	struct core_source *dump;
	bh_visit *visit;
	void *context;
};

static struct core_source *dump_of(struct bh_source *source)
{
	return BH_CONTAINER(source, struct core_source, source);
}

static struct bh_error *relay_taken(void *context, struct bh_taken *taken, unsigned worker)
{
	struct relay *relay = context;
	struct bh_source *source = &relay->dump->source;
	const struct bh_vitals *vitals = &taken->process.vitals;
	if (bh_header_is_in_slice(&taken->reader.header) && relay->dump->lacks_stacks &&
	    !atomic_exchange(&relay->dump->has_told_of_stacks, true))
		bh_source_warn(source,
			       "what %s held in its arguments is unknown: gcore writes the "
			       "threads' stacks as zeros with glibc 2.42 and later. A core that "
			       "the kernel writes has them",
			       bh_show_pid(source->node, vitals->pid).text);
	if (bh_has_terms(vitals) && bh_header_is_in_slice(&taken->reader.header) &&
	    !atomic_exchange(&relay->dump->has_told_of_running, true))
		bh_source_warn(source,
			       "%s was running: a core does not say which registers were live, so "
			       "the live size of such a process is unknown",
			       bh_show_pid(source->node, vitals->pid).text);
	return relay->visit(relay->context, &taken->process, worker);
}

static struct bh_error *sweep(struct bh_source *source, bh_visit *visit, void *context)
{
	struct core_source *dump = dump_of(source);
	return bh_capture_all(&dump->capture, source->options.jobs, relay_taken,
			      &(struct relay){.dump = dump, .visit = visit, .context = context});
}

static struct bh_error *list(struct bh_source *source, bh_listings *listings)
{
	return bh_list_processes(&dump_of(source)->capture, listings);
}

static struct bh_error *load(struct bh_source *source, struct bh_listing listing, bool is_peek,
			     bh_visit *visit, void *context)
{
	struct core_source *dump = dump_of(source);
	if (is_peek)
		return bh_peek_process(&dump->capture, listing, visit, context);
	return bh_capture_one(&dump->capture, listing.handle, listing.pid, relay_taken,
			      &(struct relay){.dump = dump, .visit = visit, .context = context});
}

static void destroy(struct bh_source *source)
{
	struct core_source *dump = dump_of(source);
	bh_debug_info_deinit(&dump->debug_info);
	bh_landmarks_deinit(&dump->landmarks);
	bh_capture_deinit(&dump->capture);
	bh_core_deinit(&dump->core);
	free(dump->used.at);
	free(dump);
}

static struct bh_error *open_stores(struct bh_source *source, bool with_blocks)
{
	struct core_source *dump = dump_of(source);
	struct bh_core *core = &dump->core;
	// Without the blocks, the total only bounds the walks.
	uint64_t total_bytes = with_blocks ? 0 : core->dumped_bytes;
	if (with_blocks)
		BH_TRY(bh_core_list_used(core, source->options.observer, &dump->used));
	BH_EACH(span, dump->used)
		total_bytes += span->size;
	source->facts.total_bytes = total_bytes;
	source->stores = bh_stores_create(
		dump->capture.vm,
		&(struct bh_store_input){.memory = &core->memory,
					 .constants = &core->memory,
					 .data = dump->capture.executable.data,
					 .mappings = &core->mappings,
					 .resident = with_blocks ? &dump->used : NULL,
					 .rss_bytes = total_bytes,
					 .is_one_instant = true,
					 .jobs = source->options.jobs,
					 .max_memory_bytes = source->options.max_memory_bytes,
					 .observer = source->options.observer});
	return NULL;
}

static const struct bh_source_operations operations = {.kind = BH_CORE,
						       .sweep = sweep,
						       .list = list,
						       .load = load,
						       .destroy = destroy,
						       .open_stores = open_stores};

struct bh_error *bh_core_open(int fd, const struct bh_options *options, struct bh_source **source)
{
	struct core_source *dump = bh_alloc(1, sizeof(*dump));
	*source = bh_source_init(&dump->source, &operations, options);
	BH_TRY(bh_core_init(&dump->core, fd));
	BH_TRY(bh_capture_init_dump(&dump->capture, &dump->core, options));
	dump->source.facts = (struct bh_facts){.os_pid = dump->core.pid,
					       .rss_bytes = BH_UNKNOWN,
					       .taken_at = dump->core.written_at,
					       .is_consistent = !dump->core.is_of_emulator};
	dump->lacks_stacks = bh_core_lacks_stacks(&dump->core);
	bh_capture_list_losses(&dump->capture, &dump->source.warnings);
	dump->source.has_losses = dump->source.warnings.count;
	if (dump->core.is_of_emulator)
		bh_source_warn(&dump->source,
			       "the core names no files, like those of qemu-user, which may let "
			       "threads run while it writes: what was busy may be torn");
	return bh_landmarks_init(&dump->landmarks, &dump->capture, &dump->source,
				 &dump->debug_info);
}
