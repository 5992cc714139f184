#include "erts/probing.h"

#include "erts/code_tables.h"

struct bh_probe_layout bh_probe_layout(const struct bh_profile *profile)
{
	static const enum bh_stack_keeping keepings[BH_FLAVORS] = {[BH_JIT] = BH_IN_RSP,
								   [BH_PLAIN_JIT] = BH_IN_OTHER,
								   [BH_INTERPRETER] =
									   BH_IN_INTERPRETER};
	return (struct bh_probe_layout){
		.scheduler_process = -8, // ErtsSchedulerData.current_process
		.scheduler_nif = 32,     // current_nif
		.scheduler_port = 48,    // current_port
		.stack_top = profile->stack_top,
		.heap = profile->heap,
		.heap_end = profile->heap_end,
		.counter = profile->counter,
		.current_call = profile->current_call,
		.initial_call = profile->initial_call,
		.registration = profile->registration,
		.trace_flags = profile->trace_flags,
		.registered_name = BH_REGISTRATION_NAME * BH_WORD,
		.port_owner = BH_PORT_OWNER * BH_WORD,
		.port_driver = BH_PORT_DRIVER * BH_WORD,
		.driver_name = BH_DRIVER_NAME * BH_WORD,
		.stack_keeping = keepings[profile->flavor],
	};
}

uint64_t bh_code_stamp(const struct bh_roots *roots, struct bh_memory *memory)
{
	struct bh_code_table tables[BH_CODE_INDEXES];
	uint64_t stamp = 0;
	if (!bh_read(memory, roots->code_ranges, sizeof(tables), tables))
		return 0;
	for (size_t i = 0; i < BH_CODE_INDEXES; i++)
		stamp = bh_mix(bh_mix(stamp, tables[i].entries), tables[i].count);
	return stamp | 1;
}

// Neighbouring numbers get slots in different cache lines; from OTP 26 the id holds the slot.
bh_addr bh_find_process(const struct bh_vm *vm, struct bh_memory *memory, bh_term pid)
{
	uint64_t lines = vm->roots.process_limit / 8;
	uint64_t index = pid >> 4 & (vm->roots.process_limit - 1);
	uint64_t slot = vm->release->has_permuted_ids ? index : index % lines * 8 + index / lines;
	return bh_peek(memory, vm->roots.process_slots + slot * BH_WORD);
}
