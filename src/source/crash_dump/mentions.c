// Counts how often the heaps name each binary, since a dump has no reference counts.
#include "base/budget.h"
#include "base/parallel.h"
#include "source/crash_dump/dump.h"

#define STEP_BYTES (4 * BH_MIB)

// A binary is mentioned as ":Yc<address>:" or ":Ys<address>:".
static void count_in(struct bh_dump *dump, struct bh_section section, struct bh_binary_guess *guess)
{
	for (struct bh_text_cursor text = bh_dump_text(dump, section);
	     bh_seek_pair(&text, ':', 'Y');) {
		text.at += 2;
		if (!bh_eat(&text, "c") && !bh_eat(&text, "s"))
			continue;
		struct bh_dumped_binary *binary = bh_dumped_binary(dump, bh_take_hex(&text), guess);
		if (binary && bh_eat(&text, ":"))
			binary->mentions++;
	}
}

// What one task counts in: some small heaps, or a piece of a large section.
struct stretch {
	struct bh_section range;
	size_t first, end; // of the processes, or both 0 for a piece
};

struct count {
	struct bh_dump *dump;
	BH_VEC(struct stretch) stretches;
};

static struct bh_error *count_stretch(void *context, size_t index, unsigned worker)
{
	(void)worker;
	struct count *count = context;
	struct bh_dump *dump = count->dump;
	const struct stretch *stretch = &count->stretches.at[index];
	struct bh_binary_guess guess = {0};
	if (stretch->first == stretch->end)
		count_in(dump, stretch->range, &guess);
	for (size_t i = stretch->first; i < stretch->end; i++)
		count_in(dump, dump->processes.at[i].parts[BH_DUMPED_HEAP], &guess);
	bh_dump_release(dump, stretch->range);
	return NULL;
}

// In pieces that end with a line.
static void cut_up(struct count *count, struct bh_section section)
{
	const struct bh_dump *dump = count->dump;
	while (section.start < section.end) {
		uint64_t end = bh_min(section.start + bh_budget_scale(STEP_BYTES), section.end);
		struct bh_text_cursor rest =
			bh_dump_text(dump, (struct bh_section){end, section.end});
		bh_take_until(&rest, '\n');
		struct bh_section looked_at = {end, (uint64_t)(rest.at - dump->text.at)};
		bh_dump_release(dump, looked_at);
		BH_PUSH(count->stretches,
			(struct stretch){.range = {section.start, looked_at.end}});
		section.start = looked_at.end;
	}
}

void bh_dump_count_mentions(struct bh_dump *dump)
{
	if (!dump->binaries.count)
		return;
	struct count count = {.dump = dump};
	struct stretch open = {0};
	size_t step_bytes = bh_budget_scale(STEP_BYTES);
	cut_up(&count, dump->literals);
	for (size_t i = 0; i < dump->processes.count; i++) {
		struct bh_section heap = dump->processes.at[i].parts[BH_DUMPED_HEAP];
		bool is_large = heap.end - heap.start > step_bytes;
		if (open.end &&
		    (is_large || (heap.start && heap.end - open.range.start > step_bytes))) {
			BH_PUSH(count.stretches, open);
			open = (struct stretch){0};
		}
		if (is_large)
			cut_up(&count, heap);
		else if (heap.start)
			open = (struct stretch){
				.range = {open.end ? open.range.start : heap.start, heap.end},
				.first = open.end ? open.first : i,
				.end = i + 1};
	}
	BH_PUSH(count.stretches, open);
	bh_error_destroy(bh_parallel(dump->jobs, count.stretches.count, count_stretch, &count));
	free(count.stretches.at);
}
