#include "analysis/diagnosis/rules.h"

static const char backlog_remedy[] =
	"The other end reads more slowly than this node writes. Make the writer wait, or give up "
	"on a slow peer: for a socket set high_watermark and send_timeout, and do not use the "
	"option force of port_command.";

static void report_driver(struct bh_verdict *verdict, const struct bh_port_row *row, uint64_t bytes,
			  bool is_near_limit)
{
	struct bh_reading *reading = &verdict->reading;
	struct bh_node *node = verdict->node;
	bool is_backlog = row->queue_bytes * 2 >= bytes;
	bh_text line = {0};
	bh_text_printf(&line, "%s %s %s %s %s waiting to be written",
		       bh_show_count(row->count).text,
		       bh_plain_name(node, verdict->view.style, row->driver).at,
		       bh_plural(row->count, "port", "ports"), bh_plural(row->count, "has", "have"),
		       bh_show_size(row->queue_bytes).text);
	struct bh_finding *finding =
		bh_findings_add(&verdict->findings, &bh_ports_kind, is_backlog || is_near_limit,
				bytes, bh_text_take(&line));
	finding->pid = row->owner;
	if (is_backlog)
		bh_text_printf(&line, "%s has %s, and ", row->port,
			       bh_show_size(row->longest_queue_bytes).text);
	else
		bh_text_printf(&line, "the last of them, %s, ", row->port);
	bh_text_add(&line, row->owner ? "belongs to " : "has no owner");
	if (row->owner)
		bh_say_owner(&line, reading, (struct bh_owner){BH_OF_PROCESS, row->owner});
	bh_cite_text(finding, &line);
	bh_cite(finding, "the node has %s of the %s ports that it may",
		bh_show_count(reading->stores->ports.count).text,
		bh_show_count(reading->stores->port_limit).text);
	bh_advise(finding, "%s", is_backlog ? backlog_remedy : bh_ports_kind.remedy);
	bh_point_to(verdict, finding, "memory", NULL);
	bh_cite_growth(verdict, finding, bh_subject(BH_PORT_BYTES, row->driver));
}

static void report_connection(struct bh_verdict *verdict, size_t index, uint64_t bytes)
{
	const struct bh_connection *connection = &verdict->reading.stores->connections.at[index];
	bh_text summary = {0};
	bh_say_owner(&summary, &verdict->reading, (struct bh_owner){BH_OF_CONNECTION, index});
	bh_text_printf(&summary, " has %s waiting to be sent",
		       bh_show_size(connection->queue_bytes).text);
	struct bh_finding *finding = bh_findings_add(&verdict->findings, &bh_ports_kind, true,
						     bytes, bh_text_take(&summary));
	uint64_t suspended = 0;
	BH_EACH_ROW(row, &verdict->reading.processes)
		suspended += row->vitals.status == BH_SUSPENDED ? row->count : 0;
	bh_cite(finding, "%s suspended, as a sender is when the queue is over its limit",
		bh_show_many(suspended, "process is", "processes are").text);
	bh_advise(
		finding,
		"That node, or the network, takes messages more slowly than they are sent. Look at "
		"it first. Each sender adds one message beyond the limit (+zdbbl) before it waits, "
		"so lower that, send smaller messages, or move bulk data to a socket of its own.");
	bh_point_to(verdict, finding, "memory", NULL);
}

static void find(struct bh_verdict *verdict)
{
	const struct bh_reading *reading = &verdict->reading;
	const struct bh_stores *stores = reading->stores;
	BH_EACH(row, reading->summaries.ports) {
		bool is_near_limit = bh_is_near(stores->ports.count, stores->port_limit) &&
				     row->count * 4 >= stores->ports.count;
		// A crash dump gives only the queues.
		uint64_t bytes = row->memory_bytes == BH_UNKNOWN ? bh_known(row->queue_bytes)
								 : row->memory_bytes;
		if (is_near_limit || bytes >= verdict->threshold_bytes)
			report_driver(verdict, row, bytes, is_near_limit);
	}
	for (size_t i = 0; i < stores->connections.count; i++) {
		// One binary can be queued many times.
		uint64_t bytes =
			bh_binaries_of(&reading->binaries, (struct bh_owner){BH_OF_CONNECTION, i})
				->live_bytes;
		if (bytes >= verdict->threshold_bytes)
			report_connection(verdict, i, bytes);
	}
}

const struct bh_finding_kind bh_ports_kind = {
	.name = "ports",
	.rules = {{.apply = find, .needs = BH_HAS_NODE}},
	.remedy = "A port lasts until it is closed or its owner ends. Close sockets and files on "
		  "every path out, errors too. At the limit (+Q), opening fails.",
};
