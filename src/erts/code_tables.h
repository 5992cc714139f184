// The VM's three tables of where modules lie.
//
// Each change of code makes the next table from the present one. A purge only empties the module's
// entry in the present one.
//
// During a change the next table is half made: it has new memory and a new capacity, but its old
// count. If the change is abandoned, as when a load fails, it stays so until the next change.
#pragma once

#include "erts/vm.h"

#define BH_MOST_MODULES ((uint64_t)1 << 20)

// As the VM has it. An entry is the start and the end of a module.
struct bh_code_table {
	bh_addr entries;
	uint64_t count, capacity;
	bh_addr cursor;
};

bool bh_code_table_looks_whole(const struct bh_code_table *table);

// Each appends one of the tables. A module that was purged has a size of 0.
void bh_code_ranges(struct bh_vm *vm, size_t index, bh_spans *ranges);
void bh_present_code_ranges(struct bh_vm *vm, bh_spans *ranges);
