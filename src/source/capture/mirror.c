#include "source/capture/mirror.h"

#include "base/clock.h"

#define CHUNK_BYTES (2 * BH_MIB)
#define FASTEST_COLLECTION 10 // bytes a nanosecond
#define FASTEST_STACK 4       // growth, in bytes a nanosecond
#define STACK_LAG BH_MIB      // the header is a time slice behind a running process
#define STACK_RESERVE (4 * BH_MIB)
#define GROWTH_ROOM (16 * BH_MIB)
#define LONGEST_TICK (12 * BH_MS) // the time of a running thread is counted at least this often
#define SAMPLES 32
#define SAMPLE_BYTES 64

void bh_mirror_init(struct bh_mirror *mirror, struct bh_capture *capture, bh_addr address,
		    bh_term pid)
{
	*mirror = (struct bh_mirror){
		.capture = capture,
		.pid = pid,
		.header = {.vm = capture->vm, .address = address, .bytes = mirror->header_bytes}};
	bh_threads threads = {0};
	bh_scheduler_threads(capture->live.pid, BH_DIRTY_CPU_SCHEDULER, &threads);
	bh_activity_init(&mirror->collectors.activity, capture->live.pid, &threads);
	free(threads.at);
}

void bh_mirror_deinit(struct bh_mirror *mirror)
{
	for (size_t i = 0; i < BH_PARTS; i++)
		bh_buffer_deinit(&mirror->parts[i].buffer);
	bh_activity_deinit(&mirror->collectors.activity);
}

static void read_collectors(struct bh_collectors *collectors)
{
	struct bh_activity_sums sums = bh_activity_read(&collectors->activity);
	collectors->read_ns = bh_now_ns();
	if (sums.run_ns != collectors->sums.run_ns ||
	    sums.turn_count != collectors->sums.turn_count)
		collectors->changed_ns = collectors->read_ns;
	collectors->sums = sums;
}

bool bh_mirror_could_miss_collection(struct bh_mirror *mirror, uint64_t since_ns, uint64_t bytes)
{
	struct bh_collectors *collectors = &mirror->collectors;
	uint64_t now_ns = bh_now_ns();
	bool is_long_gap = (now_ns - since_ns) * FASTEST_COLLECTION > bytes;
	if (!collectors->activity.is_whole || bytes < BH_COLLECTS_DIRTY)
		return is_long_gap;
	if (is_long_gap || now_ns > collectors->read_ns + LONGEST_TICK)
		read_collectors(collectors);
	return is_long_gap && (collectors->changed_ns > since_ns ||
			       now_ns < collectors->changed_ns + LONGEST_TICK);
}

static struct bh_span used_span(const struct bh_heaps *heaps, size_t part)
{
	return part == BH_OLD ? heaps->old : part == BH_YOUNG ? heaps->young : heaps->stack;
}

// `size` bytes of a part, `skip` bytes in from the end that it grows away from.
static struct bh_span inner_span(const struct bh_mirror *mirror, size_t part, uint64_t skip,
				 uint64_t size)
{
	struct bh_span block = mirror->parts[part].block;
	return (struct bh_span){
		part == BH_STACK ? bh_span_end(block) - skip - size : block.start + skip, size};
}

static char *bytes_at(struct bh_part *part, bh_addr address)
{
	return part->buffer.bytes + (address - part->block.start);
}

static void drop(struct bh_part *part)
{
	if (part->valid_size)
		bh_buffer_cool(&part->buffer, 0, part->buffer.size);
	part->valid_size = 0;
}

static void rebind(struct bh_part *part, struct bh_span block)
{
	if (part->block.start != block.start || part->block.size != block.size)
		drop(part);
	part->block = block;
}

// A minor collection replaces the young heap and only adds to the old one. It raises the count
// that a full one resets.
static void reconcile(struct bh_mirror *mirror, const struct bh_heaps *now, uint64_t previous_ns,
		      bool has_run)
{
	uint64_t gap_ns = bh_now_ns() - previous_ns;
	const struct bh_heaps *then = &mirror->heaps;
	struct bh_part *parts = mirror->parts;
	bool could_hide = has_run && bh_mirror_could_miss_collection(
					     mirror, previous_ns,
					     then->old.size + then->mature_size + then->stack.size);
	bool has_collected = mirror->has_collected ||
			     now->minor_collections != then->minor_collections ||
			     now->young_block.start != then->young_block.start;
	if (could_hide || now->old.size < then->old.size ||
	    (has_collected && now->minor_collections <= then->minor_collections))
		drop(&parts[BH_OLD]);
	if (could_hide || has_collected)
		drop(&parts[BH_STACK]);
	if ((could_hide && !mirror->is_eager) || has_collected) {
		drop(&parts[BH_YOUNG]);
		mirror->finished_size = 0;
	}
	mirror->collections += has_collected && then->young_block.start;
	mirror->has_collected = false;
	rebind(&parts[BH_OLD], now->old_block);
	rebind(&parts[BH_YOUNG], now->young_block);
	rebind(&parts[BH_STACK], now->stack_block);
	mirror->finished_size = bh_max(mirror->finished_size, now->mature_size);
	if (has_run) {
		// It may have returned far and called deep again, but only so fast.
		uint64_t margin = STACK_LAG + gap_ns * FASTEST_STACK / BH_WORD * BH_WORD;
		parts[BH_STACK].valid_size =
			bh_min(parts[BH_STACK].valid_size, bh_less(now->stack.size, margin));
		parts[BH_YOUNG].valid_size =
			bh_min(parts[BH_YOUNG].valid_size,
			       mirror->is_eager ? now->young.size : mirror->finished_size);
	}
	mirror->heaps = *now;
}

