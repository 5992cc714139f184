// The pages of a target: which are resident, and which are worth keeping.
#pragma once

#include "erts/vm.h"
#include "os/executable.h"

struct bh_page_run {
	bh_addr address;       // where the target uses them
	struct bh_span source; // where to read them: generated code is mapped twice
};

struct bh_pages {
	bh_mappings mappings;
	// Of every mapping. Without a page map both are empty, and each mapping has only its sum.
	bh_spans resident, swapped;
	bh_spans zeros; // taken for the kernel's page of zeros. That is a guess, so they are copied
	uint64_t rss_bytes;              // as the kernel counted them while they were listed
	BH_VEC(struct bh_page_run) runs; // to copy, by address
	uint64_t total_bytes;            // of the runs
};

// Leaves `runs` empty.
struct bh_error *bh_pages_init(struct bh_pages *pages, pid_t pid);
// The runs are the pages that are in use, and writable or generated code. It prints nothing.
struct bh_error *bh_pages_init_to_copy(struct bh_pages *pages, pid_t pid, const struct bh_vm *vm,
				       const struct bh_executable *executable, bool with_swapped);
void bh_pages_deinit(struct bh_pages *pages);
