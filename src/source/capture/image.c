#include "source/capture/image.h"

#include "base/file.h"

#include <unistd.h>

static bool image_read(struct bh_memory *self, bh_addr address, size_t size, void *out)
{
	struct bh_image *image = BH_CONTAINER(self, struct bh_image, memory);
	for (size_t done = 0; done < size;) {
		bh_addr at = address + done;
		size_t count = BH_COUNT_UP_TO(image->pages.runs, at);
		const struct bh_page_run *run = count ? &image->pages.runs.at[count - 1] : NULL;
		bool is_held = run && at - run->address < run->source.size;
		size_t part = bh_min(size - done, is_held ? run->address + run->source.size - at
							  : BH_PAGE - at % BH_PAGE);
		char *to = (char *)out + done;
		const struct bh_mapping *mapping =
			is_held ? NULL : bh_mappings_find(&image->pages.mappings, at);
		if (is_held) {
			if (!bh_file_read_at(image->fd,
					     image->offsets.at[count - 1] + (at - run->address), to,
					     part))
				return false;
		} else if (mapping && mapping->permissions[1] == 'w' && !mapping->inode &&
			   image->pages.resident.count &&
			   !bh_spans_hold(&image->pages.swapped, at)) {
			memset(to, 0, part); // the page map showed that it was never touched
		} else if (!mapping || !bh_read(image->live, at, part, to)) {
			return false;
		}
		done += part;
	}
	return true;
}

struct bh_image *bh_image_create(struct bh_memory *live)
{
	struct bh_image *image = bh_alloc(1, sizeof(*image));
	*image = (struct bh_image){.memory = {.read = image_read}, .live = live, .fd = -1};
	return image;
}

void bh_image_destroy(struct bh_image *image)
{
	if (!image)
		return;
	if (image->fd >= 0)
		close(image->fd);
	bh_pages_deinit(&image->pages);
	free(image->offsets.at);
	free(image);
}