static void follow_call(struct bh_mirror *mirror, const struct bh_header *before, bool is_sound,
			uint64_t previous_ns)
{
	const struct bh_header *now = &mirror->header;
	if (is_sound && bh_header_stayed_in_call(before, now) &&
	    !bh_mirror_could_miss_collection(mirror, previous_ns,
					     bh_known(bh_header_heap_bytes(now)) / 2)) {
		mirror->has_paused_in_call |=
			BH_FIELD(before, reductions) != BH_FIELD(now, reductions);
	} else {
		mirror->has_paused_in_call = false;
		mirror->call_seen_ns = mirror->polled_ns;
	}
}

bool bh_mirror_poll(struct bh_mirror *mirror)
{
	struct bh_header *header = &mirror->header;
	char earlier[BH_LARGEST_PROCESS];
	memcpy(earlier, mirror->header_bytes, header->vm->profile.process_size);
	uint64_t previous_ns = mirror->polled_ns;
	mirror->polled_ns = bh_now_ns();
	mirror->is_gone =
		!bh_capture_header(mirror->capture, header->address, mirror->header_bytes) ||
		bh_header_pid(header) != mirror->pid;
	struct bh_heaps now = mirror->heaps;
	mirror->is_collecting = bh_header_status(header) == BH_COLLECTING;
	bool is_sound = !mirror->is_gone && bh_header_heaps(header, mirror->capture->memory, &now);
	struct bh_header before = {.vm = header->vm, .address = header->address, .bytes = earlier};
	follow_call(mirror, &before, is_sound, previous_ns);
	if (is_sound && !mirror->is_collecting) {
		reconcile(mirror, &now, previous_ns, !bh_header_stayed_still(&before, header));
		return true;
	}
	mirror->has_collected |= mirror->is_collecting;
	if (now.minor_collections < mirror->heaps.minor_collections ||
	    bh_mirror_could_miss_collection(mirror, previous_ns, mirror->heaps.old.size))
		drop(&mirror->parts[BH_OLD]);
	// Bounds can be caught halfway through a change; the next poll then covers this gap too.
	if (!mirror->is_collecting)
		mirror->polled_ns = previous_ns;
	return false;
}

static uint64_t missing_in(const struct bh_mirror *mirror, size_t part, bool all)
{
	uint64_t wanted = used_span(&mirror->heaps, part).size;
	if (!all && part == BH_YOUNG && !mirror->is_eager)
		wanted = mirror->finished_size;
	if (!all && part == BH_STACK)
		wanted = bh_less(wanted, STACK_RESERVE);
	return bh_less(wanted, mirror->parts[part].valid_size);
}

uint64_t bh_mirror_missing(const struct bh_mirror *mirror, bool all)
{
	uint64_t total = 0;
	for (size_t part = 0; part < BH_PARTS; part++)
		total += missing_in(mirror, part, all);
	return total;
}

static struct bh_error *size_buffer(struct bh_mirror *mirror, struct bh_part *part, uint64_t size)
{
	if (part->buffer.size >= size)
		return NULL;
	part->valid_size = 0;
	bh_buffer_deinit(&part->buffer);
	return bh_buffer_init(&part->buffer, size, mirror->capture->log_folder);
}

static struct bh_error *make_room(struct bh_mirror *mirror, size_t index, struct bh_span span)
{
	struct bh_part *part = &mirror->parts[index];
	BH_TRY(size_buffer(mirror, part, part->block.size));
	return bh_buffer_reserve(&part->buffer, span.start - part->block.start, span.size);
}

struct bh_error *bh_mirror_prepare(struct bh_mirror *mirror)
{
	struct bh_heaps heaps;
	if (!bh_header_heaps(&mirror->header, mirror->capture->memory, &heaps))
		return NULL;
	const struct bh_span blocks[] = {heaps.old_block, heaps.young_block, heaps.stack_block};
	for (size_t i = 0; i < BH_PARTS; i++) {
		struct bh_buffer *buffer = &mirror->parts[i].buffer;
		struct bh_span used = used_span(&heaps, i);
		BH_TRY(size_buffer(mirror, &mirror->parts[i], used.size ? blocks[i].size : 0));
		for (uint64_t done = 0; done < used.size; done += CHUNK_BYTES) {
			uint64_t offset = used.start - blocks[i].start + done;
			uint64_t size = bh_min(used.size - done, CHUNK_BYTES);
			BH_TRY(bh_buffer_reserve(buffer, offset, size));
			bh_buffer_warm(buffer, offset, size);
			bh_buffer_cool(buffer, 0, buffer->size);
		}
	}
	return NULL;
}

