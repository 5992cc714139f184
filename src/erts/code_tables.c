#include "erts/code_tables.h"

#define ENTRY_BYTES (2 * BH_WORD)
#define NEIGHBOURS 8 // words on each side of the tables, among which the linker puts the pointer

// The cursor is the last thing that the VM sets in a new table.
bool bh_code_table_looks_whole(const struct bh_code_table *table)
{
	return table->count && table->count <= BH_MOST_MODULES &&
	       table->cursor - table->entries <= table->count * ENTRY_BYTES;
}

static void append(struct bh_vm *vm, const struct bh_code_table *table, bh_spans *ranges)
{
	if (!bh_code_table_looks_whole(table))
		return;
	BH_AUTO_FREE uint64_t *bounds = bh_alloc(table->count, ENTRY_BYTES);
	if (!bh_read(vm->node.memory, table->entries, table->count * ENTRY_BYTES, bounds))
		return;
	for (const uint64_t *pair = bounds; pair < bounds + 2 * table->count; pair += 2)
		BH_PUSH(*ranges, (struct bh_span){pair[0], bh_less(pair[1], pair[0])});
}

void bh_code_ranges(struct bh_vm *vm, size_t index, bh_spans *ranges)
{
	struct bh_code_table table;
	if (bh_read(vm->node.memory, vm->roots.code_ranges + index * sizeof(table), sizeof(table),
		    &table))
		append(vm, &table, ranges);
}

// The pointer with which the VM fills a table stays where it stopped. At the end of a table, that
// one is the present one. Anywhere else in it, that one is half made. Without the pointer, the
// longest table is the best guess.
static size_t find_present(struct bh_vm *vm, const struct bh_code_table *tables)
{
	bh_addr start = vm->roots.code_ranges;
	bh_addr end = start + BH_CODE_INDEXES * sizeof(*tables);
	for (uint64_t n = 0; n < (uint64_t)2 * NEIGHBOURS; n++) {
		bh_addr word = bh_peek(vm->node.memory, n % 2 ? end + n / 2 * BH_WORD
							      : start - (n / 2 + 1) * BH_WORD);
		for (size_t i = 0; word && i < BH_CODE_INDEXES; i++) {
			uint64_t filled = word - tables[i].entries;
			if (filled > tables[i].capacity * ENTRY_BYTES)
				continue;
			bool is_done = filled == tables[i].count * ENTRY_BYTES &&
				       bh_code_table_looks_whole(&tables[i]);
			return is_done ? i : (i + BH_CODE_INDEXES - 1) % BH_CODE_INDEXES;
		}
	}
	size_t longest = 0;
	for (size_t i = 1; i < BH_CODE_INDEXES; i++)
		longest = tables[i].count > tables[longest].count ? i : longest;
	return longest;
}

void bh_present_code_ranges(struct bh_vm *vm, bh_spans *ranges)
{
	struct bh_code_table tables[BH_CODE_INDEXES];
	if (bh_read(vm->node.memory, vm->roots.code_ranges, sizeof(tables), tables))
		append(vm, &tables[find_present(vm, tables)], ranges);
}
