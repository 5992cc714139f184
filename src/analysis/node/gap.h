// In a crash dump, the processes seldom add up to erlang:memory(processes_used). That figure is all
// blocks of eheap_alloc, the process table, and the fixed-size records.
#pragma once

#include "analysis/process/table.h"
#include "model/crash.h"

// The last five make up the first, unless they are unknown.
struct bh_process_gap {
	uint64_t used_bytes;
	uint64_t listed_bytes, table_bytes, timer_bytes, record_bytes, ownerless_bytes;
};

// `timer_bytes` is the estimate from their printed messages.
void bh_divide_processes(struct bh_process_gap *gap, const struct bh_crash *crash,
			 const struct bh_process_table *processes, uint64_t timer_bytes);
