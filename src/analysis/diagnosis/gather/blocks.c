// Blocks that nothing was seen to hold: whether they are alike, and who could have made them.
#include "analysis/diagnosis/gather/gather.h"
#include "analysis/libraries/bugs.h"

#define LIKE_GROUPS 2
#define MANY_BLOCKS 20 // in a group; a few large ones are a pool or a table

// A tag names the NIF or the driver that made a block, unless that was on a thread of its own.
static bool could_be_a_library(struct bh_verdict *verdict, const struct bh_block_group *group,
			       const char *bug)
{
	struct bh_bytes origin = bh_atom_text(verdict->node, group->origin);
	if (bh_is_among(origin, "tcp_inet udp_inet sctp_inet") ||
	    !bh_is_among(bh_bytes_of(group->allocator),
			 "malloc driver_alloc binary_alloc eheap_alloc"))
		return false;
	BH_EACH(library, verdict->reading.usage.libraries) {
		if (!bug || !bh_is_part_of_otp(*library))
			return true;
	}
	return false;
}

void bh_gather_blocks(struct bh_case *found, const char *allocators)
{
	struct bh_verdict *verdict = found->verdict;
	struct bh_block_evidence *blocks = &found->evidence.blocks;
	size_t count = 0;
	BH_EACH(group, verdict->reading.usage.unreached) {
		if (!bh_is_among(bh_bytes_of(group->allocator), allocators) ||
		    group->count < MANY_BLOCKS || count++ >= LIKE_GROUPS ||
		    group->bytes * 10 < blocks->like_bytes)
			continue;
		if (!blocks->like_count) {
			blocks->bug = bh_known_bug(verdict->node,
						   bh_source_facts(verdict->source)->erts, group);
			blocks->has_library = could_be_a_library(verdict, group, blocks->bug);
		}
		blocks->like_count += group->count;
		blocks->like_bytes += group->bytes;
	}
}
