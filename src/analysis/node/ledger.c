#include "analysis/node/ledger.h"

// A heap's block has a header and some padding, and a fragment has unused room. Where that is more
// than this share of all, the blocks are not those that were copied.
#define MOST_PADDING 8

uint64_t bh_divide_heaps(struct bh_stores *stores, const struct bh_process *process,
			 const struct bh_process_row *row, uint64_t lines[BH_LINES])
{
	// What is in use has just been read, and so is resident.
	uint64_t used = bh_used_bytes(process);
	uint64_t live = bh_min(row->reached_bytes, used);
	uint64_t messages =
		bh_min(bh_less(row->backlog_bytes, row->vitals.queue_bytes), used - live);
	lines[BH_HEAP_LIVE] += live;
	lines[BH_MAILBOXES] += messages;
	lines[row->live_bytes == BH_UNKNOWN || row->mailbox_bytes == BH_UNKNOWN
		      ? BH_TORN
		      : BH_HEAP_GARBAGE] += used - live - messages;
	lines[BH_STACKS] += row->vitals.stack_bytes;
	uint64_t resident = 0;
	for (size_t i = 0; i < BH_COUNT(process->spare); i++)
		resident += stores->operations->resident_bytes(stores, process->spare[i]);
	lines[BH_HEAP_UNUSED] += resident;
	return resident;
}

static uint64_t take(uint64_t *from, uint64_t wanted)
{
	uint64_t taken = bh_min(*from, wanted);
	*from -= taken;
	return wanted - taken;
}

// The heaps were measured one by one, and their blocks later. A heap that a collection has moved
// since is in a block that nothing claimed, and its figures stand for that one. If the blocks have
// still less room than was measured, the rest was freed, or was not resident when the pages were
// listed.
static void add_heaps(uint64_t lines[BH_LINES], const struct bh_usage *usage,
		      const uint64_t measured[BH_LINES])
{
	static const enum bh_line freed_first[] = {BH_HEAP_UNUSED, BH_HEAP_GARBAGE, BH_TORN,
						   BH_HEAP_LIVE,   BH_MAILBOXES,    BH_STACKS};
	uint64_t heaps[BH_LINES];
	uint64_t total = 0;
	for (enum bh_line line = 0; line < BH_LINES; line++)
		total += heaps[line] = measured[line];
	uint64_t blocks = usage->has_blocks ? bh_usage_line(usage, BH_WHOLE_HEAPS) : total;
	uint64_t excess = bh_less(total, blocks);
	uint64_t moved = bh_min(excess, usage->moved_heap_bytes);
	lines[BH_TORN] -= moved;
	excess -= moved;
	for (size_t i = 0; i < BH_COUNT(freed_first); i++)
		excess = take(&heaps[freed_first[i]], excess);
	uint64_t padding = bh_less(blocks, total);
	lines[padding > blocks / MOST_PADDING ? BH_TORN : BH_PROCESS_OVERHEAD] += padding;
	for (enum bh_line line = 0; line < BH_LINES; line++)
		lines[line] += heaps[line];
}

// Only for lines that are wholly measured in the usage of blocks.
static char *list_places(const struct bh_usage *usage, enum bh_line line)
{
	bh_text text = {0};
	BH_EACH(share, usage->shares) {
		if (share->line == line && line > BH_PROCESS_OVERHEAD && line != BH_TORN)
			bh_text_printf(&text, "%s%s %s", text.count ? "; " : "", share->place,
				       bh_show_size(share->bytes).text);
	}
	return text.count ? bh_text_take(&text) : NULL;
}

void bh_ledger_init(struct bh_ledger *ledger, const struct bh_usage *usage,
		    const uint64_t heaps[BH_LINES])
{
	uint64_t lines[BH_LINES];
	for (enum bh_line line = 0; line < BH_LINES; line++)
		lines[line] = bh_usage_line(usage, line);
	add_heaps(lines, usage, heaps);
	*ledger = (struct bh_ledger){.total_bytes = usage->rss_bytes,
				     .lacks_pages = usage->lacks_pages,
				     .unexplained_bytes = (int64_t)usage->rss_bytes};
	for (enum bh_line line = 0; line < BH_LINES; line++) {
		bool is_known = usage->has_blocks || line <= BH_STACKS || line == BH_CODE ||
				line == BH_CACHED_SEGMENTS || line == BH_TORN;
		is_known &= !(usage->lacks_pages && bh_line_is_free(line));
		ledger->rows[line] = (struct bh_ledger_row){
			.name = bh_line_name(line),
			.bytes = is_known ? lines[line] : BH_UNKNOWN,
			.growth_bytes = BH_NO_CHANGE,
			.places = is_known ? list_places(usage, line) : NULL};
		ledger->unexplained_bytes -= is_known ? (int64_t)lines[line] : 0;
	}
}

uint64_t bh_most_resident(const struct bh_ledger *ledger, uint64_t free_bytes)
{
	return ledger->unexplained_bytes > 0
		       ? bh_min(free_bytes, (uint64_t)ledger->unexplained_bytes)
		       : 0;
}

