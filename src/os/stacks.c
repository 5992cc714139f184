// The memory map does not show where a stack begins or ends. The kernel joins it to the mapping
// above, and from glibc 2.42 to the one below too, since its guard is then no mapping of its own
// (MADV_GUARD_INSTALL).
//
// But each thread has a descriptor at the top of its stack, which holds the stack's start and size,
// and the descriptors are on rings. The heads of those are variables of the dynamic linker, or of
// libpthread before glibc 2.33. All of it is found by its shape, since the offsets vary.
#include "os/stacks.h"

#include "base/text.h"
#include "os/window.h"

#define LARGEST_DATA (64 * BH_KIB)
#define DESCRIPTOR_BYTES 2560 // from its links on, at most
#define LARGEST_TOP BH_MIB    // the descriptor, and on arm64 the thread's variables above it
#define MOST_THREADS (1 << 18)

enum {
	NEXT,
	PREVIOUS
};

struct search {
	struct bh_window window;
	const bh_mappings *mappings;
	bh_spans *stacks;
	uint64_t steps_left;
};

static bool is_anonymous(const bh_mappings *mappings, bh_addr address)
{
	const struct bh_mapping *mapping = bh_mappings_find(mappings, address);
	return mapping && !mapping->inode;
}

static void add_stack(struct search *search, bh_addr links)
{
	for (bh_addr at = links; at < links + DESCRIPTOR_BYTES; at += BH_WORD) {
		const uint64_t *words = bh_window_at(&search->window, at, 2 * BH_WORD);
		if (!words)
			return;
		struct bh_span stack = {.start = words[0], .size = words[1]};
		if ((stack.start | stack.size) % BH_PAGE == 0 && stack.start < at &&
		    bh_span_end(stack) - at - 1 < LARGEST_TOP &&
		    is_anonymous(search->mappings, stack.start)) {
			BH_PUSH(*search->stacks, stack);
			return;
		}
	}
}

// False if it does not lead back to its head: it is no ring, or a thread came or went.
static bool follow_ring(struct search *search, bh_addr head, bh_addr first, size_t way)
{
	uint64_t links[2];
	for (bh_addr from = head, at = first; at != head; from = at, at = links[way]) {
		if (!search->steps_left || at % BH_WORD || !is_anonymous(search->mappings, at) ||
		    !bh_read(search->window.memory, at, sizeof(links), links) ||
		    links[NEXT + PREVIOUS - way] != from)
			return false;
		search->steps_left--;
		add_stack(search, at);
	}
	return true;
}

static void search_data(struct search *search, struct bh_span data)
{
	BH_AUTO_FREE uint64_t *words = bh_alloc(data.size, 1);
	if (!bh_read(search->window.memory, data.start, data.size, words))
		return;
	for (size_t i = 0; i + PREVIOUS < data.size / BH_WORD; i++) {
		bh_addr head = data.start + i * BH_WORD;
		if (is_anonymous(search->mappings, words[i + PREVIOUS]) &&
		    !follow_ring(search, head, words[i + NEXT], NEXT))
			follow_ring(search, head, words[i + PREVIOUS], PREVIOUS);
	}
}

void bh_list_thread_stacks(struct bh_memory *memory, const bh_mappings *mappings, bh_spans *stacks)
{
	const struct bh_residency none = {0};
	struct search search = {.mappings = mappings, .stacks = stacks, .steps_left = MOST_THREADS};
	bh_window_init(&search.window, memory, &none);
	BH_EACH(mapping, *mappings) {
		const char *name = basename(mapping->name);
		if (mapping->permissions[1] == 'w' && mapping->span.size <= LARGEST_DATA &&
		    (bh_starts_with(name, "ld-") || bh_starts_with(name, "libpthread")))
			search_data(&search, mapping->span);
	}
	bh_window_deinit(&search.window);
	bh_spans_merge(stacks);
}
