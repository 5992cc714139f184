#include "analysis/diagnosis/rules.h"

#define SHOWN_GROUPS 4
#define NOTABLE_SHARE 20
#define MANY_RESOURCES 100
#define BLOCKS_EACH 8 // that a resource may stand for
#define USUAL_BYTES (12 * BH_MIB)
#define USUAL_FREE_BYTES (64 * BH_MIB)
#define JIT_SHARE 3 // of the code, which the JIT keeps again in malloc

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

static void cite_resources(struct bh_verdict *verdict, struct bh_finding *finding,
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
	if (row->dead_count)
		bh_text_printf(&line, "; only garbage refers to %s",
			       bh_show_count(row->dead_count).text);
	bh_cite_text(finding, &line);
}

// A small resource often stands for a block or two that its NIF keeps elsewhere.
static bool accounts_for(const struct bh_case *found, const struct bh_resource_row *row)
{
	const struct bh_block_evidence *blocks = &found->evidence.blocks;
	return row->memory_bytes * 2 >= found->finding.bytes ||
	       (blocks->like_bytes * 2 >= found->finding.bytes && row->count >= BLOCKS_EACH &&
		blocks->like_count <= BLOCKS_EACH * row->count &&
		row->count <= 2 * blocks->like_count);
}

static void gather_resources(struct bh_case *found, const struct bh_resource_row *row)
{
	struct bh_evidence *evidence = &found->evidence;
	struct bh_process_row *holder =
		row->holders.count && row->holders.at->owner.kind == BH_OF_PROCESS
			? bh_reading_process(&found->verdict->reading, row->holders.at->owner.id)
			: NULL;
	BH_SAID module = row->module ? bh_name_words(found->verdict, row->module) : NULL;
	if (row->unheld_count * 2 >= row->count) {
		evidence->blocks.like_count = bh_max(evidence->blocks.like_count, row->count);
		evidence->blocks.like_bytes =
			bh_max(evidence->blocks.like_bytes, row->memory_bytes);
		evidence->blocks.has_library = found->verdict->reading.usage.libraries.count;
		return;
	}
	evidence->blocks = (struct bh_block_evidence){0};
	found->what = bh_format("resources of the type %s%s%s", row->name, module ? " of " : "",
				module ? module : "");
	if (row->dead_count * 2 >= row->count && holder) {
		evidence->blocks.dead_resource_count = row->dead_count;
		bh_accuse(&found->suspects, holder, found->finding.bytes);
		BH_PUSH(found->examples, holder);
		bh_gather_processes(found);
	} else if (row->holders.count) {
		evidence->hoard = (struct bh_hoard_evidence){.what = BH_RESOURCE_HOARD,
							     .count = row->holders.at->count};
	}
}

// A leak fills malloc's free pages before it adds to what is resident. But what is in use can be
// compared only if both readings told it from what is free.
static void find_in_use(struct bh_verdict *verdict)
{
	const struct bh_reading *reading = &verdict->reading;
	const struct bh_usage *usage = &reading->usage;
	uint64_t bytes = bh_native_bytes(reading, bh_source_is_complete(verdict->source));
	uint64_t unheld = bytes - bh_native_bytes(reading, false);
	if (bytes < verdict->threshold_bytes)
		return;
	struct bh_case *found = bh_open_case(
		verdict, &bh_native_kind, bytes,
		bh_format(usage->libraries.count ? "NIFs, drivers and other native code"
						 : "malloc and the VM's own native code"),
		bh_format("hold %s", bh_show_size(bytes).text));
	struct bh_finding *finding = &found->finding;
	found->is_plural = true;
	found->is_usual =
		bytes < USUAL_BYTES + bh_known(reading->ledger.rows[BH_CODE].bytes) / JIT_SHARE;
	found->binary_bytes = unheld;
	bh_gather_blocks(found,
			 unheld ? "malloc driver_alloc binary_alloc" : "malloc driver_alloc");
	uint64_t in_binaries = unheld;
	BH_EACH(row, reading->summaries.resources)
		in_binaries += row->memory_bytes;
	found->subject = (struct bh_subject){BH_NATIVE_BYTES, in_binaries * 2 >= bytes};
	uint64_t doubtful = unheld + bh_untold_malloc_bytes(reading);
	finding->is_inferred = doubtful * 2 > bytes;
	BH_EACH(group, usage->unreached) {
		if (finding->evidence.count < SHOWN_GROUPS &&
		    group->bytes * NOTABLE_SHARE >= bytes &&
		    (unheld || strcmp(group->allocator, "binary_alloc") != 0))
			cite_blocks(verdict, finding, group);
	}
	bool has_resources = false;
	BH_EACH(row, reading->summaries.resources) {
		if (row->memory_bytes * NOTABLE_SHARE >= bytes || row->count >= MANY_RESOURCES ||
		    (row->module && !bh_library_of(verdict->node, row->module)))
			cite_resources(verdict, finding, row);
		if (!has_resources && (has_resources = accounts_for(found, row)))
			gather_resources(found, row);
	}
	BH_EACH(share, usage->shares) {
		if (share->line == BH_NATIVE && share->bytes * NOTABLE_SHARE >= bytes &&
		    (strstr(share->place, "mapp") || strstr(share->place, BH_UNTOLD)))
			bh_cite(finding, "%s: %s", bh_show_size(share->bytes).text, share->place);
	}
	bh_cite_libraries(verdict, finding);
	bh_point_to_trace(verdict, finding);
}

// The JIT leaves some megabytes behind in every node.
static void find_freed(struct bh_verdict *verdict)
{
	const struct bh_usage *usage = &verdict->reading.usage;
	uint64_t bytes = usage->malloc_free_bytes;
	if (bytes < bh_max(verdict->threshold_bytes, USUAL_FREE_BYTES))
		return;
	struct bh_case *found = bh_open_case(
		verdict, &bh_fragmentation_kind, bytes, bh_format("malloc"),
		bh_format("keeps %s that has been freed, around %s that is in use",
			  bh_show_size(bytes).text, bh_show_size(usage->malloc_used_bytes).text));
	found->line = BH_NATIVE;
	found->what = bh_format("malloc");
	bh_cite(&found->finding, "it gives back only the top of each of its heaps, and each thread "
				 "may have a heap of its own");
	bh_cite_libraries(verdict, &found->finding);
}

static void find(struct bh_verdict *verdict)
{
	find_in_use(verdict);
	find_freed(verdict);
}

const struct bh_finding_kind bh_native_kind = {
	.name = "native",
	.rules = {{.apply = find, .needs = BH_HAS_NODE}},
	.line = BH_NATIVE,
};
