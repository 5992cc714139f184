#include "analysis/diagnosis/rules.h"

#define SHOWN_GROUPS 4
#define NOTABLE_SHARE 20
#define MANY_RESOURCES 100

static void cite_blocks(struct bh_verdict *verdict, struct bh_finding *finding,
			const struct bh_block_group *group)
{
	struct bh_node *node = verdict->node;
	bool is_malloc = !strcmp(group->allocator, "malloc");
	bool is_binary = !strcmp(group->allocator, "binary_alloc");
	bool is_nif = group->type && !strcmp(group->type, "nif_internal");
	if (!is_malloc && !is_binary && strcmp(group->allocator, "driver_alloc") != 0)
		return;
	bh_text line = {0};
	bh_say_blocks(&line, group);
	bh_text_add(&line, is_malloc   ? " from malloc, which erlang:memory does not count"
			   : is_binary ? " that are binaries, which no process or store holds"
			   : is_nif    ? " from enif_alloc"
				       : " of driver_alloc");
	if (group->origin && !bh_atom_is(node, group->origin, "system")) {
		bh_text_add(&line, ", made by ");
		bh_put_name(&line, node, verdict->view.style, group->origin);
	} else if (group->origin && is_nif) {
		bh_text_add(&line, ", on a NIF's own thread: the VM files that under `system`");
	}
	bh_cite_text(finding, &line);
}

// Returns whether Erlang code holds them.
static bool cite_resources(struct bh_verdict *verdict, struct bh_finding *finding,
			   const struct bh_resource_row *row)
{
	bh_text line = {0};
	bh_text_printf(&line, "%s: %s of the type %s%s", bh_show_size(row->memory_bytes).text,
		       bh_show_many(row->count, "resource", "resources").text, row->name,
		       row->module ? " of " : "");
	if (row->module)
		bh_put_name(&line, verdict->node, verdict->view.style, row->module);
	bool are_held = row->holders.count && row->unheld_count * 2 < row->count;
	if (are_held) {
		bh_text_printf(&line, "; %s held by ",
			       bh_show_many(row->holders.at->count, "is", "are").text);
		bh_say_owner(&line, &verdict->reading, row->holders.at->owner);
		if (!finding->pid && row->holders.at->owner.kind == BH_OF_PROCESS)
			finding->pid = row->holders.at->owner.id;
	} else {
		bh_text_printf(&line, "; %s held only by native code",
			       bh_show_many(row->unheld_count, "is", "are").text);
	}
	bh_cite_text(finding, &line);
	return are_held;
}

void bh_point_to_trace(struct bh_verdict *verdict, struct bh_finding *finding)
{
	bool is_live = bh_source_has(verdict->source, BH_HAS_PRESENT);
	bh_set_command(finding, verdict->view.style, "trace",
		       is_live ? bh_source_argument(verdict->source) : "PID", BH_TRACE_NATIVE);
}

// A leak fills malloc's free pages before it adds to what is resident. But what is in use can be
// compared only if both readings told it from what is free.
static void cite_growth(struct bh_verdict *verdict, struct bh_finding *finding)
{
	const struct bh_sizes *before = verdict->before;
	if (bh_max(before->untold_malloc_bytes, verdict->now.untold_malloc_bytes) <
	    BH_LEAST_GROWTH) {
		bh_cite_growth(verdict, finding,
			       bh_subject(BH_NATIVE_IN_USE,
					  before->is_complete && verdict->now.is_complete));
		return;
	}
	bh_cite_growth(verdict, finding, bh_subject(BH_LEDGER_LINE, BH_NATIVE));
	bh_cite(finding,
		"that is the growth of what is resident, and a lower bound for a leak: malloc's "
		"free pages could not be told apart, and a leak fills those first");
}

static void find_in_use(struct bh_verdict *verdict)
{
	const struct bh_reading *reading = &verdict->reading;
	const struct bh_usage *usage = &reading->usage;
	uint64_t bytes = bh_native_bytes(reading, bh_source_is_complete(verdict->source));
	uint64_t unheld = bytes - bh_native_bytes(reading, false);
	if (bytes < verdict->threshold_bytes)
		return;
	struct bh_finding *finding = bh_findings_add(
		&verdict->findings, &bh_native_kind, false, bytes,
		bh_format("NIFs, drivers and other native code hold %s", bh_show_size(bytes).text));
	uint64_t doubtful = unheld + bh_untold_malloc_bytes(reading);
	finding->is_inferred = doubtful * 2 > bytes;
	BH_EACH(group, usage->unreached) {
		if (finding->evidence.count < SHOWN_GROUPS &&
		    group->bytes * NOTABLE_SHARE >= bytes &&
		    (unheld || strcmp(group->allocator, "binary_alloc") != 0))
			cite_blocks(verdict, finding, group);
	}
	// A small resource often stands for much that its NIF keeps elsewhere.
	bool are_held = false;
	BH_EACH(row, reading->summaries.resources) {
		if (row->memory_bytes * NOTABLE_SHARE >= bytes || row->count >= MANY_RESOURCES)
			are_held |= cite_resources(verdict, finding, row);
	}
	BH_EACH(share, usage->shares) {
		if (share->line == BH_NATIVE && share->bytes * NOTABLE_SHARE >= bytes &&
		    (strstr(share->place, "mapp") || strstr(share->place, BH_UNTOLD)))
			bh_cite(finding, "%s: %s", bh_show_size(share->bytes).text, share->place);
	}
	bh_cite_libraries(verdict, finding);
	bh_advise(finding, "%s",
		  are_held ? "A resource, and all that native code keeps for it, lasts while "
			     "anything refers to it. Have its holder close those that it is done "
			     "with (files, zlib streams, handles) and drop the references."
			   : bh_native_kind.remedy);
	bh_point_to_trace(verdict, finding);
	if (verdict->before)
		cite_growth(verdict, finding);
}

// The JIT leaves some megabytes behind in every node.
static void find_freed(struct bh_verdict *verdict)
{
	enum {
		USUAL_BYTES = 64 << 20
	};
	const struct bh_usage *usage = &verdict->reading.usage;
	uint64_t bytes = usage->malloc_free_bytes;
	if (bytes < bh_max(verdict->threshold_bytes, USUAL_BYTES))
		return;
	struct bh_finding *finding = bh_findings_add(
		&verdict->findings, &bh_fragmentation_kind, bh_is_much(verdict, bytes), bytes,
		bh_format("malloc keeps %s that has been freed, around %s that is in use",
			  bh_show_size(bytes).text, bh_show_size(usage->malloc_used_bytes).text));
	bh_cite(finding, "it gives back only the top of each of its heaps, and each thread may "
			 "have a heap of its own");
	bh_cite_libraries(verdict, finding);
	bh_advise(finding, "Start the node with MALLOC_ARENA_MAX=2 in its environment, or preload "
			   "jemalloc. A NIF can call malloc_trim(0) after a burst.");
	bh_point_to(verdict, finding, "memory", NULL);
}

static void find(struct bh_verdict *verdict)
{
	find_in_use(verdict);
	find_freed(verdict);
}

const struct bh_finding_kind bh_native_kind = {
	.name = "native",
	.rules = {{.apply = find, .needs = BH_HAS_NODE}},
	.remedy = "No collection reaches this. If it grows, a library above is not freeing: look "
		  "for an enif_alloc, malloc, enif_keep_resource or enif_alloc_binary of that size "
		  "without its release, and for a newer version.",
};
