// The kinds of finding. Each is described, with its rule, in its own file under kinds/.
#pragma once

#include "model/usage.h"

struct bh_verdict;

struct bh_finding_kind {
	const char *name;
	// The first whose needs the source meets is applied. If none is, the kind is unjudged.
	struct bh_rule {
		void (*apply)(struct bh_verdict *verdict);
		unsigned needs; // capabilities
	} rules[2];
	bool leads;         // it is applied after all others, and listed before them
	bool trails;        // it is listed last in its grade
	bool is_bounded;    // so size alone makes no suspect of it
	enum bh_line line;  // of the ledger, where it lies apart from its binaries
	const char *remedy; // where it has no cause, if there is more to say than that
};

// A byte counts in one finding only, and the rules claim bytes in this order.
// clang-format off
#define BH_EACH_FINDING_KIND(DO) \
	DO(mailbox) DO(monitors) DO(pinned_binary) DO(dead_binaries) DO(ports) DO(duplicates) \
	DO(garbage) DO(process_count) DO(process_heap) DO(ets_table) DO(persistent_terms) DO(atoms) \
	DO(timers) DO(code) DO(native) DO(vm) DO(ownerless_heap) DO(fragmentation) DO(binaries) \
	DO(preallocated) DO(cached_segments) DO(failed_allocation)
// clang-format on

#define BH_DECLARE_KIND(name) extern const struct bh_finding_kind bh_##name##_kind;
BH_EACH_FINDING_KIND(BH_DECLARE_KIND)

extern const struct bh_finding_kind *const bh_finding_kinds[]; // all of them, and then NULL
