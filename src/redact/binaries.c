#include "redact/binaries.h"

#include "os/stretch.h"
#include "term/hash.h"

#define NEAR (3 * BH_KIB) // under a page, so that no page is read that has none of them
#define FEWEST 4

struct place {
	bh_addr address;
	bh_term term;
};

static uint64_t read_hash(struct bh_process *process, const struct bh_bits *bits)
{
	uint64_t hash = 0;
	return bh_hash_bits(process, bits, &hash)
		       ? hash
		       : bh_mix(bh_mix(bits->address, bits->offset), bits->size);
}

// NULL unless the bits are all of a binary.
static uint64_t *slot_of_whole(const struct bh_binary_hashes *hashes, struct bh_process *process,
			       const struct bh_bits *bits)
{
	const struct bh_binary *binary = bh_process_binary(process, bits->binary);
	return hashes->of_wholes && binary && bits->address == binary->contents && !bits->offset &&
			       bits->size == binary->size_bytes * 8
		       ? &hashes->of_wholes[binary - process->binaries.at]
		       : NULL;
}

uint64_t bh_binary_hash(struct bh_binary_hashes *hashes, struct bh_process *process, bh_term term,
			const struct bh_bits *bits)
{
	if (!bits->binary)
		return read_hash(process, bits);
	const uint64_t *whole = slot_of_whole(hashes, process, bits);
	uint64_t hash = whole ? *whole : bh_map_get(&hashes->of_parts, term);
	return bh_lookalikes_hash(&hashes->lookalikes, process, bits,
				  hash ? hash : read_hash(process, bits));
}

// From the header of its binary to its last byte.
static struct bh_span open_place(struct bh_process *process, const struct place *place,
				 struct bh_bits *bits)
{
	struct bh_object object = bh_open(process, place->term);
	bh_open_bits(process, &object, bits);
	return (struct bh_span){bits->binary, place->address + (bits->size + 7) / 8 - bits->binary};
}

// The end of those that lie close after `first`. `span` is empty unless they are worth one read.
static const struct place *find_run(struct bh_process *process, const struct place *first,
				    const struct place *end, struct bh_span *span)
{
	struct bh_bits bits;
	const struct place *last = first;
	for (*span = open_place(process, first, &bits); last + 1 < end; last++) {
		struct bh_span next = open_place(process, last + 1, &bits);
		uint64_t size = bh_max(span->size, bh_span_end(next) - span->start);
		if (next.start - span->start > span->size + NEAR || next.size > NEAR ||
		    size > BH_LONGEST_STRETCH)
			break;
		span->size = size;
	}
	// Only a running program's memory costs a system call for each read.
	if (last + 1 - first < FEWEST || !process->node->memory->gather)
		span->size = 0;
	return last + 1;
}

// They are read in the order of their addresses, which is far quicker from any source.
void bh_binary_hashes_init(struct bh_binary_hashes *hashes, struct bh_marks *marks)
{
	*hashes = (struct bh_binary_hashes){0};
	struct bh_process *process = marks->process;
	BH_VEC(struct place) places = {0};
	struct bh_bits bits;
	BH_EACH(term, marks->binary_terms) {
		struct bh_object object = bh_open(process, *term);
		if (bh_open_bits(process, &object, &bits) && bits.binary && bits.size)
			BH_PUSH(places, (struct place){bits.address + bits.offset / 8, *term});
	}
	if (!places.count)
		return;
	hashes->of_wholes = bh_alloc(process->binaries.count, sizeof(*hashes->of_wholes));
	BH_SORT(places, bh_compare_words);
	BH_AUTO_FREE struct bh_stretch *copies = bh_resize(NULL, 2, sizeof(*copies));
	process->binary_contents = &copies[0].memory;
	process->binary_headers = &copies[1].memory;
	const struct place *end = places.at + places.count;
	for (const struct place *place = places.at; place < end;) {
		struct bh_span span;
		const struct place *next = find_run(process, place, end, &span);
		for (size_t i = 0; i < 2; i++)
			bh_stretch_init(&copies[i], process->node->memory, span);
		for (; place < next; place++) {
			open_place(process, place, &bits);
			uint64_t *whole = slot_of_whole(hashes, process, &bits);
			uint64_t hash = read_hash(process, &bits);
			*(whole ? whole : bh_map_at(&hashes->of_parts, place->term)) = hash;
			bh_lookalikes_note(&hashes->lookalikes, &bits, hash);
		}
	}
	process->binary_contents = process->binary_headers = NULL;
	free(places.at);
}

void bh_binary_hashes_deinit(struct bh_binary_hashes *hashes)
{
	free(hashes->of_wholes);
	bh_map_deinit(&hashes->of_parts);
	bh_lookalikes_deinit(&hashes->lookalikes);
	*hashes = (struct bh_binary_hashes){0};
}
