#include "os/residency.h"

static void add_run(struct bh_residency *residency, bh_addr start, bh_addr end)
{
	if (start >= end)
		return;
	uint64_t before = residency->runs.count
				  ? BH_LAST(residency->before) + BH_LAST(residency->runs).size
				  : 0;
	BH_PUSH(residency->runs, (struct bh_span){start, end - start});
	BH_PUSH(residency->before, before);
}

void bh_residency_init(struct bh_residency *residency, const bh_spans *spans,
		       const bh_spans *except)
{
	*residency = (struct bh_residency){0};
	BH_EACH(span, *spans) {
		bh_addr start = span->start;
		bh_addr end = bh_span_end(*span);
		for (size_t i = except ? bh_less(BH_COUNT_UP_TO(*except, start), 1) : 0;
		     except && i < except->count && except->at[i].start < end; i++) {
			add_run(residency, start, except->at[i].start);
			start = bh_max(start, bh_span_end(except->at[i]));
		}
		add_run(residency, start, end);
	}
}

void bh_residency_deinit(struct bh_residency *residency)
{
	free(residency->runs.at);
	free(residency->before.at);
	*residency = (struct bh_residency){0};
}

static uint64_t bytes_below(const struct bh_residency *residency, bh_addr address)
{
	size_t count = BH_COUNT_UP_TO(residency->runs, address);
	if (!count)
		return 0;
	struct bh_span run = residency->runs.at[count - 1];
	return residency->before.at[count - 1] + bh_min(address - run.start, run.size);
}

uint64_t bh_resident_bytes(const struct bh_residency *residency, struct bh_span span)
{
	return span.size ? bh_less(bytes_below(residency, bh_span_end(span)),
				   bytes_below(residency, span.start))
			 : 0;
}

struct bh_span bh_next_resident(const struct bh_residency *residency, bh_addr address)
{
	size_t count = BH_COUNT_UP_TO(residency->runs, address);
	bh_addr end = count ? bh_span_end(residency->runs.at[count - 1]) : 0;
	if (address < end)
		return (struct bh_span){address, end - address};
	return count < residency->runs.count ? residency->runs.at[count] : (struct bh_span){0};
}
