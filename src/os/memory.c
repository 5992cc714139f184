#include "os/memory.h"

#include "base/text.h"

void bh_gather(struct bh_memory *memory, const bh_addr *addresses, size_t count, size_t size,
	       void *out)
{
	if (memory->gather) {
		memory->gather(memory, addresses, count, size, out);
		return;
	}
	for (size_t i = 0; i < count; i++) {
		char *item = (char *)out + i * size;
		if (!bh_read(memory, addresses[i], size, item))
			memset(item, 0, size);
	}
}

// The kernel takes about as long to start on a range as to copy NEAR bytes of it.
void bh_gather_sorted(struct bh_memory *memory, const bh_addr *addresses, size_t count, size_t size,
		      void *out)
{
	enum {
		NEAR = 3072,
		LONGEST_RANGE = 64 << 10,
		FEWEST = 4
	};
	char range[LONGEST_RANGE];
	size_t done = 0;
	for (size_t first = 0, end = 0; first < count; first = end) {
		end = first + 1;
		while (end < count && addresses[end] - addresses[end - 1] <= NEAR &&
		       addresses[end] - addresses[first] + size <= sizeof(range))
			end++;
		if (end - first < FEWEST ||
		    !bh_read(memory, addresses[first], addresses[end - 1] - addresses[first] + size,
			     range))
			continue;
		bh_gather(memory, addresses + done, first - done, size, (char *)out + done * size);
		for (done = first; done < end; done++)
			memcpy((char *)out + done * size,
			       range + (addresses[done] - addresses[first]), size);
	}
	bh_gather(memory, addresses + done, count - done, size, (char *)out + done * size);
}

size_t bh_count_up_to(const void *elements, size_t count, size_t stride, bh_addr address)
{
	size_t low = 0;
	while (low < count) {
		size_t middle = low + (count - low) / 2;
		if (bh_load(elements, middle * stride, sizeof(bh_addr)) <= address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

void bh_spans_merge(bh_spans *spans)
{
	BH_SORT(*spans, bh_compare_words);
	size_t kept = 0;
	BH_EACH(span, *spans) {
		struct bh_span *last = kept ? &spans->at[kept - 1] : NULL;
		if (last && span->start <= bh_span_end(*last))
			last->size = bh_max(bh_span_end(*last), bh_span_end(*span)) - last->start;
		else
			spans->at[kept++] = *span;
	}
	spans->count = kept;
}

bool bh_spans_hold(const bh_spans *merged, bh_addr address)
{
	size_t count = BH_COUNT_UP_TO(*merged, address);
	return count && bh_span_holds(merged->at[count - 1], address, 1);
}
