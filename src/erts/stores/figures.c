// The figures of erlang:memory/0. The VM adds them up from its allocators' blocks and from counters
// that cannot be found by their shape; those are worked out here from what they count.
#include "erts/code_tables.h"
#include "erts/stores/blocks.h"

#define STAGED_ENTRY_BYTES (BH_CODE_INDEXES * 32) // for each export, and each fun from OTP 28
#define RANGE_BYTES 16
#define EMPTY_MODULE_TABLES 1956 // the VM counts only what those have grown by

static uint64_t block_bytes(const struct bh_store_reader *reader, const struct bh_usage *usage,
			    const char *allocator)
{
	int index = bh_allocator_index(reader, allocator);
	return index < 0 ? 0 : usage->allocators.at[index].block_bytes;
}

struct table_sum {
	uint64_t hash_bytes, index_bytes, entry_count, most_entries;
};

static struct table_sum sum_tables(const struct bh_store_reader *reader, const char *name)
{
	struct table_sum sum = {0};
	bh_hash_tables tables = {0};
	bh_find_hash_tables(&reader->globals, name, &tables);
	BH_EACH(table, tables) {
		sum.hash_bytes += table->hash_bytes;
		sum.index_bytes += table->index_bytes;
		sum.entry_count += table->entry_count;
		sum.most_entries = bh_max(sum.most_entries, table->entry_count);
	}
	free(tables.at);
	return sum;
}

// All of `code` but the machine code.
static uint64_t code_table_bytes(struct bh_store_reader *reader)
{
	const struct bh_release *release = reader->vm->release;
	struct table_sum modules = sum_tables(reader, "module_code");
	struct table_sum exports = sum_tables(reader, "export_list");
	struct table_sum funs = sum_tables(reader, "fun_staged_index");
	if (!exports.entry_count)
		exports = sum_tables(reader, "export_staged_index");
	if (!modules.entry_count || !exports.entry_count)
		return BH_UNKNOWN;
	struct bh_code_table tables[BH_CODE_INDEXES];
	if (!bh_read(reader->memory, reader->vm->roots.code_ranges, sizeof(tables), tables))
		return BH_UNKNOWN;
	uint64_t ranges = 0;
	for (size_t i = 0; i < BH_CODE_INDEXES; i++)
		ranges += tables[i].capacity;
	return modules.index_bytes - EMPTY_MODULE_TABLES +
	       modules.entry_count * release->module_bytes + exports.index_bytes +
	       exports.most_entries * (release->export_bytes + STAGED_ENTRY_BYTES) +
	       sum_tables(reader, "fun_table").hash_bytes + funs.index_bytes +
	       funs.most_entries * (release->fun_bytes + STAGED_ENTRY_BYTES) + ranges * RANGE_BYTES;
}

void bh_compute_figures(struct bh_store_reader *reader, const struct bh_fixed_sizes *fixed,
			const struct bh_text_sizes *atoms, struct bh_usage *usage)
{
	struct bh_vm_figures *vm = &usage->vm;
	memset(vm, 0xff, sizeof(*vm));
	uint64_t atom_table = sum_tables(reader, "atom_tab").index_bytes;
	if (atom_table) {
		vm->atom = atom_table + atoms->reserved_bytes;
		vm->atom_used = atom_table + atoms->used_bytes;
	}
	uint64_t machine_code = 0;
	BH_EACH(module, reader->stores.modules)
		machine_code += module->code_bytes;
	vm->code = machine_code ? code_table_bytes(reader) : BH_UNKNOWN;
	vm->code += vm->code == BH_UNKNOWN ? 0 : machine_code;
	if (!usage->has_blocks)
		return;

	vm->binary = block_bytes(reader, usage, "binary_alloc");
	if (reader->name_table_bytes)
		vm->ets = block_bytes(reader, usage, "ets_alloc") + reader->name_table_bytes;
	if (machine_code) {
		// The interpreter's code is in the allocators.
		vm->total = (reader->vm->profile.flavor == BH_INTERPRETER ? 0 : machine_code) -
			    block_bytes(reader, usage, "temp_alloc");
		BH_EACH(allocator, usage->allocators)
			vm->total += allocator->block_bytes;
	}
	if (!fixed->are_known)
		return;
	uint64_t heaps =
		block_bytes(reader, usage, "eheap_alloc") + reader->stores.process_table_bytes;
	vm->processes = heaps + fixed->allocated_bytes;
	vm->processes_used = heaps + fixed->used_bytes;
	vm->system = machine_code ? bh_less(vm->total, vm->processes) : BH_UNKNOWN;
}
