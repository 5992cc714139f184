// The memory map of a target, by address.
#pragma once

#include "base/error.h"
#include "os/memory.h"

#include <sys/types.h>

#define BH_LARGEST_MALLOC_HEAP (64 * BH_MIB) // of a thread

struct bh_mapping {
	struct bh_span span;
	char permissions[5]; // "rw-p"
	uint64_t offset, inode;
	char *name;
	uint64_t absent_bytes; // that are not resident, if it was measured; else 0
};
typedef BH_VEC(struct bh_mapping) bh_mappings;

struct bh_error *bh_mappings_init(bh_mappings *mappings, pid_t pid);
// The same with `absent_bytes`, for which a kernel may go through every page.
struct bh_error *bh_mappings_init_measured(bh_mappings *mappings, pid_t pid);
void bh_mappings_deinit(bh_mappings *mappings);
// The kernel splits a heap of malloc where that asks for huge pages. glibc does with
// glibc.malloc.hugetlb=1, and 2.43 always does on arm64.
void bh_mappings_join_heap(bh_mappings *mappings);
const struct bh_mapping *bh_mappings_find(const bh_mappings *mappings, bh_addr address);
// The most that can be resident of a span that begins in the mapping.
uint64_t bh_most_resident_in(const struct bh_mapping *mapping, struct bh_span span);
bool bh_mapping_is_generated(const struct bh_mapping *mapping); // it holds a JIT's code
