#include "analysis/diagnosis/growth.h"

#include <xxhash.h>

#define SMALLEST_KEPT (16 * BH_KIB) // for one process; less is taken for nothing

uint64_t bh_table_family(struct bh_node *node, const struct bh_ets *table)
{
	BH_AUTO_TEXT bh_text pattern = {0};
	bh_put_pattern(&pattern, bh_atom_text(node, table->name));
	return XXH3_64bits(pattern.at, pattern.count);
}

static void add(struct bh_sizes *sizes, enum bh_measure measure, uint64_t id, uint64_t value)
{
	*bh_map_at(&sizes->values, bh_subject(measure, id)) += value;
}

static void add_process(struct bh_sizes *sizes, const struct bh_process_row *row)
{
	// A heap's capacity comes and goes with its collections, so only a crowd is measured by it.
	const uint64_t values[] = {
		[BH_DATA] = bh_has_terms(&row->vitals)
				    ? row->reached_bytes + row->own_binary_bytes +
					      bh_known(row->vitals.stack_bytes)
				    : bh_least_bytes(&row->vitals),
		[BH_BACKLOG] = row->backlog_bytes + row->backlog_binary_bytes,
		[BH_TIES] = bh_known(row->vitals.ties.bytes),
		[BH_PINNED] = row->binaries ? row->binaries->pinned_bytes : 0,
		[BH_MEMORY] = bh_least_bytes(&row->vitals),
	};
	for (enum bh_measure measure = BH_DATA; measure < BH_COUNT(values); measure++) {
		add(sizes, measure, bh_origin_key(row->origin), values[measure]);
		if (values[measure] >= SMALLEST_KEPT && !bh_is_crowd(row->vitals.pid))
			add(sizes, measure, row->vitals.pid, values[measure]);
	}
}

void bh_sizes_init(struct bh_sizes *sizes, const struct bh_reading *reading)
{
	*sizes = (struct bh_sizes){.taken_ns = reading->taken_ns,
				   .rss_bytes = reading->ledger.total_bytes,
				   .untold_malloc_bytes = bh_untold_malloc_bytes(reading),
				   .has_crowds = reading->processes.crowds.rows.count,
				   .is_complete = bh_source_is_complete(reading->source)};
	BH_EACH_ROW(row, &reading->processes)
		add_process(sizes, row);
	BH_EACH(table, reading->tables)
		add(sizes, BH_TABLES, bh_table_family(reading->node, &table->ets),
		    table->total_bytes);
	for (enum bh_line line = 0; line < BH_LINES; line++)
		add(sizes, BH_LEDGER_LINE, line, bh_known(reading->ledger.rows[line].bytes));
	add(sizes, BH_NATIVE_IN_USE, false, bh_native_bytes(reading, false));
	add(sizes, BH_NATIVE_IN_USE, true, bh_native_bytes(reading, true));
	add(sizes, BH_ATOM_COUNT, 0, reading->summaries.atoms.count);
	BH_EACH(port, reading->summaries.ports)
		add(sizes, BH_PORT_BYTES, port->driver, port->memory_bytes);
}

void bh_sizes_deinit(struct bh_sizes *sizes)
{
	bh_map_deinit(&sizes->values);
}
