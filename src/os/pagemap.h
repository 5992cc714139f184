// Where the kernel has the pages of a running target.
#pragma once

#include "os/memory.h"

#include <sys/types.h>

// 4, 16 or 64 KiB. BH_PAGE divides them all, and serves wherever the kernel is not asked.
uint64_t bh_kernel_page_bytes(void);

enum bh_page_state {
	BH_PAGE_ABSENT,
	BH_PAGE_RESIDENT,
	BH_PAGE_IN_SWAP,
};

// Of an entry of /proc/PID/pagemap. `has_swap` is whether the process has any page in swap.
enum bh_page_state bh_page_state_of(uint64_t entry, bool has_swap);

// Appends the runs of `span` that are in memory, and those in swap. False if the kernel won't say.
// `common`, if not NULL, gets those of the first that are anonymous and mapped elsewhere too.
bool bh_pagemap_read(pid_t pid, struct bh_span span, bh_spans *resident, bh_spans *swapped,
		     bh_spans *common);
