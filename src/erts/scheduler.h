// Finding the VM's schedulers, and what each is running.
#pragma once

#include "erts/stores/globals.h"
#include "os/procfs.h"

// The head of an ErtsSchedulerData, in words. It has kept its layout from OTP 24 to 29.
enum {
	BH_SCHEDULER_REGISTERS,
	BH_SCHEDULER_PROCESS = 21, // that it is running
	BH_SCHEDULER_TYPE,
	BH_SCHEDULER_NUMBER,
	BH_SCHEDULER_DIRTY_NUMBER,
	BH_SCHEDULER_SHADOW_PROCESS = 27,
	BH_SCHEDULER_HEAD_WORDS
};

enum bh_scheduler_type {
	BH_TYPE_NORMAL,
	BH_TYPE_DIRTY_CPU,
	BH_TYPE_DIRTY_IO
};

struct bh_scheduler {
	bh_addr address;
	enum bh_scheduler_type kind;
	uint64_t number; // from 1, among those of its kind
};
typedef BH_VEC(struct bh_scheduler) bh_schedulers;

// Replaces the list. `*size_bytes` is the size of each one's data, or 0 while that is not known.
void bh_find_schedulers(const struct bh_globals *globals, struct bh_memory *memory,
			bh_schedulers *schedulers, uint64_t *size_bytes);
// Appends the threads of a running VM that have this role.
void bh_scheduler_threads(pid_t pid, enum bh_thread_role role, bh_threads *threads);
// From the name of its thread: "3_dirty_cpu_sch" up to OTP 26, and then "erts_dcpus_3".
uint64_t bh_scheduler_number(const char *thread_name);

// The address of the process that it is running, or 0.
static inline bh_addr bh_scheduler_current(struct bh_memory *memory, bh_addr scheduler)
{
	return bh_peek(memory, scheduler + BH_SCHEDULER_PROCESS * BH_WORD);
}
