// Its input is patches to one core of a busy VM, which BEAMHEAP_IMAGE names. It favours the
// threads' registers and what is read of the processes that they were running.
#include "shared/entry.h"
#include "shared/patches.h"
#include "shared/study.h"
#include "source/core/capture.h"
#include "source/core/core.h"
#include "source/file/input.h"

#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#define MAX_MEMORY (64 * BH_MIB)
#define STUDIED_SHARE 8 // of the inputs; the others are quicker, and read only what was running

static struct image image;
static int file;
static bh_listings running;
static bool (*read_core)(struct bh_memory *self, bh_addr address, size_t size, void *out);

static bool read_and_note(struct bh_memory *self, bh_addr address, size_t size, void *out)
{
	const struct bh_core *core = BH_CONTAINER(self, struct bh_core, memory);
	if (bh_core_holds(core, address)) {
		const struct bh_core_run *run =
			&core->runs.at[BH_COUNT_UP_TO(core->runs, address) - 1];
		uint64_t within = address - run->span.start;
		image_aim(&image, key_of_callers(),
			  (struct bh_span){run->offset + within,
					   bh_min(size, run->span.size - within)});
	}
	return read_core(self, address, size, out);
}

static void note_reads(struct bh_memory *memory)
{
	read_core = memory->read;
	memory->read = read_and_note;
}

static struct bh_error *open_source(struct bh_source **source)
{
	struct bh_options options = study_options(MAX_MEMORY);
	return bh_core_open(dup(file), &options, source);
}

static struct bh_error *note_running(void *context, struct bh_process *process, unsigned worker)
{
	(void)context, (void)worker;
	const struct bh_vitals *vitals = &process->vitals;
	if (vitals->status == BH_RUNNING || vitals->status == BH_COLLECTING)
		BH_PUSH(running, bh_listing_of(vitals));
	return NULL;
}

static void read_running(struct bh_source *source)
{
	BH_EACH(listing, running)
		study_process(source, *listing);
}

// The kernel writes the notes first, and gcore last.
static void aim_at_registers(const struct bh_core *core)
{
	const struct bh_core_run *last = &BH_LAST(core->runs);
	const struct bh_span ends[] = {
		{0, core->runs.at[0].offset},
		{last->offset + last->span.size, image.size - last->offset - last->span.size}};
	size_t size = bh_architecture_of(core->processor)->register_count * BH_WORD;
	BH_EACH(thread, core->threads) {
		for (size_t i = 0; i < BH_COUNT(ends); i++) {
			const char *found = memmem(image.bytes + ends[i].start, ends[i].size,
						   thread->words, size);
			// A few aims between them, as most threads sleep.
			if (found)
				image_aim(&image, 1 + (uint64_t)(thread - core->threads.at) % 8,
					  (struct bh_span){(uint64_t)(found - image.bytes), size});
		}
	}
}

static struct bh_error *aim_at_finding_the_vm(void)
{
	struct bh_options options = study_options(MAX_MEMORY);
	struct bh_core core;
	struct bh_capture capture = {0};
	struct bh_error *error = bh_core_init(&core, dup(file));
	note_reads(&core.memory);
	if (!error)
		error = bh_capture_init_dump(&capture, &core, &options);
	bh_capture_deinit(&capture);
	bh_core_deinit(&core);
	return error;
}

static uint64_t any_size(struct bh_bytes start)
{
	(void)start;
	return UINT64_MAX;
}

// Being compressed, it is unpacked into a file of our own.
static struct bh_error *unpack(const char *path)
{
	struct bh_input input;
	BH_TRY(bh_input_open(&input, path, any_size, BH_GIB));
	file = input.fd;
	image.size = (size_t)lseek(file, 0, SEEK_END);
	image.bytes = input.is_compressed
			      ? mmap(NULL, image.size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
			      : MAP_FAILED;
	return image.bytes == MAP_FAILED
		       ? bh_error_create(BH_FAILED, "%s is not a compressed core", path)
		       : NULL;
}

static struct bh_error *load(const char *path)
{
	struct bh_source *source = NULL;
	BH_TRY(unpack(path));
	BH_TRY(open_source(&source));
	BH_TRY(bh_source_visit(source, NULL, note_running, NULL));
	if (!running.count)
		return bh_error_create(BH_FAILED, "no process was running in %s", path);
	note_reads(bh_source_node(source)->memory);
	aim_at_registers(BH_CONTAINER(bh_source_node(source)->memory, struct bh_core, memory));
	read_running(source);
	image.favoured_count = image.aims.count;
	study_source(source, STUDY_VERDICT);
	bh_source_destroy(source);
	return aim_at_finding_the_vm();
}

int LLVMFuzzerInitialize(int *argc, char ***argv) // NOLINT(readability-non-const-parameter)
{
	(void)argc, (void)argv;
	image_load(load);
	return 0;
}

// With STUDIES, it reads what was running.
static void try_study(enum study study)
{
	struct bh_source *source = NULL;
	struct bh_error *error = open_source(&source);
	if (!error && study < STUDIES)
		study_source(source, study);
	else if (!error)
		read_running(source);
	bh_error_destroy(error);
	bh_source_destroy(source);
}

static void use(const uint8_t *data, size_t size)
{
	bool is_studied = XXH3_64bits(data, size) / STUDIES % STUDIED_SHARE == 0;
	for (enum study study = 0; study <= STUDIES; study++) {
		if (!size || study == (is_studied ? study_for(data, size) : STUDIES))
			try_study(study);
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
