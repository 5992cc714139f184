// Ownerless heap in a crash dump, which has the totals of each allocator instance but no blocks.
// The cause follows from what the schedulers were doing.
#include "analysis/diagnosis/rules.h"

#define SINGLE_BLOCK_BYTES (512 * BH_KIB) // by default, a block this large has its own carrier
#define LARGE_SHARE 4                     // of the listed processes

static void say_running(bh_text *line, struct bh_verdict *verdict, struct bh_finding *finding,
			const struct bh_scheduler_state *scheduler)
{
	bh_say_owner(line, &verdict->reading, (struct bh_owner){BH_OF_PROCESS, scheduler->pid});
	if (scheduler->current) {
		bh_text_add(line, " in ");
		bh_say_site(line, verdict->node, verdict->view.style, scheduler->current);
	}
	finding->pid = scheduler->pid;
	finding->frame = scheduler->current;
}

static bool cite_zombies(struct bh_verdict *verdict, struct bh_finding *finding)
{
	const struct bh_scheduler_state *oldest = NULL;
	uint64_t count = 0;
	BH_EACH(scheduler, bh_source_crash(verdict->source)->schedulers) {
		if (!scheduler->is_zombie || !scheduler->pid)
			continue;
		count++;
		oldest = !oldest || scheduler->pid < oldest->pid ? scheduler : oldest;
	}
	if (!oldest)
		return false;
	bh_text line = {0};
	bh_text_printf(&line,
		       "%s ended, but dirty %s schedulers still run %s native calls, such as ",
		       bh_show_many(count, "process has", "processes have").text,
		       oldest->is_for_io ? "I/O" : "CPU", bh_plural(count, "its", "their"));
	say_running(&line, verdict, finding, oldest);
	if (oldest->callers.count) {
		bh_text_add(&line, ", from ");
		bh_say_site(&line, verdict->node, verdict->view.style, BH_LAST(oldest->callers));
	}
	bh_cite_text(finding, &line);
	finding->process_count = count;
	return true;
}

// The busy scheduler whose own instance has at least half of the bytes, in blocks of one kind.
static const struct bh_scheduler_state *find_busy(const struct bh_crash *crash, uint64_t bytes,
						  bool is_single)
{
	const struct bh_heap_instance *best = NULL;
	uint64_t most = 0;
	BH_EACH(instance, crash->heap_instances) {
		uint64_t held = is_single ? instance->single_bytes
					  : instance->block_bytes - instance->single_bytes;
		best = held > most ? instance : best;
		most = bh_max(most, held);
	}
	BH_EACH(scheduler, crash->schedulers) {
		if (best && most * 2 >= bytes && !scheduler->is_dirty && scheduler->pid &&
		    scheduler->number == best->number)
			return scheduler;
	}
	return NULL;
}

static enum bh_lead cite_lead(struct bh_case *found, bool is_single)
{
	struct bh_verdict *verdict = found->verdict;
	struct bh_finding *finding = &found->finding;
	if (cite_zombies(verdict, finding))
		return BH_ZOMBIE_LEAD;
	const struct bh_scheduler_state *busy =
		find_busy(bh_source_crash(verdict->source), finding->bytes, is_single);
	if (busy && (is_single || busy->has_blocks_to_free) &&
	    finding->bytes * LARGE_SHARE >= verdict->reading.gap.listed_bytes) {
		bh_text line = {0};
		bh_text_printf(&line, "scheduler %d, which allocated %s, was running ",
			       (int)busy->number,
			       is_single ? "it" : "them and had blocks waiting to be taken back");
		say_running(&line, verdict, finding, busy);
		bh_cite_text(finding, &line);
		if (!is_single)
			bh_cite_libraries(verdict, finding);
		return is_single ? BH_COPY_LEAD : BH_BUSY_SCHEDULER_LEAD;
	}
	if (!bh_source_crash(verdict->source)->libraries.count ||
	    finding->bytes * LARGE_SHARE < verdict->reading.gap.listed_bytes) {
		bh_cite(finding,
			"nothing else in the dump accounts for it; it may be unused room in the "
			"heap fragments of listed processes, which a dump does not count");
		finding->grade = bh_is_much(&found->evidence) ? BH_PROBLEM : BH_INFO;
		bh_suggest(finding, "A crash dump has no more to tell. In a running node, a "
				    "snapshot or a core, `beamheap memory` looks at each block.");
		found->is_settled = true;
		return BH_NO_LEAD;
	}
	bh_cite(finding,
		"no scheduler's state accounts for it, which leaves the environments of NIFs");
	bh_cite_libraries(verdict, finding);
	found->evidence.blocks = (struct bh_block_evidence){
		.like_count = BH_UNKNOWN, .like_bytes = finding->bytes, .has_library = true};
	return BH_NO_LEAD;
}

// Returns whether most of it is in single-block carriers.
static bool cite_place(struct bh_verdict *verdict, struct bh_finding *finding)
{
	const struct bh_heap_instance *largest = NULL;
	uint64_t single = 0;
	BH_EACH(instance, bh_source_crash(verdict->source)->heap_instances) {
		single += instance->single_bytes;
		largest = !largest || instance->block_bytes > largest->block_bytes ? instance
										   : largest;
	}
	BH_EACH(row, verdict->reading.processes.rows)
		single = bh_less(single, bh_known(row->vitals.heap_bytes) >= SINGLE_BLOCK_BYTES
						 ? row->vitals.heap_bytes
						 : 0);
	bool is_single = single * 2 >= finding->bytes;
	if (largest)
		bh_cite(finding,
			"it is mostly in %s-block carriers; eheap_alloc[%d] has most, %s in %s, of "
			"which %s is in %s with a carrier each",
			is_single ? "single" : "multi", (int)largest->number,
			bh_show_size(largest->block_bytes).text,
			bh_show_many(largest->block_count, "block", "blocks").text,
			bh_show_size(largest->single_bytes).text,
			bh_show_count(largest->single_count).text);
	return is_single;
}

void bh_find_unlisted_heaps(struct bh_verdict *verdict)
{
	const struct bh_process_gap *gap = &verdict->reading.gap;
	uint64_t bytes = bh_known(gap->ownerless_bytes);
	if (bytes < verdict->threshold_bytes)
		return;
	// A collection has made its new heap before the process's figures show it.
	const struct bh_process_row *collector = NULL;
	BH_EACH(row, verdict->reading.processes.rows)
		collector = !collector && row->vitals.status == BH_COLLECTING ? row : collector;
	bool is_collection = collector && bytes <= 2 * bh_least_bytes(&collector->vitals);
	struct bh_case *found = bh_open_case(verdict, &bh_ownerless_heap_kind, bytes,
					     bh_format("%s of heap", bh_show_size(bytes).text),
					     bh_format("belongs to no listed process or timer"));
	struct bh_finding *finding = &found->finding;
	finding->grade = is_collection ? BH_INFO : BH_PROBLEM;
	finding->is_inferred = true;
	bool is_single = cite_place(verdict, finding);
	if (!is_collection) {
		found->evidence.lead = cite_lead(found, is_single);
		return;
	}
	BH_SAID who = bh_pid_words(verdict, collector->vitals.pid);
	finding->pid = collector->vitals.pid;
	bh_cite(finding, "%s was collecting, and this is the size of a new heap for it", who);
	bh_suggest(finding, "It lasts only as long as the collection.");
	found->is_usual = found->is_settled = true;
}
