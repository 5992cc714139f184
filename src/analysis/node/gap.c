#include "analysis/node/gap.h"

void bh_divide_processes(struct bh_process_gap *gap, const struct bh_crash *crash,
			 const struct bh_process_table *processes, uint64_t timer_bytes)
{
	uint64_t blocks = bh_crash_blocks(crash, "eheap_alloc");
	*gap = (struct bh_process_gap){.used_bytes = crash->vm.processes_used,
				       .listed_bytes = processes->memory_bytes,
				       .table_bytes = crash->process_table_bytes,
				       .timer_bytes = timer_bytes,
				       .record_bytes = BH_UNKNOWN,
				       .ownerless_bytes = BH_UNKNOWN};
	if (blocks == BH_UNKNOWN || gap->used_bytes == BH_UNKNOWN || !crash->has_all_summaries)
		return;
	uint64_t heaps = 0;
	BH_EACH(row, processes->rows)
		heaps += bh_known(row->vitals.heap_bytes) + row->vitals.queue_bytes;
	uint64_t rest = bh_less(gap->used_bytes, gap->listed_bytes + bh_known(gap->table_bytes));
	uint64_t unlisted = bh_min(rest, bh_less(blocks, heaps));
	uint64_t timer_records = bh_min(timer_bytes, crash->timer_count * BH_TIMER_RECORD_BYTES);
	uint64_t messages = bh_min(unlisted, timer_bytes - timer_records);
	// A small message is kept with its record.
	timer_records = bh_min(rest - unlisted, timer_bytes - messages);
	gap->timer_bytes = messages + timer_records;
	gap->ownerless_bytes = unlisted - messages;
	gap->record_bytes = rest - unlisted - timer_records;
}
