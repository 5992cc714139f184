// Many like blocks that nothing in the VM holds, and a library that could have made them.
#include "analysis/diagnosis/causes/common.h"
#include "analysis/libraries/bugs.h"

#define MANY_BLOCKS 50

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	const struct bh_block_evidence *blocks = &evidence->blocks;
	if (!blocks->has_library || blocks->like_count < MANY_BLOCKS ||
	    blocks->like_bytes * 2 < evidence->bytes)
		return BH_NO_FIT;
	return evidence->kind == &bh_ownerless_heap_kind ? BH_EXPLAINS : bh_by_growth(evidence);
}

// The one library that is not OTP's, if there is just one.
static const char *name_library(const struct bh_case *found)
{
	const char *name = NULL;
	BH_EACH(path, found->verdict->reading.usage.libraries) {
		const char *slash = strrchr(*path, '/');
		if (name && !bh_is_part_of_otp(*path))
			return "a NIF or a driver";
		name = bh_is_part_of_otp(*path) ? name : slash ? slash + 1 : *path;
	}
	return name ? name : "a NIF or a driver";
}

static void tell(struct bh_case *found)
{
	struct bh_finding *finding = &found->finding;
	if (found->evidence.kind == &bh_ownerless_heap_kind) {
		bh_headline(found, "%s is probably in the environments of %s", found->who,
			    name_library(found));
		bh_advise(finding,
			  "Look in that library for an enif_alloc_env without its enif_free_env or "
			  "enif_clear_env. With +Muatags true, each block names the NIF that made "
			  "it.");
		return;
	}
	bh_headline(found, "%s %s %s similar blocks outside the heaps", name_library(found),
		    bh_rises(&found->evidence) ? "seems to be leaking, and has" : "seems to keep",
		    bh_show_count(found->evidence.blocks.like_count).text);
	bh_advise(finding,
		  "No collection reaches this. Unless it is a cache of that library's, look for "
		  "an allocation of that size without its release, and for a newer version. The "
		  "command below finds the line that allocates.");
}

const struct bh_cause bh_native_leak_cause = {
	.name = "native_leak",
	.weigh = weigh,
	.tell = tell,
};
