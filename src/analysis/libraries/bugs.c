#include "analysis/libraries/bugs.h"

#include "analysis/libraries/libraries.h"

static const struct bug {
	const char *allocator;
	const char *origin; // in the tag of the blocks, or NULL for any
	uint64_t largest_bytes;
	// The first version of ERTS without it, for each major version that has it. NULL ends them.
	const char *fixed_in[4];
	const char *text;
} bugs[] = {
	{"fix_alloc",
	 NULL,
	 96,
	 {"12.3.2.10", "13.2"},
	 "aliases that are active when their process ends are never freed (OTP-18496). OTP "
	 "24.3.4.10 "
	 "and 25.3 have the fix"},
	{"binary_alloc",
	 "tcp_inet",
	 BH_UNKNOWN,
	 {"13.2.2.5", "14.2"},
	 "a large message from another node to an alias that has been removed is never freed "
	 "(OTP-18885). OTP 25.3.2.8 and 26.2 have the fix"},
	{"malloc",
	 NULL,
	 BH_UNKNOWN,
	 {"12.99", "13.2.2.10", "14.2.5.1"}, // later patches of 25 and 26 were not tried
	 "each load of a module leaves its symbols for debuggers behind in malloc, so code that is "
	 "loaded again and again leaks. OTP 27 frees them"},
};

static bool is_affected(const struct bug *bug, const char *erts)
{
	for (size_t i = 0; bug->fixed_in[i]; i++) {
		if (strtol(erts, NULL, 10) == strtol(bug->fixed_in[i], NULL, 10))
			return strverscmp(erts, bug->fixed_in[i]) < 0;
	}
	return false;
}

const char *bh_known_bug(struct bh_node *node, const char *erts,
			 const struct bh_block_group *blocks)
{
	for (const struct bug *bug = bugs; bug < bugs + BH_COUNT(bugs); bug++) {
		if (!strcmp(blocks->allocator, bug->allocator) &&
		    blocks->smallest_bytes <= bug->largest_bytes && is_affected(bug, erts) &&
		    (!bug->origin || bh_atom_is(node, blocks->origin, bug->origin)))
			return bug->text;
	}
	return NULL;
}

bool bh_is_part_of_otp(const char *library)
{
	const char *slash = strrchr(library, '/');
	return bh_is_among(
		bh_bytes_of(slash ? slash + 1 : library),
		"crypto.so crypto_callback.so asn1rt_nif.so dyntrace.so trace_file_drv.so "
		"trace_ip_drv.so");
}
