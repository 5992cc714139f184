#include "analysis/diagnosis/rules.h"

#define UNUSED_RATIO 10
// The default follows the limit on open files, which containers commonly set to this.
#define USUAL_PORT_LIMIT ((uint64_t)1 << 20)
#define LEAST_PROBLEM (64 * BH_MIB)

struct table {
	const char *what, *remedy;
	uint64_t bytes, limit, usual_limit, count;
};

static void find(struct bh_verdict *verdict)
{
	const struct bh_stores *stores = verdict->reading.stores;
	const struct table tables[] = {
		{"processes", "Lower +P to a few times the most processes that the node has had.",
		 stores->process_table_bytes, verdict->node->process_limit,
		 stores->default_process_limit, verdict->reading.processes.process_count},
		{"ports",
		 "Set +Q 65536, or what the node needs. Without it the table follows `ulimit -n`, "
		 "which some container runtimes set to a billion.",
		 stores->port_table_bytes, stores->port_limit, USUAL_PORT_LIMIT,
		 stores->ports.count},
	};
	for (const struct table *table = tables; table < tables + BH_COUNT(tables); table++) {
		if (!bh_known(table->limit) || table->bytes < verdict->threshold_bytes ||
		    table->limit <= table->usual_limit ||
		    table->limit < table->count * UNUSED_RATIO)
			continue;
		struct bh_finding *finding = bh_findings_add(
			&verdict->findings, &bh_preallocated_kind,
			table->bytes >= LEAST_PROBLEM && bh_is_much(verdict, table->bytes),
			table->bytes,
			bh_format("the node has room for %s %s, and has %s",
				  bh_show_count(table->limit).text, table->what,
				  bh_show_count(table->count).text));
		bh_cite(finding,
			"their table is filled in when the VM starts, at %d bytes a slot, and does "
			"not grow",
			(int)(table->bytes / table->limit));
		bh_advise(finding, "%s", table->remedy);
		bh_point_to(verdict, finding, "memory", NULL);
	}
}

const struct bh_finding_kind bh_preallocated_kind = {
	.name = "preallocated",
	.rules = {{.apply = find, .needs = BH_HAS_NODE}},
};
