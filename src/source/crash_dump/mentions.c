// Counts how often the heaps name each binary, since a dump has no reference counts.
#include "base/budget.h"
#include "base/parallel.h"
#include "source/crash_dump/dump.h"

#define STEP_BYTES (4 * BH_MIB)
#define COUNTED_TOGETHER 512

// A binary is mentioned as ":Yc<address>:" or ":Ys<address>:".
static void count_in(struct bh_dump *dump, struct bh_section section)
{
	for (struct bh_text_cursor text = bh_dump_text(dump, section);
	     bh_seek_pair(&text, ':', 'Y');) {
		text.at += 2;
		if (!bh_eat(&text, "c") && !bh_eat(&text, "s"))
			continue;
		uint64_t number = bh_map_get(&dump->binary_index, bh_take_hex(&text));
		if (number && bh_eat(&text, ":"))
			dump->binaries.at[number - 1].mentions++;
	}
}

// In steps that end with a line, each released when it is done.
static void count_in_steps(struct bh_dump *dump, struct bh_section section)
{
	size_t step_bytes = bh_budget_scale(STEP_BYTES);
	while (bh_less(section.end, section.start) > step_bytes) {
		struct bh_text_cursor rest = bh_dump_text(
			dump, (struct bh_section){section.start + step_bytes, section.end});
		bh_take_until(&rest, '\n');
		struct bh_section step = {section.start, (uint64_t)(rest.at - dump->text.at)};
		count_in(dump, step);
		bh_dump_release(dump, step);
		section.start = step.end;
	}
	count_in(dump, section);
}

static struct bh_error *count_batch(void *context, size_t index, unsigned worker)
{
	(void)worker;
	struct bh_dump *dump = context;
	struct bh_section range = {0};
	size_t first = index * COUNTED_TOGETHER;
	for (size_t i = first; i < bh_min(first + COUNTED_TOGETHER, dump->processes.count); i++) {
		struct bh_section heap = dump->processes.at[i].parts[BH_DUMPED_HEAP];
		count_in_steps(dump, heap);
		range = (struct bh_section){range.start ? range.start : heap.start,
					    bh_max(range.end, heap.end)};
		if (bh_less(range.end, range.start) > bh_budget_scale(STEP_BYTES)) {
			bh_dump_release(dump, range);
			range = (struct bh_section){0};
		}
	}
	bh_dump_release(dump, range);
	return NULL;
}

void bh_dump_count_mentions(struct bh_dump *dump)
{
	if (!dump->binaries.count)
		return;
	count_in_steps(dump, dump->literals);
	bh_error_destroy(bh_parallel(dump->jobs, dump->processes.count / COUNTED_TOGETHER + 1,
				     count_batch, dump));
}