static void count_process(uint64_t lines[BH_LINES], const struct bh_process_row *row)
{
	const struct bh_vitals *vitals = &row->vitals;
	uint64_t left = bh_known(vitals->heap_bytes) + vitals->queue_bytes;
	lines[BH_PROCESS_OVERHEAD] += bh_less(bh_least_bytes(vitals), left);
	const struct {
		enum bh_line line;
		uint64_t bytes;
	} parts[] = {
		{BH_MAILBOXES, bh_max(row->backlog_bytes, vitals->queue_bytes)},
		{BH_STACKS, bh_known(vitals->stack_bytes)},
		{BH_HEAP_LIVE, row->reached_bytes},
		{bh_has_terms(vitals) ? BH_HEAP_UNUSED : BH_TORN,
		 bh_less(vitals->tally->unused_bytes, bh_known(vitals->stack_bytes))},
		{row->live_bytes == BH_UNKNOWN ? BH_TORN : BH_HEAP_GARBAGE, left},
	};
	for (size_t i = 0; i < BH_COUNT(parts); i++)
		lines[parts[i].line] += parts[i].bytes - take(&left, parts[i].bytes);
}

// The general allocators, less what other lines have in them.
static uint64_t count_own_data(const struct bh_crash *crash, uint64_t term_bytes)
{
	static const char *const allocators[] = {"ll_alloc", "std_alloc", "sl_alloc", "temp_alloc",
						 "literal_alloc"};
	uint64_t blocks = 0;
	for (size_t i = 0; i < BH_COUNT(allocators); i++)
		blocks += bh_known(bh_crash_blocks(crash, allocators[i]));
	uint64_t others = bh_known(crash->process_table_bytes) + bh_known(crash->vm.atom) +
			  bh_less(bh_known(crash->vm.code), crash->outside_code_bytes) + term_bytes;
	return blocks ? bh_less(blocks, others) : BH_UNKNOWN;
}

void bh_ledger_init_counted(struct bh_ledger *ledger, const struct bh_crash *crash,
			    const struct bh_process_table *processes,
			    const struct bh_process_gap *gap, uint64_t term_bytes)
{
	uint64_t lines[BH_LINES] = {
		[BH_PROCESS_OVERHEAD] = bh_known(gap->table_bytes) + bh_known(gap->record_bytes),
		[BH_OWNERLESS_HEAP] = gap->ownerless_bytes,
		[BH_TIMERS] = gap->timer_bytes,
		[BH_BINARIES] = crash->vm.binary,
		[BH_ETS] = crash->vm.ets,
		[BH_PERSISTENT_TERMS] = term_bytes,
		[BH_ATOMS] = crash->vm.atom,
		[BH_CODE] = crash->vm.code,
		[BH_VM] = count_own_data(crash, term_bytes),
		[BH_NATIVE] = bh_crash_blocks(crash, "driver_alloc"),
		[BH_CARRIER_FREE] = BH_UNKNOWN,
		[BH_CACHED_SEGMENTS] = BH_UNKNOWN,
	};
	BH_EACH(row, processes->rows)
		count_process(lines, row);
	*ledger = (struct bh_ledger){.total_bytes = crash->vm.total};
	uint64_t sum = 0;
	for (enum bh_line line = 0; line < BH_LINES; line++) {
		ledger->rows[line] = (struct bh_ledger_row){.name = bh_line_name(line),
							    .bytes = lines[line],
							    .growth_bytes = BH_NO_CHANGE};
		sum += bh_known(lines[line]);
	}
	// With allocators that keep no counts, the listed sizes are all that there is.
	ledger->total_bytes = crash->vm.total == BH_UNKNOWN ? sum : crash->vm.total;
	ledger->unexplained_bytes = (int64_t)(ledger->total_bytes - sum);
}

void bh_ledger_deinit(struct bh_ledger *ledger)
{
	for (enum bh_line line = 0; line < BH_LINES; line++)
		free(ledger->rows[line].places);
}

const char *bh_line_meaning(const struct bh_source *source, enum bh_line line)
{
	static const char *const meanings[BH_LINES] = {
		[BH_HEAP_LIVE] = "data that processes can reach",
		[BH_HEAP_GARBAGE] = "waits for a collection",
		[BH_HEAP_UNUSED] = "room in heaps",
		[BH_STACKS] = "frames of calls",
		[BH_MAILBOXES] = "messages not yet received",
		[BH_PROCESS_OVERHEAD] = "process table, headers, links",
		[BH_OWNERLESS_HEAP] = "heap of no listed process",
		[BH_TIMERS] = "with their messages",
		[BH_BINARIES] = "off the heaps, each once",
		[BH_ETS] = "tables, without their binaries",
		[BH_PERSISTENT_TERMS] = "without their binaries",
		[BH_ATOMS] = "never freed",
		[BH_CODE] = "machine code and literals",
		[BH_VM] = "the program and its own data",
		[BH_NATIVE] = "NIFs, drivers, malloc",
		[BH_CARRIER_FREE] = "free between blocks",
		[BH_CACHED_SEGMENTS] = "freed, and kept for reuse",
		[BH_TORN] = "changed while read, or unread",
	};
	return !bh_source_has(source, BH_HAS_BLOCKS) && line == BH_TORN
		       ? "heap that the dump does not show"
		       : meanings[line];
}
