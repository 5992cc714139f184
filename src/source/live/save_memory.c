#include "source/live/save_memory.h"

#include "base/clock.h"
#include "erts/stores/unused.h"
#include "os/residency.h"

#define CHUNK_BYTES (256 * BH_KIB) // stays in the processor's cache

void bh_leave_out_heaps(struct bh_memory_saver *saver, const struct bh_taken *taken)
{
	const struct bh_heaps *heaps = &taken->reader.heaps;
	const struct bh_span spans[] = {heaps->old, heaps->young, heaps->stack,
					taken->process.spare[0], taken->process.spare[1]};
	for (const struct bh_span *span = spans; span < spans + BH_COUNT(spans); span++) {
		bh_addr start = bh_round_up(span->start, BH_PAGE);
		bh_addr end = bh_span_end(*span) / BH_PAGE * BH_PAGE;
		if (span->size >= BH_LARGE_HEAP)
			BH_PUSH(saver->heaps,
				(struct bh_span){.start = start, .size = end - start});
	}
}

// A page may have been unmapped since it was listed, so a chunk that fails is taken page by page.
static struct bh_error *save_chunk(struct bh_memory_saver *saver, struct bh_span span,
				   uint64_t source_shift, char *chunk)
{
	struct bh_capture *capture = &saver->live->capture;
	uint64_t step = span.size;
	for (bh_addr at = span.start; at < bh_span_end(span);) {
		if (bh_read(capture->memory, at + source_shift, step, chunk)) {
			bh_secrets_blank(&saver->secrets, (struct bh_span){at, step}, chunk);
			struct bh_unit_entry unit = {BH_UNIT_MEMORY, .address = at,
						     .time_ns = bh_now_ns() - capture->started_ns};
			BH_TRY(bh_writer_add(saver->writer, unit, chunk, step));
		} else if (step > BH_PAGE) {
			step = BH_PAGE;
			continue;
		}
		at += step;
	}
	return NULL;
}

// Saves what the runs have of `wanted`.
static struct bh_error *save_runs(struct bh_memory_saver *saver, const struct bh_pages *pages,
				  const struct bh_residency *wanted, const char *title)
{
	struct bh_capture *capture = &saver->live->capture;
	struct bh_observer *observer = capture->options.observer;
	BH_AUTO_FREE char *chunk = bh_alloc(CHUNK_BYTES, 1);
	uint64_t done = 0;
	BH_EACH(run, pages->runs) {
		bh_addr end = run->address + run->source.size;
		uint64_t shift = capture->image ? 0 : run->source.start - run->address;
		for (struct bh_span next = bh_next_resident(wanted, run->address);
		     next.size && next.start < end;
		     next = bh_next_resident(wanted, bh_span_end(next))) {
			next.size = bh_min(bh_min(next.size, CHUNK_BYTES), end - next.start);
			BH_TRY(save_chunk(saver, next, shift, chunk));
			observer->progress(observer, title, done + next.start - run->address,
					   pages->total_bytes);
		}
		done += run->source.size;
	}
	return NULL;
}

// Saves what lies in `spans` and not in `except`.
static struct bh_error *save_difference(struct bh_memory_saver *saver, const struct bh_pages *pages,
					const bh_spans *spans, const bh_spans *except,
					const char *title)
{
	struct bh_residency wanted;
	bh_residency_init(&wanted, spans, except);
	struct bh_error *error = save_runs(saver, pages, &wanted, title);
	bh_residency_deinit(&wanted);
	return error;
}

// Without a page map, the runs have only what is in use.
static struct bh_error *list_left_out(struct bh_memory_saver *saver, const struct bh_pages *pages,
				      bh_spans *left_out)
{
	struct bh_source *source = &saver->live->source;
	BH_EACH(span, saver->heaps)
		BH_PUSH(*left_out, *span);
	bh_spans_merge(left_out);
	if (!pages->resident.count)
		return NULL;
	BH_TRY(bh_source_open_stores(source, false));
	bh_list_unused(source->stores, &pages->resident, left_out);
	return NULL;
}

// A running node takes free memory into use meanwhile, and the pages that have been saved may point
// into it. So what is free is listed again at the end.
static struct bh_error *save_used(struct bh_memory_saver *saver, const struct bh_pages *pages)
{
	struct bh_span all = {.size = (uint64_t)1 << BH_ADDRESS_BITS};
	bh_spans before = {0};
	bh_spans after = {0};
	struct bh_error *error = list_left_out(saver, pages, &before);
	if (!error)
		error = save_difference(saver, pages, &(bh_spans){.at = &all, .count = 1}, &before,
					"saving memory");
	if (!error)
		error = list_left_out(saver, pages, &after);
	if (!error)
		error = save_difference(saver, pages, &before, &after, "saving what is new");
	free(before.at);
	free(after.at);
	return error;
}

struct bh_error *bh_save_memory(struct bh_memory_saver *saver, const struct bh_pages *pages)
{
	BH_TRY(save_used(saver, pages));
	BH_EACH(range, saver->live->capture.executable.read_only)
		BH_TRY(bh_writer_add(
			saver->writer,
			(struct bh_unit_entry){BH_UNIT_MEMORY, .address = range->span.start},
			range->bytes, range->span.size));
	BH_TRY(bh_writer_add(saver->writer, (struct bh_unit_entry){.kind = BH_UNIT_RESIDENT},
			     pages->resident.at, pages->resident.count * sizeof(struct bh_span)));
	return bh_writer_add(saver->writer, (struct bh_unit_entry){.kind = BH_UNIT_SWAPPED},
			     pages->swapped.at, pages->swapped.count * sizeof(struct bh_span));
}

void bh_memory_saver_deinit(struct bh_memory_saver *saver)
{
	bh_secrets_deinit(&saver->secrets);
	free(saver->heaps.at);
}
