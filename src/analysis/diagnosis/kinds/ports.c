#include "analysis/diagnosis/rules.h"

#define MANY_PORTS 500 // of one owner, or whose peers have closed

// The ports of one driver.
struct tally {
	uint64_t bytes, buffer_count, packet_bytes;
	bh_term owner; // that has most of them
	uint64_t owned_count;
	const struct bh_process_row *usual; // of the owners, one of the group that has most bytes
	uint64_t usual_bytes;
};

static struct tally count_ports(struct bh_verdict *verdict, bh_term driver)
{
	struct tally tally = {0};
	struct bh_map counts = {0};
	struct bh_map group_bytes = {0};
	BH_EACH(port, verdict->reading.stores->ports) {
		if (port->driver != driver)
			continue;
		const struct bh_process_row *owner =
			bh_reading_process(&verdict->reading, port->owner);
		tally.bytes += bh_port_bytes(port);
		tally.packet_bytes += port->is_in_packet ? port->buffer_bytes : 0;
		tally.buffer_count += port->buffer_bytes != 0;
		if (port->owner && ++*bh_map_at(&counts, port->owner) > tally.owned_count) {
			tally.owner = port->owner;
			tally.owned_count++;
		}
		uint64_t *bytes = owner ? bh_map_at(&group_bytes, owner->group_key) : NULL;
		if (bytes && (*bytes += bh_port_bytes(port)) > tally.usual_bytes) {
			tally.usual = tally.usual && tally.usual->group_key == owner->group_key
					      ? tally.usual
					      : owner;
			tally.usual_bytes = *bytes;
		}
	}
	bh_map_deinit(&counts);
	bh_map_deinit(&group_bytes);
	return tally;
}

static struct bh_limit file_limit(const struct bh_verdict *verdict, uint64_t own)
{
	const struct bh_host *host = &bh_source_facts(verdict->source)->host;
	return (struct bh_limit){.what = "open files",
				 .most = bh_known(host->open_file_limit),
				 .used = bh_known(host->open_file_count),
				 .own = own,
				 .flag = "`ulimit -n`, or LimitNOFILE under systemd"};
}

// A socket counts against two limits, and this is the nearer.
static struct bh_limit find_limit(const struct bh_verdict *verdict, const struct bh_port_row *row)
{
	const struct bh_stores *stores = verdict->reading.stores;
	struct bh_limit files = file_limit(verdict, row->count);
	struct bh_limit ports = {.what = "ports",
				 .most = bh_known(stores->port_limit),
				 .used = stores->ports.count,
				 .own = row->count,
				 .flag = "+Q"};
	return files.most && files.used >= row->count &&
			       bh_less(files.most, files.used) < bh_less(ports.most, ports.used)
		       ? files
		       : ports;
}

static void cite_owners(struct bh_case *found, const struct bh_port_row *row,
			const struct tally *tally)
{
	struct bh_finding *finding = &found->finding;
	bool is_backlog = row->queue_bytes * 2 >= tally->bytes;
	bool is_hoard = tally->owned_count * 2 > row->count && row->buffer_bytes * 2 < tally->bytes;
	finding->pid = is_backlog                  ? row->owner
		       : is_hoard || !tally->usual ? tally->owner
						   : tally->usual->vitals.pid;
	const struct bh_process_row *holder =
		bh_reading_process(&found->verdict->reading, finding->pid);
	BH_SAID owner =
		finding->pid ? bh_pid_words(found->verdict, finding->pid) : bh_format("nobody");
	finding->frame = holder ? holder->own_frame : NULL;
	if (is_backlog)
		bh_cite(finding, "%s has %s, and belongs to %s", row->port,
			bh_show_size(row->longest_queue_bytes).text, owner);
	else if (is_hoard)
		bh_cite(finding, "%s of them belong to %s", bh_show_count(tally->owned_count).text,
			owner);
	else
		bh_cite(finding, "most of that belongs to processes like %s", owner);
}

