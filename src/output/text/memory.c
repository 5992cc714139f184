// The text of `memory`.
#include "output/text/reports.h"

static void print_figures(const struct bh_report *report, const struct bh_vm_figures *vm)
{
	BH_AUTO_TEXT bh_text line = {0};
	BH_EACH_COLUMN(column, &bh_vm_table)
		bh_text_printf(&line, "%s%s %s", line.count ? "; " : "", column->key,
			       bh_show_size(bh_load(vm, column->offset, BH_WORD)).text);
	bh_report_section(report, "As erlang:memory() counts, resident or not");
	bh_page_prose(&report->page, "  ", bh_text_string(&line));
}

static void print_atoms(const struct bh_report *report, const struct bh_atom_row *atoms)
{
	BH_AUTO_TEXT bh_text line = {0};
	bh_text_printf(&line, "%s of the %s that the node may have",
		       bh_show_count(atoms->count).text, bh_show_count(atoms->limit).text);
	if (atoms->pattern)
		bh_text_printf(&line, "; %s of the newest %s are like %s",
			       bh_show_count(atoms->pattern_count).text,
			       bh_show_count(atoms->sample_count).text, atoms->pattern);
	bh_report_section(report, "Atoms");
	bh_page_prose(&report->page, "  ", bh_text_string(&line));
}

static void print_stores(const struct bh_report *report, const struct bh_reading *reading)
{
	const struct bh_store_summaries *summaries = &reading->summaries;
	const char *timers = !bh_source_has(report->source, BH_HAS_STORED_TERMS)
				     ? "Timers (sized from their printed messages)"
			     : reading->stores->are_timers_estimate
				     ? "Timers (an estimate: they changed)"
				     : "Timers";
	BH_REPORT_ROWS(report, "Persistent terms", persistent_term, summaries->terms);
	BH_REPORT_ROWS(report, timers, timer, summaries->timers);
	BH_REPORT_ROWS(report, "Ports", port, summaries->ports);
	BH_REPORT_ROWS(report, "Connections to other nodes", connection,
		       reading->stores->connections);
	BH_REPORT_ROWS(report, "Resources of NIFs, atomics and counters", resource,
		       summaries->resources);
	BH_REPORT_ROWS(report, "Modules", module, summaries->modules);
	print_atoms(report, &summaries->atoms);
}

void bh_report_memory(const struct bh_report *plain, struct bh_reading *reading)
{
	struct bh_report own = *plain;
	own.spelling.reading = reading;
	const struct bh_report *report = &own;
	const struct bh_usage *usage = &reading->usage;
	bh_report_heading(report);
	BH_AUTO_TEXT bh_text total = {0};
	bh_say_total(&total, report->source, &reading->ledger);
	bh_page_line(&report->page, BH_BOLD, "%s", bh_text_string(&total));
	bh_report_ledger(report, &reading->ledger, true);
	if (bh_source_has(report->source, BH_HAS_CRASH))
		bh_report_gap(report, &reading->gap);
	print_figures(report, &usage->vm);
	BH_REPORT_CHOSEN(report, "Allocators; the last four columns count carriers", allocator,
			 usage->allocators, 0);
	BH_REPORT_ROWS(report, "Carriers, by their resident free space", carrier, usage->carriers);
	BH_REPORT_ROWS(report, "Survivors that pin mostly empty carriers", pin, usage->pins);
	BH_REPORT_ROWS(report, "Blocks that no root reaches: the VM's own, native code's, or lost",
		       blocks, usage->unreached);
	BH_REPORT_ROWS(report, "Allocation tags", blocks, usage->tagged);
	print_stores(report, reading);
}
