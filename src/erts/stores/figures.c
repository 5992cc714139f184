// The figures of erlang:memory/0. The VM adds them up from its allocators' blocks and from counters
// that cannot be found by their shape; those are worked out here from what they count.
#include "erts/code.h"
#include "erts/stores/blocks.h"

#define STAGED_ENTRY_BYTES (BH_CODE_INDEXES * 32) // for each export, and each fun from OTP 28
#define RANGE_BYTES 16
#define EMPTY_MODULE_TABLES 1956 // the VM counts only what those have grown by

static uint64_t block_bytes(const struct bh_depot *depot, const struct bh_account *account,
			    const char *allocator)
{
	int index = bh_allocator_index(depot, allocator);
	return index < 0 ? 0 : account->allocators.at[index].block_bytes;
}

struct table_sum {
	uint64_t hash_bytes, index_bytes, entry_count, most_entries;
};

static struct table_sum sum_tables(const struct bh_depot *depot, const char *name)
{
	struct table_sum sum = {0};
	bh_hash_tables tables = {0};
	bh_find_hash_tables(&depot->globals, name, &tables);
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
static uint64_t code_table_bytes(struct bh_depot *depot)
{
	const struct bh_release *release = depot->vm->release;
	struct table_sum modules = sum_tables(depot, "module_code");
	struct table_sum exports = sum_tables(depot, "export_list");
	struct table_sum funs = sum_tables(depot, "fun_staged_index");
	if (!exports.entry_count)
		exports = sum_tables(depot, "export_staged_index");
	if (!modules.entry_count || !exports.entry_count)
		return BH_UNKNOWN;
	uint64_t ranges = 0;
	for (size_t i = 0; i < BH_CODE_INDEXES; i++)
		ranges += bh_peek(depot->memory, depot->vm->roots.code_ranges +
							 (i * BH_RANGE_TABLE_WORDS + 2) * BH_WORD);
	return modules.index_bytes - EMPTY_MODULE_TABLES +
	       modules.entry_count * release->module_bytes + exports.index_bytes +
	       exports.most_entries * (release->export_bytes + STAGED_ENTRY_BYTES) +
	       sum_tables(depot, "fun_table").hash_bytes + funs.index_bytes +
	       funs.most_entries * (release->fun_bytes + STAGED_ENTRY_BYTES) + ranges * RANGE_BYTES;
}

void bh_compute_figures(struct bh_depot *depot, const struct bh_fixed_sizes *fixed,
			const struct bh_text_sizes *atoms, struct bh_account *account)
{
	struct bh_vm_figures *vm = &account->vm;
	memset(vm, 0xff, sizeof(*vm));
	uint64_t atom_table = sum_tables(depot, "atom_tab").index_bytes;
	if (atom_table) {
		vm->atom = atom_table + atoms->reserved_bytes;
		vm->atom_used = atom_table + atoms->used_bytes;
	}
	uint64_t machine_code = 0;
	BH_EACH(module, depot->stores.modules)
		machine_code += module->code_bytes;
	vm->code = machine_code ? code_table_bytes(depot) : BH_UNKNOWN;
	vm->code += vm->code == BH_UNKNOWN ? 0 : machine_code;
	if (!account->has_blocks)
		return;

	vm->binary = block_bytes(depot, account, "binary_alloc");
	if (depot->name_table_bytes)
		vm->ets = block_bytes(depot, account, "ets_alloc") + depot->name_table_bytes;
	if (machine_code) {
		// The interpreter's code is in the allocators.
		vm->total = (depot->vm->profile.flavor == BH_INTERPRETER ? 0 : machine_code) -
			    block_bytes(depot, account, "temp_alloc");
		BH_EACH(allocator, account->allocators)
			vm->total += allocator->block_bytes;
	}
	if (!fixed->are_known)
		return;
	uint64_t heaps =
		block_bytes(depot, account, "eheap_alloc") + depot->stores.process_table_bytes;
	vm->processes = heaps + fixed->allocated_bytes;
	vm->processes_used = heaps + fixed->used_bytes;
	vm->system = machine_code ? bh_less(vm->total, vm->processes) : BH_UNKNOWN;
}
