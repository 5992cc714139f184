// What waits to be sent to another node: in the connection's queue, and with the senders that it
// has suspended. Each of those has encoded its whole message before it learns that it has to wait.
#include "analysis/diagnosis/rules.h"

#define MANY_SENDERS 10

static bool waits_for_a_node(struct bh_verdict *verdict, const struct bh_process_row *row)
{
	const struct bh_site *site = row->vitals.current;
	return row->doing == BH_SENDING && row->vitals.status == BH_SUSPENDED &&
	       !(site && bh_is_among(bh_atom_text(verdict->node, site->function), "port*")) &&
	       !bh_site_is(verdict->node, site, "prim_inet", NULL);
}

// A sender that has much of its own gives only its buffers.
static uint64_t weigh(const struct bh_verdict *verdict, const struct bh_process_row *row)
{
	return bh_less(row->unclaimed_bytes, row->encoding_bytes) * 4 <
			       verdict->threshold_bytes * row->count
		       ? row->unclaimed_bytes
		       : row->encoding_bytes;
}

// A crash dump has the buffers only in its total.
static uint64_t unwritten_bytes(const struct bh_verdict *verdict, const struct bh_suspects *senders)
{
	if (!bh_source_has(verdict->source, BH_HAS_CRASH) || senders->count < MANY_SENDERS)
		return 0;
	const struct bh_crash *crash = bh_source_crash(verdict->source);
	return bh_less(bh_known(crash->vm.binary), crash->binary_bytes);
}

static void cite_senders(struct bh_case *found, const struct bh_suspects *senders)
{
	struct bh_verdict *verdict = found->verdict;
	const struct bh_process_row *largest = senders->largest;
	uint64_t encoded = 0;
	BH_EACH(row, senders->rows) {
		encoded += (*row)->encoding_bytes;
		(*row)->unclaimed_bytes = bh_less((*row)->unclaimed_bytes, weigh(verdict, *row));
	}
	found->binary_bytes += encoded;
	found->finding.pid = largest->vitals.pid;
	found->finding.process_count = senders->count;
	found->finding.frame = largest->own_frame;
	bh_text line = {0};
	if (senders->are_alike)
		bh_say_like_processes(&line, verdict->node, verdict->view.style, largest,
				      senders->count);
	else
		bh_text_printf(&line, "%s processes", bh_show_count(senders->count).text);
	bh_text_printf(&line, " %s suspended in a send", bh_plural(senders->count, "is", "are"));
	if (largest->own_frame) {
		BH_SAID site = bh_site_words(verdict, largest->own_frame);
		bh_text_printf(&line, ", %sfrom %s", senders->are_alike ? "" : "the largest ",
			       site);
	}
	if (encoded)
		bh_text_printf(&line, ", with %s of encoded messages", bh_show_size(encoded).text);
	bh_cite_text(&found->finding, &line);
	bh_point_at(verdict, &found->finding, NULL);
}

static void report(struct bh_verdict *verdict, size_t index, const struct bh_suspects *senders)
{
	const struct bh_connection *connection = &verdict->reading.stores->connections.at[index];
	struct bh_owner owner = {BH_OF_CONNECTION, index};
	// One binary can be queued many times.
	uint64_t queued = bh_binaries_of(&verdict->reading.binaries, owner)->live_bytes;
	uint64_t unwritten = unwritten_bytes(verdict, senders);
	uint64_t bytes = queued + senders->bytes + unwritten;
	if (bytes < verdict->threshold_bytes)
		return;
	bh_text who = {0};
	bh_say_owner(&who, &verdict->reading, owner);
	struct bh_case *found =
		bh_open_case(verdict, &bh_ports_kind, bytes, bh_text_take(&who),
			     bh_format("has %s waiting to be sent", bh_show_size(bytes).text));
	found->what = bh_name_words(verdict, connection->node);
	found->evidence.queued_bytes = bytes;
	found->binary_bytes = queued + unwritten;
	found->finding.is_inferred = unwritten;
	verdict->claimed_binary_bytes += unwritten;
	if (queued * 2 >= bytes)
		found->subject = (struct bh_subject){BH_CONNECTION_BYTES, connection->node};
	if (senders->largest)
		cite_senders(found, senders);
	if (bh_known(connection->queue_bytes))
		bh_cite(&found->finding, "its queue has %s",
			bh_show_size(connection->queue_bytes).text);
	if (senders->largest && verdict->reading.stores->connections.count > 1)
		bh_cite(&found->finding,
			"the senders are taken to wait for this node, since it has the "
			"longest queue");
}

void bh_find_slow_connections(struct bh_verdict *verdict)
{
	const struct bh_stores *stores = verdict->reading.stores;
	struct bh_suspects senders = {0};
	size_t slowest = 0;
	BH_EACH_ROW(row, &verdict->reading.processes) {
		if (waits_for_a_node(verdict, row))
			bh_accuse(&senders, row, weigh(verdict, row));
	}
	for (size_t i = 0; i < stores->connections.count; i++) {
		if (bh_known(stores->connections.at[i].queue_bytes) >
		    bh_known(stores->connections.at[slowest].queue_bytes))
			slowest = i;
	}
	for (size_t i = 0; i < stores->connections.count; i++)
		report(verdict, i, i == slowest ? &senders : &(struct bh_suspects){0});
	free((void *)senders.rows.at);
}
