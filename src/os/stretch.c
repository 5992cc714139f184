#include "os/stretch.h"

#include <string.h>

static bool read_stretch(struct bh_memory *self, bh_addr address, size_t size, void *out)
{
	struct bh_stretch *stretch = BH_CONTAINER(self, struct bh_stretch, memory);
	if (!bh_span_holds(stretch->span, address, size))
		return bh_read(stretch->behind, address, size, out);
	memcpy(out, stretch->bytes + (address - stretch->span.start), size);
	return true;
}

void bh_stretch_init(struct bh_stretch *stretch, struct bh_memory *behind, struct bh_span span)
{
	bool is_copied = span.size && span.size <= sizeof(stretch->bytes) &&
			 bh_read(behind, span.start, span.size, stretch->bytes);
	stretch->memory = (struct bh_memory){.read = read_stretch};
	stretch->behind = behind;
	stretch->span = is_copied ? span : (struct bh_span){0};
}
