#include "analysis/node/owners.h"
#include "analysis/node/phrases.h"
#include "model/allocation_types.h"
#include "output/text/reports.h"
#include "tables/columns.h"

static void print_figures(const struct bh_report *report, const struct bh_vm_figures *vm)
{
	BH_AUTO_TEXT bh_text line = {0};
	for (const struct bh_column *column = bh_vm_columns; column->name; column++)
		bh_text_printf(&line, "%s%s %s", line.count ? "; " : "", column->name,
			       bh_show_size(bh_load(vm, column->offset, BH_WORD)).text);
	bh_report_section(report, "As erlang:memory() counts, resident or not");
	bh_page_prose(&report->page, "  ", bh_text_string(&line));
}

static void print_allocators(const struct bh_report *report, const struct bh_usage *usage)
{
	struct bh_table table = {{"ALLOCATOR", ">CARRIERS", ">IN BLOCKS", ">RESIDENT", ">FREE",
				  ">BLOCKS", ">COUNT", ">SINGLE", ">ABANDONED", ">SPARSE"}};
	BH_EACH(row, usage->allocators) {
		bh_table_cell(&table, row->name);
		bh_table_size(&table, row->carrier_bytes);
		bh_table_size(&table, row->block_bytes);
		bh_table_size(&table, row->resident_bytes);
		bh_table_size(&table, row->free_bytes);
		bh_table_count(&table, row->block_count);
		bh_table_count(&table, row->carrier_count);
		bh_table_count(&table, row->single_block_count);
		bh_table_count(&table, row->abandoned_count);
		bh_table_count(&table, row->sparse_count);
	}
	bh_report_section(report, "Allocators; the last four columns count carriers");
	bh_table_print(&table, &report->page);
}

static void print_carriers(const struct bh_report *report, const struct bh_usage *usage)
{
	struct bh_table table = {{">FREE", ">SIZE", ">IN BLOCKS", ">BLOCKS", "ALLOCATOR", "KIND"}};
	size_t shown = bh_limited(usage->carriers.count, report->limit);
	for (const struct bh_carrier_row *row = usage->carriers.at;
	     shown && row < usage->carriers.at + shown; row++) {
		BH_AUTO_FREE char *name = bh_format("%s[%d]", row->allocator, (int)row->instance);
		bh_table_size(&table, row->free_bytes);
		bh_table_size(&table, row->size_bytes);
		bh_table_size(&table, row->block_bytes);
		bh_table_count(&table, row->block_count);
		bh_table_cell(&table, name);
		bh_table_cell(&table, row->kind);
	}
	bh_report_section(report, "Carriers, by their resident free space");
	bh_table_print(&table, &report->page);
	bh_report_rest(report, shown, usage->carriers.count);
}

static void print_pins(const struct bh_report *report, struct bh_reading *reading)
{
	const struct bh_usage *usage = &reading->usage;
	struct bh_table table = {{">PINNED", ">BLOCKS", ">CARRIERS", "ALLOCATOR", "OWNER"}};
	size_t shown = bh_limited(usage->pins.count, report->limit);
	if (!shown)
		return;
	for (const struct bh_pin *pin = usage->pins.at; pin < usage->pins.at + shown; pin++) {
		BH_AUTO_TEXT bh_text text = {0};
		bh_table_size(&table, pin->free_bytes);
		bh_table_count(&table, pin->block_count);
		bh_table_count(&table, pin->carrier_count);
		bh_table_cell(&table, pin->allocator);
		bh_say_owner(&text, reading, pin->owner);
		bh_table_take(&table, &text);
	}
	bh_report_section(report, "Survivors that pin mostly empty carriers");
	bh_table_print(&table, &report->page);
	bh_report_rest(report, shown, usage->pins.count);
}

static void print_blocks(const struct bh_report *report, const char *title,
			 const bh_block_groups *groups, bool by_tag)
{
	struct bh_table table = {{">BYTES", ">BLOCKS", ">EACH", by_tag ? "TAG" : "ALLOCATOR",
				  by_tag ? "WHAT IT IS" : "TAG"}};
	size_t shown = bh_limited(groups->count, report->limit);
	if (!shown)
		return;
	for (const struct bh_block_group *group = groups->at; group < groups->at + shown; group++) {
		BH_AUTO_TEXT bh_text tag = {0};
		const char *meaning = group->type ? bh_explain_allocation(group->type) : NULL;
		bh_table_size(&table, group->bytes);
		bh_table_count(&table, group->count);
		bh_table_size(&table, group->bytes / group->count);
		if (!by_tag)
			bh_table_cell(&table, group->allocator);
		if (group->type) {
			bh_text_printf(&tag, "%s of ", group->type);
			bh_put_name(&tag, report->source->node, report->style, group->origin);
		}
		bh_table_take(&table, &tag);
		if (by_tag)
			bh_table_cell(&table, meaning);
	}
	bh_report_section(report, title);
	bh_table_print(&table, &report->page);
	bh_report_rest(report, shown, groups->count);
}

void bh_report_memory(const struct bh_report *report, struct bh_reading *reading)
{
	const struct bh_usage *usage = &reading->usage;
	bh_report_heading(report);
	BH_AUTO_TEXT bh_text total = {0};
	bh_say_total(&total, report->source, &reading->ledger);
	bh_page_line(&report->page, BH_BOLD, "%s", bh_text_string(&total));
	bh_report_ledger(report, &reading->ledger, true);
	if (bh_source_crash(report->source))
		bh_report_gap(report, &reading->gap);
	print_figures(report, &usage->vm);
	print_allocators(report, usage);
	if (bh_source_has(report->source, BH_HAS_BLOCKS))
		print_carriers(report, usage);
	print_pins(report, reading);
	print_blocks(report, "Blocks that no root reaches: the VM's own, native code's, or lost",
		     &usage->unreached, false);
	print_blocks(report, "Allocation tags", &usage->tagged, true);
	bh_report_stores(report, reading);
}
