// Rows of the ledger and of the allocators.
#include "model/allocation_types.h"
#include "tables/tables.h"

#define ROW struct bh_ledger_row
static const struct bh_column line_columns[] = {
	BH_COLUMN(name, BH_TEXT, ""),
	BH_COLUMN(bytes, BH_SIZE, "", BH_OR_NULL),
	BH_COLUMN(growth_bytes, BH_CHANGE, "the change, with `--over`", BH_OR_NULL),
	BH_COLUMN(places, BH_TEXT, "where in the VM that memory is", BH_OR_NULL),
};
BH_ROW_KIND(line, "A line of the [ledger](ledger.md).");
#undef ROW

#define ROW struct bh_vm_figures
static const struct bh_column vm_columns[] = {
	BH_COLUMN(total, BH_SIZE, "", BH_OR_NULL),
	BH_COLUMN(processes, BH_SIZE, "", BH_OR_NULL),
	BH_COLUMN(processes_used, BH_SIZE, "", BH_OR_NULL),
	BH_COLUMN(system, BH_SIZE, "", BH_OR_NULL),
	BH_COLUMN(atom, BH_SIZE, "", BH_OR_NULL),
	BH_COLUMN(atom_used, BH_SIZE, "", BH_OR_NULL),
	BH_COLUMN(binary, BH_SIZE, "", BH_OR_NULL),
	BH_COLUMN(code, BH_SIZE, "", BH_OR_NULL),
	BH_COLUMN(ets, BH_SIZE, "", BH_OR_NULL),
};
BH_ROW_KIND(vm, "The figures of `erlang:memory/0`.");
#undef ROW

#define ROW struct bh_process_gap
static const struct bh_column process_gap_columns[] = {
	BH_COLUMN(used_bytes, BH_SIZE, "the sum of the others", BH_OR_NULL),
	BH_COLUMN(listed_bytes, BH_SIZE, "", BH_OR_NULL),
	BH_COLUMN(table_bytes, BH_SIZE, "", BH_OR_NULL),
	BH_COLUMN(timer_bytes, BH_SIZE, "", BH_OR_NULL),
	BH_COLUMN(record_bytes, BH_SIZE, "", BH_OR_NULL),
	BH_COLUMN(ownerless_bytes, BH_SIZE, "", BH_OR_NULL),
};
BH_ROW_KIND(process_gap, "What makes up a [crash dump's](../guides/dumps.md) `processes_used`.");
#undef ROW

#define ROW struct bh_allocator
static const struct bh_column allocator_columns[] = {
	BH_COLUMN(name, BH_TEXT, "", BH_SHOWN(1, "ALLOCATOR")),
	BH_COLUMN(carrier_bytes, BH_SIZE, "", BH_OR_NULL, BH_SHOWN(2, "CARRIERS")),
	BH_COLUMN(block_bytes, BH_SIZE, "", BH_OR_NULL, BH_SHOWN(3, "IN BLOCKS")),
	BH_COLUMN(resident_bytes, BH_SIZE, "", BH_OR_NULL, BH_SHOWN(4, "RESIDENT")),
	BH_COLUMN(free_bytes, BH_SIZE, "the free space that is resident", BH_OR_NULL,
		  BH_SHOWN(5, "FREE")),
	BH_COLUMN(instance_count, BH_NUMBER, "", BH_OR_NULL),
	BH_COLUMN(carrier_count, BH_NUMBER, "", BH_OR_NULL, BH_SHOWN(7, "COUNT")),
	BH_COLUMN(single_block_count, BH_NUMBER, "the number of single-block carriers", BH_OR_NULL,
		  BH_SHOWN(8, "SINGLE")),
	BH_COLUMN(abandoned_count, BH_NUMBER, "", BH_OR_NULL, BH_SHOWN(9, "ABANDONED")),
	BH_COLUMN(block_count, BH_NUMBER, "", BH_OR_NULL, BH_SHOWN(6, "BLOCKS")),
	BH_COLUMN(sparse_count, BH_NUMBER, "carriers that are under half full", BH_OR_NULL,
		  BH_SHOWN(10, "SPARSE")),
	BH_COLUMN(sparse_free_bytes, BH_SIZE, "", BH_OR_NULL),
};
BH_ROW_KIND(allocator, "An allocator.");
#undef ROW

