// The VM's own records, where there are far more than their owners could need.
#include "analysis/diagnosis/rules.h"
#include "analysis/libraries/bugs.h"

#define ALLOCATORS "fix_alloc std_alloc sl_alloc"
#define RECORDS_EACH 4 // that a process or a port has unseen, at most
#define RECORD_BYTES 64

static uint64_t owner_count(const struct bh_verdict *verdict)
{
	return verdict->reading.processes.process_count + verdict->reading.stores->ports.count;
}

static struct bh_case *open_case(struct bh_verdict *verdict, const struct bh_block_group *group)
{
	if (group->bytes < verdict->threshold_bytes ||
	    group->count <= RECORDS_EACH * owner_count(verdict))
		return NULL;
	struct bh_case *found =
		bh_open_case(verdict, &bh_vm_kind, bh_min(group->bytes, verdict->node_bytes),
			     bh_format("the VM"),
			     bh_format("has %s of its own records that nothing was seen to use",
				       bh_show_size(group->bytes).text));
	found->line = strcmp(group->allocator, "fix_alloc") ? BH_VM : BH_HEAP_LIVE;
	found->subject = (struct bh_subject){BH_BLOCK_BYTES, bh_text_key(group->allocator)};
	found->finding.is_inferred = !bh_source_facts(verdict->source)->is_consistent;
	// What was not read may own them.
	if (bh_source_is_complete(verdict->source))
		found->evidence.blocks = (struct bh_block_evidence){
			.like_count = group->count,
			.like_bytes = group->bytes,
			.bug = bh_known_bug(verdict->node, bh_source_facts(verdict->source)->erts,
					    group)};
	return found;
}

static void find(struct bh_verdict *verdict)
{
	BH_EACH(group, verdict->reading.usage.unreached) {
		struct bh_case *found = bh_is_among(bh_bytes_of(group->allocator), ALLOCATORS)
						? open_case(verdict, group)
						: NULL;
		if (!found)
			continue;
		bh_text line = {0};
		bh_say_blocks(&line, group);
		bh_text_printf(
			&line, " in %s, for %s", group->allocator,
			bh_show_many(owner_count(verdict), "process or port", "processes and ports")
				.text);
		bh_cite_text(&found->finding, &line);
	}
}

static void find_in_dump(struct bh_verdict *verdict)
{
	uint64_t bytes = bh_known(verdict->reading.gap.record_bytes);
	struct bh_case *found =
		open_case(verdict, &(struct bh_block_group){.allocator = "fix_alloc",
							    .count = bytes / RECORD_BYTES,
							    .bytes = bytes});
	if (!found)
		return;
	found->finding.is_inferred = true;
	bh_cite(&found->finding,
		"they are fixed-size records, as of monitors and aliases, which no "
		"listed process or timer accounts for");
}

const struct bh_finding_kind bh_vm_kind = {
	.name = "vm",
	.rules = {{.apply = find, .needs = BH_HAS_BLOCKS},
		  {.apply = find_in_dump, .needs = BH_HAS_CRASH}},
	.line = BH_VM,
};