static bool report_driver(struct bh_verdict *verdict, const struct bh_port_row *row)
{
	struct tally tally = count_ports(verdict, row->driver);
	struct bh_limit limit = find_limit(verdict, row);
	bool is_tcp = bh_atom_is(verdict->node, row->driver, "tcp_inet");
	uint64_t closed = bh_known(bh_source_facts(verdict->source)->host.closed_socket_count);
	closed = is_tcp ? bh_min(closed, row->count) : 0;
	if (tally.bytes < verdict->threshold_bytes && closed < MANY_PORTS &&
	    !(bh_is_near(limit.used, limit.most) && limit.own * 4 >= limit.used))
		return false;
	struct bh_case *found = bh_open_case(
		verdict, &bh_ports_kind, tally.bytes,
		bh_format("%s %s %s", bh_show_count(row->count).text,
			  bh_plain_name(verdict->node, verdict->view.style, row->driver).at,
			  bh_plural(row->count, "port", "ports")),
		row->queue_bytes * 2 >= tally.bytes
			? bh_format("%s %s waiting to be written",
				    bh_plural(row->count, "has", "have"),
				    bh_show_size(row->queue_bytes).text)
			: bh_format("%s %s", bh_plural(row->count, "takes", "take"),
				    bh_show_size(tally.bytes).text));
	struct bh_evidence *evidence = &found->evidence;
	found->is_plural = row->count > 1;
	found->subject = (struct bh_subject){BH_PORT_BYTES, row->driver};
	evidence->queued_bytes = bh_known(row->queue_bytes);
	evidence->buffer_bytes = row->buffer_bytes;
	evidence->are_in_packets = tally.packet_bytes * 2 > row->buffer_bytes;
	evidence->socket_count = tally.buffer_count;
	found->binary_bytes = evidence->queued_bytes + evidence->buffer_bytes;
	if (bh_max(tally.owned_count, closed) >= MANY_PORTS)
		evidence->hoard =
			(struct bh_hoard_evidence){.what = BH_PORT_HOARD,
						   .count = bh_max(tally.owned_count, closed),
						   .useless_count = closed};
	bh_set_limit(found, limit);
	cite_owners(found, row, &tally);
	if (found->limit.what && found->limit.used * 10 >= found->limit.most)
		bh_cite_limit(found);
	return evidence->is_near_limit;
}

// Files that were opened `raw`, and sockets of the module `socket`, are resources and no ports.
static void report_files(struct bh_verdict *verdict)
{
	struct bh_limit limit = file_limit(verdict, 0);
	if (!bh_is_near(limit.used, limit.most))
		return;
	struct bh_case *found = bh_open_case(verdict, &bh_ports_kind, 0, bh_format("the node"),
					     bh_format("has %s of the %s open files that it may",
						       bh_show_count(limit.used).text,
						       bh_show_count(limit.most).text));
	limit.own = limit.used;
	bh_set_limit(found, limit);
	BH_EACH(row, verdict->reading.summaries.resources) {
		if (!bh_is_among(bh_atom_text(verdict->node, row->module),
				 "prim_file prim_socket") ||
		    !row->holders.count || row->holders.at->count * 4 < limit.used ||
		    row->holders.at->owner.kind != BH_OF_PROCESS)
			continue;
		found->finding.bytes = row->memory_bytes;
		found->finding.pid = row->holders.at->owner.id;
		found->what = bh_format("open files");
		found->evidence.hoard = (struct bh_hoard_evidence){.what = BH_RESOURCE_HOARD,
								   .count = row->holders.at->count};
		return;
	}
}

static void find(struct bh_verdict *verdict)
{
	bool is_near_limit = false;
	BH_EACH(row, verdict->reading.summaries.ports)
		is_near_limit |= report_driver(verdict, row);
	if (!is_near_limit)
		report_files(verdict);
	bh_find_slow_connections(verdict);
}

const struct bh_finding_kind bh_ports_kind = {
	.name = "ports",
	.rules = {{.apply = find, .needs = BH_HAS_NODE}},
	.line = BH_VM,
};
