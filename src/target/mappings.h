// The memory map of a target, by address.
#pragma once

#include "base/error.h"
#include "target/memory.h"

#include <sys/types.h>

struct bh_mapping {
	struct bh_span span;
	char permissions[5]; // "rw-p"
	uint64_t offset, inode;
	char *name;
};
typedef BH_VEC(struct bh_mapping) bh_mappings;

struct bh_error *bh_mappings_init(bh_mappings *mappings, pid_t pid);
void bh_mappings_deinit(bh_mappings *mappings);
// The kernel splits [heap] where malloc asks for huge pages, as glibc 2.43 does on arm64.
void bh_mappings_join_heap(bh_mappings *mappings);
const struct bh_mapping *bh_mappings_find(const bh_mappings *mappings, bh_addr address);
bool bh_mapping_is_generated(const struct bh_mapping *mapping); // it holds a JIT's code
