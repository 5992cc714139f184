// Why memory is still there. Each cause is a rule over evidence, in its own file under causes/, and
// serves every kind of finding that can have that evidence. docs/reference/causes.md describes
// them.
#pragma once

#include "analysis/diagnosis/case.h"

enum bh_fit {
	BH_NO_FIT,
	BH_EXPLAINS, // but it is no fault, or too small to matter
	BH_FITS,     // without proof: a suspect
	BH_PROVES,   // a problem
};

struct bh_cause {
	const char *name;
	enum bh_fit (*weigh)(const struct bh_evidence *evidence);
	// Gives the finding its headline and its fix, and perhaps evidence and a command.
	void (*tell)(struct bh_case *found);
	bool needs_look;   // in a running node, before it is believed
	bool changes_data; // its fix is not for data that belongs to a library
};

// The one that fits best is chosen, and among equals the first.
// clang-format off
#define BH_EACH_CAUSE(DO) \
	DO(formatting_a_report) DO(fixed_table) DO(suspended_process) DO(slow_peer) \
	DO(blocked_in_call) DO(unmatched_messages) DO(slow_receiver) DO(socket_buffers) \
	DO(endless_recursion) DO(ended_processes) DO(orphans) DO(captured_by_closure) \
	DO(large_timer_messages) DO(never_released) DO(unbounded_keys) DO(never_drained) \
	DO(generated_names) DO(copies) DO(slices) DO(uncollected) DO(oversized_job) \
	DO(sparse_carriers) DO(stuck_in_nif) DO(busy_scheduler) DO(lost_sharing) DO(native_leak) \
	DO(vm_leak) DO(oversized_limit) DO(near_limit)
// clang-format on

#define BH_DECLARE_CAUSE(name) extern const struct bh_cause bh_##name##_cause;
BH_EACH_CAUSE(BH_DECLARE_CAUSE)

extern const struct bh_cause *const bh_causes[]; // all of them, and then NULL
