// The stores other than tables, for `memory`.
#include "analysis/node/owners.h"
#include "output/text/reports.h"

static void add_atom(const struct bh_report *report, struct bh_table *table, bh_term atom)
{
	BH_AUTO_TEXT bh_text text = {0};
	bh_put_name(&text, report->source->node, report->style, atom);
	bh_table_take(table, &text);
}

static void add_process(struct bh_table *table, struct bh_reading *reading, bh_term pid)
{
	BH_AUTO_TEXT bh_text text = {0};
	if (pid)
		bh_say_owner(&text, reading, (struct bh_owner){BH_OF_PROCESS, pid});
	bh_table_take(table, &text);
}

static void print_list(const struct bh_report *report, const char *title, struct bh_table *table,
		       size_t count)
{
	if (!count)
		return;
	bh_report_section(report, title);
	bh_table_print(table, &report->page);
	bh_report_rest(report, bh_limited(count, report->limit), count);
}

static void print_terms(const struct bh_report *report, const struct bh_store_summaries *summaries)
{
	struct bh_table table = {{">MEMORY", ">BINARIES", ">COUNT", "KEY", "LARGEST VALUE"}};
	for (size_t i = 0; i < bh_limited(summaries->terms.count, report->limit); i++) {
		const struct bh_term_row *row = &summaries->terms.at[i];
		bh_table_size(&table, row->memory_bytes);
		bh_table_size(&table, row->binary_bytes);
		bh_table_count(&table, row->count);
		bh_table_cell(&table, row->key);
		bh_table_cell(&table, row->shape);
	}
	print_list(report, "Persistent terms", &table, summaries->terms.count);
}

static void print_timers(const struct bh_report *report, struct bh_reading *reading)
{
	const struct bh_store_summaries *summaries = &reading->summaries;
	struct bh_table table = {{">MEMORY", ">COUNT", "MESSAGE", ">RECEIVERS", "MOSTLY FOR"}};
	for (size_t i = 0; i < bh_limited(summaries->timers.count, report->limit); i++) {
		const struct bh_timer_row *row = &summaries->timers.at[i];
		bh_table_size(&table, row->memory_bytes);
		bh_table_count(&table, row->count);
		bh_table_cell(&table, row->shape);
		bh_table_count(&table, row->receiver_count);
		if (row->name)
			add_atom(report, &table, row->name);
		else
			add_process(&table, reading, row->pid);
	}
	print_list(report,
		   !bh_source_has(report->source, BH_HAS_STORED_TERMS)
			   ? "Timers (sized from their printed messages)"
		   : reading->stores->are_timers_estimate ? "Timers (an estimate: they changed)"
							  : "Timers",
		   &table, summaries->timers.count);
}

static void print_ports(const struct bh_report *report, struct bh_reading *reading)
{
	const struct bh_store_summaries *summaries = &reading->summaries;
	struct bh_table table = {
		{">MEMORY", ">QUEUED", ">COUNT", "DRIVER", "LONGEST QUEUE", "ITS OWNER"}};
	for (size_t i = 0; i < bh_limited(summaries->ports.count, report->limit); i++) {
		const struct bh_port_row *row = &summaries->ports.at[i];
		bh_table_size(&table, row->memory_bytes);
		bh_table_size(&table, row->queue_bytes);
		bh_table_count(&table, row->count);
		add_atom(report, &table, row->driver);
		bh_table_cell(&table, row->port);
		add_process(&table, reading, row->owner);
	}
	print_list(report, "Ports", &table, summaries->ports.count);

	const struct bh_stores *stores = reading->stores;
	table = (struct bh_table){{">QUEUED", "NODE"}};
	for (size_t i = 0; i < bh_limited(stores->connections.count, report->limit); i++) {
		bh_table_size(&table, stores->connections.at[i].queue_bytes);
		add_atom(report, &table, stores->connections.at[i].node);
	}
	print_list(report, "Connections to other nodes", &table, stores->connections.count);
}

static void print_resources(const struct bh_report *report, struct bh_reading *reading)
{
	const struct bh_store_summaries *summaries = &reading->summaries;
	struct bh_table table = {{">MEMORY", ">COUNT", ">UNHELD", "NIF", "TYPE", "HELD BY"}};
	for (size_t i = 0; i < bh_limited(summaries->resources.count, report->limit); i++) {
		const struct bh_resource_row *row = &summaries->resources.at[i];
		BH_AUTO_TEXT bh_text text = {0};
		bh_table_size(&table, row->memory_bytes);
		bh_table_count(&table, row->count);
		bh_table_count(&table, row->unheld_count);
		if (row->module)
			add_atom(report, &table, row->module);
		else
			bh_table_cell(&table, "the VM");
		bh_table_cell(&table, row->name);
		if (row->holders.count)
			bh_say_owner(&text, reading, row->holders.at->owner);
		if (row->holder_count > 1)
			bh_text_printf(&text, " and %s more",
				       bh_show_count(row->holder_count - 1).text);
		bh_table_take(&table, &text);
	}
	print_list(report, "Resources of NIFs, atomics and counters", &table,
		   summaries->resources.count);
}

static void print_modules(const struct bh_report *report,
			  const struct bh_store_summaries *summaries)
{
	struct bh_table table = {{">CODE", ">LITERALS", "MODULE", ""}};
	for (size_t i = 0; i < bh_limited(summaries->modules.count, report->limit); i++) {
		const struct bh_module_row *row = &summaries->modules.at[i];
		bh_table_size(&table, row->code_bytes);
		bh_table_size(&table, row->literal_bytes);
		add_atom(report, &table, row->name);
		bh_table_cell(&table, row->has_old_code ? "with its old code" : "");
	}
	print_list(report, "Modules", &table, summaries->modules.count);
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

void bh_report_stores(const struct bh_report *report, struct bh_reading *reading)
{
	print_terms(report, &reading->summaries);
	print_timers(report, reading);
	print_ports(report, reading);
	print_resources(report, reading);
	print_modules(report, &reading->summaries);
	print_atoms(report, &reading->summaries.atoms);
}
