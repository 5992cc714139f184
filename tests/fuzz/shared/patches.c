#include "patches.h"

#include "mutate.h"

#include <execinfo.h>
#include <stdio.h>

// A run is slow, so each tries many.
#define MOST_NEW_PATCHES 128
#define MOST_FAVOURED_PATCHES 8
#define KEY_FRAMES 5 // the sanitizer's, ours, the target's hook, and two of the reader's

struct patch {
	uint64_t offset, word;
};

void image_load(struct bh_error *(*load)(const char *path))
{
	const char *path = getenv("BEAMHEAP_IMAGE");
	struct bh_error *error =
		path ? load(path) : bh_error_create(BH_USAGE, "BEAMHEAP_IMAGE has to name a file");
	if (error) {
		fprintf(stderr, "%s\n", error->message);
		exit(2);
	}
}

void image_aim(struct image *image, uint64_t key, struct bh_span span)
{
	if (span.size < BH_WORD)
		return;
	bh_spans *aim = BH_INDEXED(image->aims, &image->aim_index, key, (bh_spans){0});
	BH_PUSH(*aim, span);
}

uint64_t key_of_callers(void)
{
	void *frames[KEY_FRAMES];
	uint64_t key = 0;
	for (int left = backtrace(frames, KEY_FRAMES); left--;)
		key = bh_mix(key, (uintptr_t)frames[left]);
	return key;
}

// Leaves the old word in the patch, so that doing it again undoes it.
static void exchange(struct image *image, struct patch *patch)
{
	if (patch->offset > image->size - BH_WORD)
		return;
	uint64_t old = bh_load(image->bytes, patch->offset, BH_WORD);
	memcpy(image->bytes + patch->offset, &patch->word, BH_WORD);
	patch->word = old;
}

void image_try(struct image *image, const uint8_t *data, size_t size,
	       void (*use)(const uint8_t *data, size_t size))
{
	size_t count = size / sizeof(struct patch);
	BH_AUTO_FREE struct patch *patches = bh_alloc(count, sizeof(*patches));
	for (size_t i = 0; i < count; i++) {
		memcpy(&patches[i], data + i * sizeof(*patches), sizeof(*patches));
		exchange(image, &patches[i]);
	}
	use(data, count * sizeof(*patches));
	while (count)
		exchange(image, &patches[--count]);
}

static struct patch make_patch(const struct image *image, struct fake *dice, size_t aim_count)
{
	const bh_spans *aim = &image->aims.at[fake_random(dice, aim_count)];
	struct bh_span span = aim->at[fake_random(dice, aim->count)];
	const char *words = image->bytes + span.start;
	size_t index = pick_word(dice, words, span.size / BH_WORD);
	return (struct patch){span.start + index * BH_WORD,
			      wrong_word(dice, words, span.size / BH_WORD, index)};
}

// Half of the old patches go, lest one that ends the reading early hide all that come later.
size_t mutate_patches(const struct image *image, uint8_t *data, size_t size, size_t max_size,
		      unsigned seed)
{
	struct fake dice = {.seed = seed};
	struct patch patch;
	size_t end = 0;
	for (size_t at = 0; at + sizeof(patch) <= size; at += sizeof(patch)) {
		memmove(data + end, data + at, sizeof(patch));
		end += fake_random(&dice, 2) * sizeof(patch);
	}
	bool is_favouring = image->favoured_count && fake_random(&dice, 2);
	size_t aim_count = is_favouring ? image->favoured_count : image->aims.count;
	uint64_t most =
		is_favouring ? MOST_FAVOURED_PATCHES : MOST_NEW_PATCHES >> fake_random(&dice, 4);
	for (uint64_t left = 1 + fake_random(&dice, most); left && end + sizeof(patch) <= max_size;
	     left--, end += sizeof(patch)) {
		patch = make_patch(image, &dice, aim_count);
		memcpy(data + end, &patch, sizeof(patch));
	}
	return end;
}
