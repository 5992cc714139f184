// Its input is patches to the stream of one snapshot of a whole node, which BEAMHEAP_IMAGE names.
#include "shared/entry.h"
#include "shared/patches.h"
#include "shared/stream.h"
#include "source/snapshot/snapshot.h"

static struct image image;
static bool (*read_snapshot)(struct bh_memory *self, bh_addr address, size_t size, void *out);

static bool read_and_note(struct bh_memory *self, bh_addr address, size_t size, void *out)
{
	const struct bh_snapshot *snapshot = BH_CONTAINER(self, struct bh_snapshot, memory);
	if (!read_snapshot(self, address, size, out))
		return false;
	if (!size)
		return true;
	const struct bh_stored_span *stored =
		&snapshot->spans.at[BH_COUNT_UP_TO(snapshot->spans, address) - 1];
	uint64_t within = address - stored->span.start;
	image_aim(&image, key_of_callers(),
		  (struct bh_span){stored->offset + within,
				   bh_min(size, stored->span.size - within)});
	return true;
}

static struct bh_error *load(const char *path)
{
	bh_text stream = {0};
	BH_TRY(stream_load(path, &stream));
	image = (struct image){stream.at, stream.count};
	unit_entries units = stream_units(image.bytes, image.size);
	BH_EACH(unit, units) {
		// The processes make a few aims between them.
		if (unit->kind == BH_UNIT_PROCESS || unit->kind == BH_UNIT_RESIDENT)
			image_aim(&image, 1 + (uint64_t)(unit - units.at) % 8,
				  (struct bh_span){unit->offset, unit->size});
	}
	free(units.at);
	struct bh_source *source = stream_open(BH_MEMORY_VERSION, image.bytes, image.size);
	if (!source || !bh_source_has(source, BH_HAS_NODE))
		return bh_error_create(BH_FAILED, "%s is not a snapshot of a whole node", path);
	read_snapshot = bh_source_node(source)->memory->read;
	bh_source_node(source)->memory->read = read_and_note;
	study_source(source, STUDY_VERDICT);
	bh_source_destroy(source);
	return NULL;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) // NOLINT(readability-non-const-parameter)
{
	(void)argc, (void)argv;
	image_load(load);
	return 0;
}

// The sound image gets every study, so that what a mutant adds to the coverage is its own.
static void use(const uint8_t *data, size_t size)
{
	for (enum study study = 0; study < STUDIES; study++) {
		if (!size || study == study_for(data, size))
			stream_try(BH_MEMORY_VERSION, image.bytes, image.size, study);
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	image_try(&image, data, size, use);
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	return mutate_patches(&image, data, size, max_size, seed);
}
