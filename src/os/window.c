#include "os/window.h"

#define SHORTEST_REACH ((size_t)256)
#define LONGEST_REACH ((size_t)128 << 10)
#define NEAR ((uint64_t)8 << 10) // copying this much costs about what a system call does

void bh_window_init(struct bh_window *window, struct bh_memory *memory,
		    const struct bh_residency *residency)
{
	*window = (struct bh_window){.memory = memory,
				     .residency = residency,
				     .bytes = bh_alloc(LONGEST_REACH, 1),
				     .reach = SHORTEST_REACH};
}

void bh_window_deinit(struct bh_window *window)
{
	free(window->bytes);
}

bool bh_window_move(struct bh_window *window, bh_addr address, size_t size)
{
	bool is_near = address - window->span.start < window->span.size + NEAR;
	window->reach = is_near ? bh_min(window->reach * 4, LONGEST_REACH) : SHORTEST_REACH;
	struct bh_span ahead = bh_next_resident(window->residency, address);
	uint64_t room = ahead.start == address && !window->residency->is_assumed
				? ahead.size
				: BH_PAGE - address % BH_PAGE;
	size_t wanted = bh_max(size, bh_min(room, window->reach));
	window->span = (struct bh_span){address, 0};
	if (address % BH_WORD)
		return false;
	if (bh_read(window->memory, address, wanted, window->bytes)) {
		window->span.size = wanted;
	} else if (wanted > size && bh_read(window->memory, address, size, window->bytes)) {
		window->span.size = size;
		window->reach = SHORTEST_REACH;
	}
	return window->span.size;
}
