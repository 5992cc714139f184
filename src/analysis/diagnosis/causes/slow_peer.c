// The other end of a socket, a port or a connection takes data more slowly than it is sent.
#include "analysis/diagnosis/causes/common.h"

// A TLS connection has a process that writes for the others.
static bool is_sending(const struct bh_process_evidence *processes)
{
	return processes->doing == BH_SENDING ||
	       (processes->doing == BH_CALLING && processes->is_relayed &&
		processes->root_doing == BH_SENDING);
}

static enum bh_fit weigh(const struct bh_evidence *evidence)
{
	if (evidence->kind == &bh_ports_kind)
		return evidence->queued_bytes && evidence->queued_bytes * 2 >= evidence->bytes
			       ? bh_by_backlog(evidence)
			       : BH_NO_FIT;
	if (!is_sending(&evidence->processes))
		return BH_NO_FIT;
	if (evidence->kind == &bh_mailbox_kind)
		return bh_by_backlog(evidence);
	if (!bh_is_of_heaps(evidence) || evidence->processes.is_kept || !bh_stays_idle(evidence))
		return BH_NO_FIT;
	return bh_by_growth(evidence);
}

static void advise_on_node(struct bh_case *found)
{
	bh_advise(&found->finding,
		  "That node, or the network, is slow or has stopped. Look at it first; "
		  "[[erlang:disconnect_node/1|Node.disconnect/1]] lets the senders go. %s A lower "
		  "net_ticktime drops a dead peer sooner.",
		  found->finding.process_count > 1
			  ? "Each encodes a whole message before it has to wait, so limit how many "
			    "may "
			    "send at once, or send with the option nosuspend."
			  : "Send with the option nosuspend, and drop what cannot be sent.");
}

static void cite_slowest(struct bh_case *found)
{
	const struct bh_stores *stores = found->verdict->reading.stores;
	const struct bh_connection *slowest = NULL;
	for (size_t i = 0; stores && i < stores->connections.count; i++) {
		if (bh_known(stores->connections.at[i].queue_bytes) >
		    (slowest ? slowest->queue_bytes : 0))
			slowest = &stores->connections.at[i];
	}
	BH_SAID name = slowest ? bh_name_words(found->verdict, slowest->node) : NULL;
	if (name)
		bh_cite(&found->finding, "the longest queue is that to %s, with %s", name,
			bh_show_size(slowest->queue_bytes).text);
}

static void advise_on_socket(struct bh_finding *finding)
{
	bh_advise(finding,
		  "Give up on a peer that does not read: set [[{send_timeout, 15000} and "
		  "{send_timeout_close, true}|send_timeout: 15_000 and send_timeout_close: "
		  "true]] on the socket, and stop when a send fails.");
}

static void tell_of_ports(struct bh_case *found)
{
	struct bh_finding *finding = &found->finding;
	if (found->what) {
		bh_headline(found, "node %s is not taking what is sent to it", found->what);
		advise_on_node(found);
		return;
	}
	BH_SAID owner =
		finding->pid ? bh_pid_words(found->verdict, finding->pid) : bh_format("the node");
	bh_headline(
		found, "%s writes faster than the other end reads: %s waits in %s ports", owner,
		bh_show_size(found->evidence.queued_bytes).text,
		bh_plain_name(found->verdict->node, found->verdict->view.style, found->subject.id)
			.at);
	if (bh_atom_is(found->verdict->node, found->subject.id, "tcp_inet"))
		bh_advise(finding,
			  "Keep the socket's high_watermark low and send in small pieces, so that "
			  "a send waits for the peer. Then set send_timeout and "
			  "send_timeout_close, and stop when a send fails.");
	else
		bh_advise(finding,
			  "Make the writer wait for the other end, or close a port that has "
			  "stopped reading. Do not use the option force of port_command.");
}

static void tell(struct bh_case *found)
{
	if (found->evidence.kind == &bh_ports_kind) {
		tell_of_ports(found);
		return;
	}
	struct bh_node *node = found->verdict->node;
	const struct bh_process_row *root =
		bh_reading_process(&found->verdict->reading, found->evidence.processes.root);
	const struct bh_vitals *sender = root ? &root->vitals : &found->suspects.largest->vitals;
	bool is_socket = sender->status == BH_WAITING ||
			 bh_site_is(node, sender->current, "prim_inet", NULL);
	bool is_port = sender->current &&
		       bh_is_among(bh_atom_text(node, sender->current->function), "port*");
	BH_SAID frame = bh_frame_words(found);
	bh_headline(found, "%s %s stuck sending to %s%s%s%s%s", found->who,
		    bh_verb(found, "is", "are"),
		    is_socket ? "a socket whose peer does not read"
		    : is_port ? "a busy port"
			      : "a node that does not keep up",
		    frame, found->evidence.kind == &bh_mailbox_kind ? ", with " : "",
		    found->evidence.kind == &bh_mailbox_kind ? found->what : "",
		    found->evidence.kind == &bh_mailbox_kind ? " waiting" : "");
	if (is_socket || (is_port && root))
		advise_on_socket(&found->finding);
	else if (is_port)
		bh_advise(&found->finding,
			  "Find out why the other end of the port does not read. For a socket, set "
			  "send_timeout; for a program, restart it when it stalls.");
	else
		advise_on_node(found);
	if (!is_socket && !is_port)
		cite_slowest(found);
}

const struct bh_cause bh_slow_peer_cause = {
	.name = "slow_peer",
	.weigh = weigh,
	.tell = tell,
	.needs_look = true,
};
