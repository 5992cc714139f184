// The descriptors of the rows that analyses give. Pastes, recordings, `top` and SQL keep theirs.
#pragma once

#include "tables/column.h"

// clang-format off
#define BH_EACH_ROW_KIND(DO) \
	DO(source) DO(node) DO(finding) DO(crash) \
	DO(process) DO(group) DO(frame) DO(holder) DO(shape) DO(mailbox) DO(message) DO(term) DO(edge) \
	DO(binary) DO(binary_holder) DO(binary_owner) DO(binary_total) \
	DO(ets) DO(row_shape) DO(large_row) DO(repeat) \
	DO(persistent_term) DO(timer) DO(port) DO(connection) DO(resource) DO(resource_holder) \
	DO(module) DO(atoms) \
	DO(line) DO(vm) DO(process_gap) DO(allocator) DO(carrier) DO(pin) DO(blocks) \
	DO(total_change) DO(line_change) DO(group_change) DO(process_change) DO(table_change) \
	DO(store_change) DO(path_change) DO(shape_change) DO(allocation_change) \
	DO(match) DO(value) DO(application) DO(subtree) DO(branch)
// clang-format on

#define BH_DECLARE_ROW_KIND(name) extern const struct bh_row_kind bh_##name##_table;
BH_EACH_ROW_KIND(BH_DECLARE_ROW_KIND)

bh_say bh_say_table_owner, bh_say_table_kind; // of a struct bh_table_row
