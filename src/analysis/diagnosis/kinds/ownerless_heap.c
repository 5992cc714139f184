#include "analysis/diagnosis/rules.h"

#define SHOWN_GROUPS 2

const char *bh_ownerless_remedy(enum bh_ownerless_cause cause)
{
	switch (cause) {
	case BH_ZOMBIES:
		return "A process that is killed in a dirty NIF keeps its heap, and the scheduler, "
		       "until the call returns. Clear what the call waits for (a hung mount, a "
		       "FIFO, a lock). Make such calls from a process that holds little, and do "
		       "not count on killing to end them.";
	case BH_DELAYED_FREE:
		return "A scheduler takes blocks back between processes, so something is keeping "
		       "one busy: most likely a slow NIF that should be marked dirty. "
		       "erlang:system_monitor/2 with long_schedule names it.";
	case BH_COPY_IN_PROGRESS:
		return "This looks like a copy in progress. Sending, spawning and ets:insert lose "
		       "the sharing inside a term, so a small one can become huge. Compare "
		       "erts_debug:size/1 and flat_size/1 of what that process sends, and send a "
		       "key instead.";
	case BH_NIF_ENVIRONMENTS:
		return "Outside processes and timers, terms are kept in the environments of NIFs. "
		       "Look in the libraries above for an enif_alloc_env without its "
		       "enif_free_env or enif_clear_env. With +Muatags true, each block names the "
		       "NIF that made it.";
	default:
		return "A crash dump has no more to tell. In a running node, a snapshot or a core, "
		       "`beamheap memory` looks at each block.";
	}
}

static bool is_older(struct bh_verdict *verdict, bh_term pid, bh_term other)
{
	return strverscmp(bh_show_pid(verdict->node, pid).text,
			  bh_show_pid(verdict->node, other).text) < 0;
}

static const char *cite_zombies(struct bh_verdict *verdict, struct bh_finding *finding)
{
	const struct bh_usage *usage = &verdict->reading.usage;
	const struct bh_zombie *largest = NULL;
	uint64_t bytes = 0;
	BH_EACH(zombie, usage->zombies) {
		bytes += zombie->heap_bytes;
		if (!largest || zombie->heap_bytes > largest->heap_bytes ||
		    (zombie->heap_bytes == largest->heap_bytes &&
		     is_older(verdict, zombie->pid, largest->pid)))
			largest = zombie;
	}
	if (!largest || bytes * 2 < finding->bytes)
		return NULL;
	struct bh_node *node = verdict->node;
	bh_text line = {0};
	bh_text_printf(&line,
		       "%s ended, but dirty %s schedulers still run %s native calls; %s is in ",
		       bh_show_many(usage->zombies.count, "process has", "processes have").text,
		       largest->is_on_io_scheduler ? "I/O" : "CPU",
		       bh_plural(usage->zombies.count, "its", "their"),
		       bh_show_pid(node, largest->pid).text);
	bh_say_site(&line, node, verdict->view.style, largest->current);
	if (largest->origin) {
		bh_text_add(&line, ", from ");
		bh_say_site(&line, node, verdict->view.style, largest->origin);
	}
	bh_cite_text(finding, &line);
	finding->pid = largest->pid;
	finding->process_count = usage->zombies.count;
	finding->frame = largest->current;
	finding->is_inferred = false;
	return bh_ownerless_remedy(BH_ZOMBIES);
}

static const char *cite_cause(struct bh_verdict *verdict, struct bh_finding *finding,
			      uint64_t largest_block)
{
	const struct bh_usage *usage = &verdict->reading.usage;
	const char *remedy = cite_zombies(verdict, finding);
	if (remedy)
		return remedy;
	if (usage->delayed_heap_bytes * 2 >= finding->bytes) {
		bh_cite(finding, "%s has been freed, and waits for the scheduler that allocated it",
			bh_show_size(usage->delayed_heap_bytes).text);
		return bh_ownerless_remedy(BH_DELAYED_FREE);
	}
	if (usage->sender && largest_block * 2 >= finding->bytes) {
		bh_text line = {0};
		bh_text_add(&line, "the scheduler that allocated the largest block is running ");
		bh_say_owner(&line, &verdict->reading,
			     (struct bh_owner){BH_OF_PROCESS, usage->sender});
		bh_cite_text(finding, &line);
		finding->pid = usage->sender;
		return bh_ownerless_remedy(BH_COPY_IN_PROGRESS);
	}
	bh_cite_libraries(verdict, finding);
	return bh_ownerless_remedy(BH_NIF_ENVIRONMENTS);
}

static void find(struct bh_verdict *verdict)
{
	const struct bh_reading *reading = &verdict->reading;
	uint64_t bytes = reading->usage.delayed_heap_bytes;
	BH_EACH(group, reading->usage.unreached)
		bytes += strcmp(group->allocator, "eheap_alloc") ? 0 : group->bytes;
	if (bytes < verdict->threshold_bytes)
		return;
	// What was not read may own it.
	bool is_sure = !reading->stores->is_unread[BH_OF_TIMERS] &&
		       reading->usage.delayed_heap_bytes * 2 < bytes;
	struct bh_finding *finding = bh_findings_add(
		&verdict->findings, &bh_ownerless_heap_kind, is_sure, bytes,
		bh_format("%s of heap belongs to no process or timer", bh_show_size(bytes).text));
	finding->is_inferred = !bh_source_facts(verdict->source)->is_consistent;
	uint64_t largest_block = 0;
	BH_EACH(group, reading->usage.unreached) {
		if (strcmp(group->allocator, "eheap_alloc") != 0)
			continue;
		largest_block = bh_max(largest_block, group->largest_bytes);
		if (finding->evidence.count >= SHOWN_GROUPS || group->bytes * 10 < bytes)
			continue;
		bh_text line = {0};
		bh_say_blocks(&line, group);
		if (group->origin) {
			bh_text_printf(&line, ", tagged %s by ", group->type);
			bh_put_name(&line, verdict->node, verdict->view.style, group->origin);
		}
		bh_cite_text(finding, &line);
	}
	bh_advise(finding, "%s", cite_cause(verdict, finding, largest_block));
	bh_point_to(verdict, finding, "memory", NULL);
	bh_cite_growth(verdict, finding, bh_subject(BH_LEDGER_LINE, BH_OWNERLESS_HEAP));
}

const struct bh_finding_kind bh_ownerless_heap_kind = {
	.name = "ownerless_heap",
	.rules = {{.apply = find, .needs = BH_HAS_BLOCKS},
		  {.apply = bh_find_unlisted_heaps, .needs = BH_HAS_CRASH}},
	.remedy = "`beamheap why` looks for the cause.",
};
