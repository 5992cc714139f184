#include "analysis/diagnosis/rules.h"

#define SHOWN_GROUPS 2

static bool is_older(struct bh_verdict *verdict, bh_term pid, bh_term other)
{
	return strverscmp(bh_show_pid(verdict->node, pid).text,
			  bh_show_pid(verdict->node, other).text) < 0;
}

static bool cite_zombies(struct bh_verdict *verdict, struct bh_finding *finding)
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
		return false;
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
	return true;
}

static enum bh_lead cite_lead(struct bh_verdict *verdict, struct bh_finding *finding,
			      uint64_t largest_block)
{
	const struct bh_usage *usage = &verdict->reading.usage;
	if (cite_zombies(verdict, finding))
		return BH_ZOMBIE_LEAD;
	if (usage->delayed_heap_bytes * 2 >= finding->bytes) {
		bh_cite(finding, "%s has been freed, and waits for the scheduler that allocated it",
			bh_show_size(usage->delayed_heap_bytes).text);
		return BH_BUSY_SCHEDULER_LEAD;
	}
	if (usage->sender && largest_block * 2 >= finding->bytes) {
		bh_text line = {0};
		bh_text_add(&line, "the scheduler that allocated the largest block is running ");
		bh_say_owner(&line, &verdict->reading,
			     (struct bh_owner){BH_OF_PROCESS, usage->sender});
		bh_cite_text(finding, &line);
		finding->pid = usage->sender;
		return BH_COPY_LEAD;
	}
	bh_cite_libraries(verdict, finding);
	return BH_NO_LEAD;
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
	struct bh_case *found = bh_open_case(verdict, &bh_ownerless_heap_kind, bytes,
					     bh_format("%s of heap", bh_show_size(bytes).text),
					     bh_format("belongs to no process or timer"));
	struct bh_finding *finding = &found->finding;
	finding->grade = is_sure ? BH_PROBLEM : BH_INFO;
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
	found->evidence.lead = cite_lead(verdict, finding, largest_block);
	if (!found->evidence.lead && is_sure)
		bh_gather_blocks(found, "eheap_alloc");
}

const struct bh_finding_kind bh_ownerless_heap_kind = {
	.name = "ownerless_heap",
	.rules = {{.apply = find, .needs = BH_HAS_BLOCKS},
		  {.apply = bh_find_unlisted_heaps, .needs = BH_HAS_CRASH}},
	.line = BH_OWNERLESS_HEAP,
};