struct bh_error *bh_mirror_advance(struct bh_mirror *mirror, bool all)
{
	for (size_t i = 0; i < BH_PARTS; i++) {
		struct bh_part *part = &mirror->parts[i];
		struct bh_span span = inner_span(mirror, i, part->valid_size,
						 bh_min(missing_in(mirror, i, all), CHUNK_BYTES));
		if (!span.size)
			continue;
		BH_TRY(make_room(mirror, i, span));
		// A failure means that the heap has just been freed, which the next poll sees.
		if (bh_buffer_fill(&part->buffer, span.start - part->block.start,
				   mirror->capture->memory, span))
			part->valid_size += span.size;
		break;
	}
	return NULL;
}

struct bh_error *bh_mirror_warm(struct bh_mirror *mirror, uint64_t most)
{
	unsigned collections = mirror->collections;
	for (size_t i = BH_YOUNG; i < BH_PARTS; i++) {
		struct bh_part *part = &mirror->parts[i];
		uint64_t start = part->valid_size;
		uint64_t end = start + bh_min(missing_in(mirror, i, true), most) + GROWTH_ROOM;
		for (uint64_t at = start; at < bh_min(end, part->block.size); at += CHUNK_BYTES) {
			struct bh_span span = inner_span(
				mirror, i, at, bh_min(part->block.size - at, CHUNK_BYTES));
			BH_TRY(make_room(mirror, i, span));
			bh_buffer_warm(&part->buffer, span.start - part->block.start, span.size);
			if (!bh_mirror_poll(mirror) || mirror->collections != collections)
				return NULL;
		}
	}
	return NULL;
}

// A word or two may change in place; a heap that was rebuilt differs almost everywhere.
bool bh_mirror_matches_samples(struct bh_mirror *mirror)
{
	bool all_match = true;
	for (size_t i = 0; i < BH_PARTS; i++) {
		struct bh_part *part = &mirror->parts[i];
		struct bh_span valid = inner_span(mirror, i, 0, part->valid_size);
		if (valid.size < SAMPLE_BYTES)
			continue;
		bh_addr addresses[SAMPLES];
		char samples[SAMPLES][SAMPLE_BYTES];
		for (size_t n = 0; n < SAMPLES; n++)
			addresses[n] =
				valid.start + (valid.size - SAMPLE_BYTES) * n / (SAMPLES - 1);
		bh_gather(mirror->capture->memory, addresses, SAMPLES, SAMPLE_BYTES, samples);
		unsigned differences = 0;
		for (size_t n = 0; n < SAMPLES; n++)
			differences +=
				memcmp(samples[n], bytes_at(part, addresses[n]), SAMPLE_BYTES) != 0;
		if (differences > (i == BH_STACK ? 0 : 1)) {
			drop(part);
			all_match = false;
		}
	}
	return all_match;
}

void bh_mirror_refresh(struct bh_mirror *mirror, const bh_spans *spans, struct bh_memory *memory)
{
	BH_EACH(span, *spans) {
		for (size_t i = BH_OLD; i <= BH_YOUNG; i++) {
			struct bh_span used = used_span(&mirror->heaps, i);
			if (bh_span_holds(used, span->start, 1))
				bh_read(memory, span->start,
					bh_min(span->size, bh_span_end(used) - span->start),
					bytes_at(&mirror->parts[i], span->start));
		}
	}
}

void bh_mirror_give(struct bh_mirror *mirror, struct bh_copy *copy)
{
	for (size_t i = 0; i < BH_PARTS; i++) {
		struct bh_part *part = &mirror->parts[i];
		struct bh_span used = used_span(&mirror->heaps, i);
		if (used.size)
			bh_copy_give(copy, (struct bh_range){used, bytes_at(part, used.start)},
				     &part->buffer);
	}
}

bool bh_mirror_is_unchanged(struct bh_mirror *mirror, struct bh_span span, const bh_spans *exempt)
{
	struct bh_part *part = &mirror->parts[BH_YOUNG];
	BH_AUTO_FREE char *now = bh_alloc(CHUNK_BYTES, 1);
	for (bh_addr at = span.start; at < bh_span_end(span); at += CHUNK_BYTES) {
		size_t size = bh_min(bh_span_end(span) - at, CHUNK_BYTES);
		const char *then = bytes_at(part, at);
		if (!bh_read(mirror->capture->memory, at, size, now))
			return false;
		for (size_t i = memcmp(now, then, size) != 0 ? 0 : size; i < size; i += BH_WORD) {
			if (memcmp(now + i, then + i, BH_WORD) != 0 &&
			    !bh_spans_hold(exempt, at + i))
				return false;
		}
		bh_buffer_cool(&part->buffer, at - part->block.start, size);
	}
	return true;
}
