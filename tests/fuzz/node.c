// Its input is patches to the stream of one snapshot of a whole node, which BEAMHEAP_IMAGE names.
// Little of a node is ever looked at, so the mutator aims at what was read of the sound image.
#include "base/map.h"
#include "shared/entry.h"
#include "shared/mutate.h"
#include "shared/stream.h"
#include "snapshot/snapshot.h"

// A run is slow, so each tries many.
#define MOST_NEW_PATCHES 128

struct patch {
	uint64_t offset, word;
};

// An aim is the places in the stream that one line of code read. Each aim has the same chance, so
// the allocators' few structures are hit as often as the thousands of atoms.
static struct {
	bh_text stream;
	BH_VEC(bh_spans) aims;
	struct bh_map aim_index;
	bool (*read)(struct bh_memory *self, bh_addr address, size_t size, void *out);
} image;

static void add_aim(uint64_t key, uint64_t offset, uint64_t size)
{
	if (size < BH_WORD)
		return;
	bh_spans *aim = BH_INDEXED(image.aims, &image.aim_index, key, (bh_spans){0});
	BH_PUSH(*aim, (struct bh_span){offset, size});
}

static bool read_and_note(struct bh_memory *self, bh_addr address, size_t size, void *out)
{
	const struct bh_snapshot *snapshot = BH_CONTAINER(self, struct bh_snapshot, memory);
	if (!image.read(self, address, size, out))
		return false;
	if (!size)
		return true;
	const struct bh_stored_span *stored =
		&snapshot->spans.at[BH_COUNT_UP_TO(snapshot->spans, address) - 1];
	uint64_t within = address - stored->span.start;
	add_aim((uintptr_t)__builtin_return_address(0), stored->offset + within,
		bh_min(size, stored->span.size - within));
	return true;
}

static struct bh_error *load_image(const char *path)
{
	if (!path)
		return bh_error_create(BH_USAGE, "BEAMHEAP_IMAGE has to name a snapshot of a node");
	BH_TRY(stream_load(path, &image.stream));
	unit_entries units = stream_units(image.stream.at, image.stream.count);
	BH_EACH(unit, units) {
		// The processes make a few aims between them.
		if (unit->kind == BH_UNIT_PROCESS || unit->kind == BH_UNIT_RESIDENT)
			add_aim(1 + (uint64_t)(unit - units.at) % 8, unit->offset, unit->size);
	}
	free(units.at);
	struct bh_source *source =
		stream_open(BH_MEMORY_VERSION, image.stream.at, image.stream.count);
	if (!source || source->facts.is_one_process)
		return bh_error_create(BH_FAILED, "%s is not a snapshot of a whole node", path);
	image.read = source->node->memory->read;
	source->node->memory->read = read_and_note;
	study_source(source, STUDY_VERDICT);
	bh_source_destroy(source);
	return NULL;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) // NOLINT(readability-non-const-parameter)
{
	(void)argc, (void)argv;
	struct bh_error *error = load_image(getenv("BEAMHEAP_IMAGE"));
	if (error) {
		fprintf(stderr, "%s\n", error->message);
		exit(2);
	}
	return 0;
}

// Leaves the old word in the patch, so that doing it again undoes it.
static void exchange(struct patch *patch)
{
	if (patch->offset > image.stream.count - BH_WORD)
		return;
	uint64_t old = bh_load(image.stream.at, patch->offset, BH_WORD);
	memcpy(image.stream.at + patch->offset, &patch->word, BH_WORD);
	patch->word = old;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	size_t count = size / sizeof(struct patch);
	BH_AUTO_FREE struct patch *patches = bh_alloc(count, sizeof(*patches));
	for (size_t i = 0; i < count; i++) {
		memcpy(&patches[i], data + i * sizeof(*patches), sizeof(*patches));
		exchange(&patches[i]);
	}
	// The sound image gets every study, so that what a mutant adds to the coverage is its own.
	for (enum study study = 0; study < STUDIES; study++) {
		if (!count || study == study_for(data, size))
			stream_try(BH_MEMORY_VERSION, image.stream.at, image.stream.count, study);
	}
	while (count)
		exchange(&patches[--count]);
	return 0;
}

static struct patch make_patch(struct fake *dice)
{
	const bh_spans *aim = &image.aims.at[fake_random(dice, image.aims.count)];
	struct bh_span span = aim->at[fake_random(dice, aim->count)];
	const char *words = image.stream.at + span.start;
	size_t index = pick_word(dice, words, span.size / BH_WORD);
	return (struct patch){span.start + index * BH_WORD,
			      wrong_word(dice, words, span.size / BH_WORD, index)};
}

// Half of the old patches go, lest one that ends the reading early hide all that come later.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	struct fake dice = {.seed = seed};
	struct patch patch;
	size_t end = 0;
	for (size_t at = 0; at + sizeof(patch) <= size; at += sizeof(patch)) {
		memmove(data + end, data + at, sizeof(patch));
		end += fake_random(&dice, 2) * sizeof(patch);
	}
	for (uint64_t left = 1 + fake_random(&dice, MOST_NEW_PATCHES);
	     left && end + sizeof(patch) <= max_size; left--, end += sizeof(patch)) {
		patch = make_patch(&dice);
		memcpy(data + end, &patch, sizeof(patch));
	}
	return end;
}
