// The =proc sections.
#include "base/parallel.h"
#include "source/crash_dump/steps.h"

#define BATCH 2048
#define MANY_TIES 100
#define LARGEST_TIE 128 // bytes

struct summary {
	uint64_t young, old, young_unused, old_unused, fragments;
	uint64_t young_binaries, old_binaries;
	const struct bh_site *call;
};

struct reading {
	struct bh_dump *dump;
	struct bh_symbol_cache *caches;
};

// "[<0.1.0>, #Port<0.2>, {to,<0.3.0>,#Ref<...>}, {from,{name,node},#Ref<...>}]"
static void read_ties(struct bh_ties *ties, struct bh_text_cursor list)
{
	bh_term candidate = BH_NONE;
	uint64_t lead = 0; // a majority vote
	while (bh_left(list) > 1) {
		enum bh_tie kind = bh_eat(&list, "{to,")     ? BH_MONITORING
				   : bh_eat(&list, "{from,") ? BH_MONITORED
							     : BH_LINK;
		bh_term peer = bh_take_local_pid(&list);
		ties->counts[kind]++;
		if (kind == BH_MONITORING)
			ties->monitored_peer = ties->counts[kind] == 1 ? peer : BH_NONE;
		candidate = lead ? candidate : peer;
		lead = peer == candidate ? lead + 1 : lead - 1;
		bh_take_until(&list, ' ');
	}
	uint64_t count =
		ties->counts[BH_LINK] + ties->counts[BH_MONITORING] + ties->counts[BH_MONITORED];
	ties->usual_peer = lead * 2 > count ? candidate : BH_NONE;
}

static enum bh_status status_of(struct bh_text_cursor state)
{
	return bh_eat(&state, "Waiting")     ? BH_WAITING
	       : bh_eat(&state, "Running")   ? BH_RUNNING
	       : bh_eat(&state, "Suspended") ? BH_SUSPENDED
	       : bh_eat(&state, "Garbing")   ? BH_COLLECTING
	       : bh_eat(&state, "Exiting")   ? BH_EXITING
					     : BH_RUNNABLE;
}

static uint64_t *quantity_of(struct bh_text_cursor *line, struct bh_vitals *vitals,
			     struct summary *summary)
{
	return bh_eat(line, "Memory: ")                 ? &vitals->memory_bytes
	       : bh_eat(line, "Message queue length: ") ? &vitals->message_count
	       : bh_eat(line, "Reductions: ")           ? &vitals->reductions
	       : bh_eat(line, "Stack+heap: ")           ? &summary->young
	       : bh_eat(line, "OldHeap: ")              ? &summary->old
	       : bh_eat(line, "Heap unused: ")          ? &summary->young_unused
	       : bh_eat(line, "OldHeap unused: ")       ? &summary->old_unused
	       : bh_eat(line, "Heap fragment data: ")   ? &summary->fragments
	       : bh_eat(line, "BinVHeap: ")             ? &summary->young_binaries
	       : bh_eat(line, "OldBinVHeap: ")          ? &summary->old_binaries
							: NULL;
}

static void read_line(struct bh_symbols *symbols, struct bh_symbol_cache *cache,
		      struct bh_dumped_process *process, struct summary *summary,
		      struct bh_text_cursor line)
{
	struct bh_vitals *vitals = &process->vitals;
	uint64_t *quantity = quantity_of(&line, vitals, summary);
	if (quantity)
		*quantity = bh_take_quantity(&line);
	else if (bh_eat(&line, "State: "))
		vitals->status = status_of(line);
	else if (bh_eat(&line, "Name: "))
		vitals->name = bh_take_printed_atom(symbols, cache, &line);
	else if (bh_eat(&line, "Spawned as: "))
		vitals->initial_call = bh_intern_site(symbols, cache, line);
	else if (bh_eat(&line, "Spawned by: "))
		vitals->parent = bh_take_local_pid(&line);
	else if (bh_eat(&line, "Current call: ") || bh_eat(&line, "Last scheduled in for: "))
		summary->call = bh_intern_site(symbols, cache, line);
	else if (bh_eat(&line, "Program counter: "))
		vitals->current = bh_intern_location(symbols, cache, line);
	else if (bh_eat(&line, "CP: "))
		process->caller = bh_intern_location(symbols, cache, line);
	else if (bh_eat(&line, "Link list: ["))
		read_ties(&vitals->ties, line);
	else if (bh_eat(&line, "arity = "))
		vitals->has_hidden_roots = bh_take_digits(&line);
}

