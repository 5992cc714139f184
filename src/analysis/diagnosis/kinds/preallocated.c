#include "analysis/diagnosis/rules.h"

#define UNUSED_RATIO 10
// The default follows the limit on open files, which containers commonly set to this.
#define USUAL_PORT_LIMIT ((uint64_t)1 << 20)

struct table {
	const char *what, *flag;
	uint64_t bytes, limit, usual_limit, count;
};

static void find(struct bh_verdict *verdict)
{
	const struct bh_stores *stores = verdict->reading.stores;
	const struct table tables[] = {
		{"processes", "+P", stores->process_table_bytes, verdict->node->process_limit,
		 stores->default_process_limit, verdict->reading.processes.process_count},
		{"ports", "+Q", stores->port_table_bytes, stores->port_limit, USUAL_PORT_LIMIT,
		 stores->ports.count},
	};
	for (const struct table *table = tables; table < tables + BH_COUNT(tables); table++) {
		if (!bh_known(table->limit) || table->bytes < verdict->threshold_bytes ||
		    table->limit <= table->usual_limit ||
		    table->limit < table->count * UNUSED_RATIO)
			continue;
		struct bh_case *found = bh_open_case(
			verdict, &bh_preallocated_kind, table->bytes, bh_format("the node"),
			bh_format("has room for %s %s, and has %s",
				  bh_show_count(table->limit).text, table->what,
				  bh_show_count(table->count).text));
		found->limit = (struct bh_limit){.what = table->what,
						 .most = table->limit,
						 .used = table->count,
						 .flag = table->flag};
		bh_cite(&found->finding,
			"their table is filled in when the VM starts, at %d bytes a slot, and does "
			"not grow",
			(int)(table->bytes / table->limit));
	}
}

const struct bh_finding_kind bh_preallocated_kind = {
	.name = "preallocated",
	.rules = {{.apply = find, .needs = BH_HAS_NODE}},
	.is_bounded = true,
	.line = BH_VM,
};