static void say_instance(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	const struct bh_carrier_row *row = data;
	bh_text_printf(out, "%s[%d]", row->allocator, (int)row->instance);
}

#define ROW struct bh_carrier_row
static const struct bh_column carrier_columns[] = {
	BH_COLUMN(allocator, BH_TEXT, "", BH_SHOWN(5, "ALLOCATOR"), .say = say_instance),
	BH_COLUMN(instance, BH_NUMBER, ""),
	BH_COLUMN(kind, BH_TEXT, "`main`, `multi_block`, `abandoned` or `single_block`",
		  BH_SHOWN(6, "KIND")),
	BH_COLUMN(size_bytes, BH_SIZE, "", BH_SHOWN(2, "SIZE")),
	BH_COLUMN(resident_bytes, BH_SIZE, "", BH_OR_NULL),
	BH_COLUMN(block_bytes, BH_SIZE, "", BH_SHOWN(3, "IN BLOCKS")),
	BH_COLUMN(block_count, BH_NUMBER, "", BH_SHOWN(4, "BLOCKS")),
	BH_COLUMN(free_bytes, BH_SIZE, "the free space that is resident", BH_OR_NULL,
		  BH_SHOWN(1, "FREE")),
};
BH_ROW_KIND(carrier, "A carrier. Those with most free space come first.");
#undef ROW

#define ROW struct bh_pin
static const struct bh_column pin_columns[] = {
	BH_OWNER_COLUMNS(owner, BH_SHOWN(5, "OWNER")),
	BH_COLUMN(allocator, BH_TEXT, "", BH_SHOWN(4, "ALLOCATOR")),
	BH_COLUMN(block_count, BH_NUMBER, "", BH_SHOWN(2, "BLOCKS")),
	BH_COLUMN(carrier_count, BH_NUMBER, "", BH_SHOWN(3, "CARRIERS")),
	BH_COLUMN(free_bytes, BH_SIZE, "its share of the free space in those carriers", BH_OR_NULL,
		  BH_SHOWN(1, "PINNED")),
};
BH_ROW_KIND(pin, "The blocks of one owner that keep mostly empty carriers from being given back.");
#undef ROW

static void say_each(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	(void)spelling;
	const struct bh_block_group *row = data;
	bh_text_add(out, bh_show_size(row->bytes / row->count).text);
}

static void say_tag(bh_text *out, const struct bh_spelling *spelling, const void *data)
{
	const struct bh_block_group *row = data;
	if (!row->type)
		return;
	bh_text_printf(out, "%s of ", row->type);
	bh_put_name(out, spelling->node, spelling->style, row->origin);
	if (bh_explain_allocation(row->type))
		bh_text_printf(out, ": %s", bh_explain_allocation(row->type));
}

#define ROW struct bh_block_group
static const struct bh_column blocks_columns[] = {
	BH_COLUMN(allocator, BH_TEXT, "", BH_SHOWN(4, "ALLOCATOR")),
	BH_COLUMN(origin, BH_ATOM_TEXT, "the NIF or driver in their tag", BH_OR_NULL),
	BH_COLUMN(type, BH_TEXT, "the type in their tag", BH_OR_NULL, BH_SHOWN(5, "TAG"),
		  .say = say_tag),
	BH_NAMED("block_count", count, BH_NUMBER, "", BH_SHOWN(2, "BLOCKS")),
	BH_COLUMN(bytes, BH_SIZE, "", BH_SHOWN(1, "BYTES")),
	BH_ONLY_TEXT(BH_SIZE, say_each, BH_SHOWN(3, "EACH")),
	BH_COLUMN(smallest_bytes, BH_SIZE, ""),
	BH_COLUMN(largest_bytes, BH_SIZE, ""),
};
BH_ROW_KIND(blocks, "A set of similar blocks.");
#undef ROW
