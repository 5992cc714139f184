#include "analysis/search/bodies.h"

#define CHUNK_BYTES (256 * BH_KIB)
#define NEAR_BYTES (2 * BH_KIB)
#define LEAST_REMEMBERED (4 * BH_KIB)
#define NOWHERE (UINT64_MAX - 1) // an offset; BH_UNKNOWN is another

struct place {
	bh_addr contents;
	const struct bh_binary *binary;
};

void bh_bodies_deinit(struct bh_bodies *bodies)
{
	free(bodies->firsts.at);
	bh_map_deinit(&bodies->shared);
	free(bodies->buffer);
	free(bodies->stretch);
}

static uint64_t offset_in(const struct bh_bodies *bodies, const void *bytes, size_t size)
{
	const char *found = memmem(bytes, size, bodies->text.at, bodies->text.size);
	return found ? (uint64_t)(found - (const char *)bytes) : NOWHERE;
}

// Chunks overlap, so that no occurrence lies across two.
static size_t chunk_size(const struct bh_bodies *bodies, uint64_t left)
{
	return bh_min(left, CHUNK_BYTES + bodies->text.size);
}

static uint64_t scan(struct bh_bodies *bodies, struct bh_memory *memory,
		     const struct bh_binary *binary)
{
	if (binary->bytes)
		return offset_in(bodies, binary->bytes, binary->size_bytes);
	for (uint64_t at = 0; at < binary->size_bytes; at += CHUNK_BYTES) {
		size_t size = chunk_size(bodies, binary->size_bytes - at);
		if (!bh_read(memory, binary->contents + at, size, bodies->buffer))
			return BH_UNKNOWN;
		uint64_t offset = offset_in(bodies, bodies->buffer, size);
		if (offset != NOWHERE)
			return at + offset;
	}
	return NOWHERE;
}

static uint64_t find_first(struct bh_bodies *bodies, struct bh_memory *memory,
			   const struct bh_binary *binary)
{
	if (binary->size_bytes < LEAST_REMEMBERED || binary->references <= binary->handles ||
	    !bh_map_has_room(&bodies->shared))
		return scan(bodies, memory, binary);
	uint64_t *known = bh_map_at(&bodies->shared, bh_mix(binary->address, binary->stamp));
	if (!*known)
		*known = 1 + scan(bodies, memory, binary);
	return *known - 1;
}

// The end of those that lie close after `first`.
static const struct place *find_run(const struct place *first, const struct place *end,
				    struct bh_span *span)
{
	const struct place *next = first + 1;
	*span = (struct bh_span){first->contents, first->binary->size_bytes};
	for (; next < end && next->contents - bh_span_end(*span) <= NEAR_BYTES; next++) {
		uint64_t size = next->contents + next->binary->size_bytes - span->start;
		if (size > BH_LONGEST_STRETCH)
			break;
		span->size = size;
	}
	return next;
}

void bh_bodies_read(struct bh_bodies *bodies, struct bh_process *process)
{
	if (!bodies->buffer) {
		bodies->buffer = bh_alloc(CHUNK_BYTES + bodies->text.size, 1);
		bodies->stretch = bh_alloc(1, sizeof(*bodies->stretch));
	}
	BH_VEC(struct place) places = {0};
	BH_EACH(binary, process->binaries)
		BH_PUSH(places, (struct place){binary->contents, binary});
	BH_SORT(places, bh_compare_words);
	bodies->firsts.count = 0;
	BH_RESERVE(bodies->firsts, places.count);
	for (size_t i = 0; i < places.count;) {
		struct bh_span span;
		size_t end = (size_t)(find_run(places.at + i, places.at + places.count, &span) -
				      places.at);
		// Only a running program's memory costs a system call for each read.
		if (end == i + 1 || !process->node->memory->gather)
			span.size = 0;
		bh_stretch_init(bodies->stretch, process->node->memory, span);
		for (; i < end; i++)
			bodies->firsts.at[places.at[i].binary - process->binaries.at] =
				find_first(bodies, &bodies->stretch->memory, places.at[i].binary);
	}
	free(places.at);
}

static bool read_and_look(struct bh_bodies *bodies, struct bh_process *process,
			  const struct bh_bits *bits, uint64_t from, uint64_t to)
{
	for (uint64_t at = from; at < to; at += CHUNK_BYTES) {
		size_t size = chunk_size(bodies, to - at);
		if (!bh_read_bits(process, bits, at, size, (uint8_t *)bodies->buffer)) {
			bodies->unreadable_count++;
			return false;
		}
		if (offset_in(bodies, bodies->buffer, size) != NOWHERE)
			return true;
	}
	return false;
}

bool bh_body_has_text(struct bh_bodies *bodies, struct bh_process *process,
		      const struct bh_object *binary)
{
	struct bh_bits bits;
	if (!bh_open_bits(process, binary, &bits)) {
		bodies->unreadable_count++;
		return false;
	}
	uint64_t size = bits.size / 8;
	if (size < bodies->text.size)
		return false;
	const struct bh_binary *whole = bits.bytes ? NULL : bh_process_binary(process, bits.binary);
	bh_addr start = bits.address + bits.offset / 8;
	if (!whole || bits.offset % 8 ||
	    !bh_span_holds((struct bh_span){whole->contents, whole->size_bytes}, start, size))
		return read_and_look(bodies, process, &bits, 0, size);
	uint64_t first = bodies->firsts.at[whole - process->binaries.at];
	if (first == NOWHERE)
		return false;
	// It is read again even so, since only that makes sure that it is still the same binary.
	uint64_t from = first == BH_UNKNOWN ? 0 : bh_less(whole->contents + first, start);
	uint64_t to = bh_min(size, from + bodies->text.size);
	return read_and_look(bodies, process, &bits, from, to) ||
	       (to < size && read_and_look(bodies, process, &bits, from, size));
}