static enum bh_gap gap_of(const struct bh_dump *dump, const struct bh_dumped_process *process)
{
	uint64_t heap = process->parts[BH_DUMPED_HEAP].start;
	if (heap)
		return dump->is_cut_off && heap == dump->cut_at ? BH_GAP_PARTIAL : BH_WHOLE;
	if (process->vitals.status == BH_COLLECTING || process->vitals.status == BH_EXITING)
		return BH_GAP_LEFT_OUT;
	bool are_heaps_over = dump->literals.start || dump->binaries.count;
	if (dump->has_hole || (dump->is_cut_off && !are_heaps_over))
		return BH_GAP_CUT_OFF;
	// Old releases write nothing for an empty stack.
	return dump->is_base64 ? BH_GAP_LEFT_OUT : BH_WHOLE;
}

static void read_summary(struct bh_dump *dump, struct bh_symbol_cache *cache,
			 struct bh_dumped_process *process)
{
	struct bh_vitals *vitals = &process->vitals;
	struct summary summary = {.young = BH_UNKNOWN, .young_binaries = BH_UNKNOWN};
	vitals->handle = (uint64_t)(process - dump->processes.at);
	vitals->memory_bytes = vitals->message_count = BH_UNKNOWN;
	vitals->stack_bytes = vitals->binary_bytes = BH_UNKNOWN;
	for (struct bh_text_cursor body = bh_dump_text(dump, process->parts[BH_DUMPED_SUMMARY]);
	     body.at < body.end;)
		read_line(&dump->symbols, cache, process, &summary, bh_take_line(&body));

	uint64_t word = bh_word_bytes(&dump->node);
	uint64_t words =
		bh_known(summary.young) + bh_known(summary.old) + bh_known(summary.fragments);
	process->used_words =
		bh_less(words, bh_known(summary.young_unused) + bh_known(summary.old_unused));
	vitals->heap_bytes = summary.young == BH_UNKNOWN ? BH_UNKNOWN : words * word;
	vitals->tally = &process->tally;
	process->tally = (struct bh_tally){
		.unused_bytes = (words - process->used_words) * word,
		.binary_bytes =
			summary.young_binaries == BH_UNKNOWN
				? BH_UNKNOWN
				: (summary.young_binaries + bh_known(summary.old_binaries)) * word};
	vitals->current = vitals->current ? vitals->current : summary.call;
	if (bh_site_is(&dump->node, summary.call, "erlang", "hibernate") &&
	    vitals->status == BH_WAITING) {
		vitals->status = BH_HIBERNATING;
		vitals->current = summary.call->arity ? summary.call : vitals->current;
	}
	vitals->gap = gap_of(dump, process);
}

static struct bh_error *read_batch(void *context, size_t index, unsigned worker)
{
	struct reading *reading = context;
	struct bh_dump *dump = reading->dump;
	struct bh_dumped_process *first = &dump->processes.at[index * BATCH];
	size_t count = bh_min(BATCH, dump->processes.count - index * BATCH);
	for (size_t i = 0; i < count; i++)
		read_summary(dump, &reading->caches[worker], &first[i]);
	bh_dump_release(dump, (struct bh_section){first->parts[BH_DUMPED_SUMMARY].start,
						  first[count - 1].parts[BH_DUMPED_SUMMARY].end});
	return NULL;
}

// What `Memory` has beyond the heaps and the header is messages, links and monitors.
static void divide_rest(struct bh_vitals *vitals, uint64_t header_bytes)
{
	struct bh_ties *ties = &vitals->ties;
	uint64_t rest = bh_less(bh_known(vitals->memory_bytes),
				bh_known(vitals->heap_bytes) + header_bytes);
	uint64_t count =
		ties->counts[BH_LINK] + ties->counts[BH_MONITORING] + ties->counts[BH_MONITORED];
	if (bh_known(vitals->message_count) > count) {
		vitals->queue_bytes = rest;
	} else if (count >= MANY_TIES && !vitals->message_count) {
		for (enum bh_tie kind = 0; kind < BH_TIE_KINDS; kind++)
			ties->bytes += ties->shares[kind] = rest / count * ties->counts[kind];
		ties->monitoring_bytes = ties->shares[BH_MONITORING];
	} else if (bh_known(vitals->message_count)) {
		vitals->queue_bytes = bh_less(rest, count * LARGEST_TIE);
	}
}

void bh_dump_read_summaries(struct bh_dump *dump)
{
	BH_AUTO_FREE struct bh_symbol_cache *caches = bh_alloc(dump->jobs, sizeof(*caches));
	bh_error_destroy(bh_parallel(dump->jobs, (dump->processes.count + BATCH - 1) / BATCH,
				     read_batch, &(struct reading){dump, caches}));
	uint64_t header_bytes = 2 * BH_KIB;
	BH_EACH(process, dump->processes)
		header_bytes = bh_min(header_bytes,
				      process->vitals.memory_bytes - process->vitals.heap_bytes);
	BH_EACH(process, dump->processes)
		divide_rest(&process->vitals, header_bytes);
}
