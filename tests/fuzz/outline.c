// Its input is the stream of a redacted snapshot, as `zstd -dc` gives it, so that no checksum
// stands in the way. Gives the verdict on it, and exports the first processes.
#include "analysis/verdict.h"
#include "output/export.h"
#include "snapshot/writer.h"
#include "source/stored.h"

#include <sys/mman.h>
#include <unistd.h>

#define EXPORTED_PROCESSES 4

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ignore_progress(struct bh_observer *self, const char *what, uint64_t done,
			    uint64_t total)
{
	(void)self, (void)what, (void)done, (void)total;
}

// The directory begins where its last unit ends.
static struct bh_error *pack(struct bh_writer *writer, const uint8_t *data, size_t size)
{
	struct bh_unit_entry unit = {0};
	if (size >= sizeof(unit))
		memcpy(&unit, data + size - sizeof(unit), sizeof(unit));
	for (uint64_t at = unit.offset + unit.size, end = 0;
	     size >= sizeof(unit) && at <= size - sizeof(unit); at += sizeof(unit)) {
		memcpy(&unit, data + at, sizeof(unit));
		if (unit.offset < end ||
		    !bh_span_holds((struct bh_span){0, size}, unit.offset, unit.size))
			continue;
		end = unit.offset + unit.size;
		BH_TRY(bh_writer_add(writer, unit, data + unit.offset, unit.size));
	}
	return bh_writer_commit(writer);
}

static struct bh_error *export_both(void *context, struct bh_process *process, unsigned worker)
{
	(void)worker;
	for (int is_etf = 0; is_etf <= 1; is_etf++)
		BH_TRY(bh_export_process(&(struct bh_export){context, is_etf, BH_MIB}, process));
	return NULL;
}

static void study(struct bh_source *source)
{
	struct bh_verdict verdict = {0};
	struct bh_output nowhere;
	struct bh_style style = {.show_data = true};
	source->argument = bh_format("input");
	bh_error_destroy(bh_verdict_init_planned(
		&verdict, source,
		&(struct bh_verdict_plan){{{bh_verdict_view(style)}, .with_binary_rows = true},
					  UINT32_MAX},
		NULL));
	bh_error_destroy(bh_output_init(&nowhere, "/dev/null"));
	const struct bh_census *census = &verdict.inventory.census;
	for (size_t i = 0; i < bh_min(census->rows.count, EXPORTED_PROCESSES); i++) {
		const struct bh_vitals *vitals = &census->rows.at[i].vitals;
		bh_error_destroy(bh_source_load(
			source, (struct bh_listing){vitals->pid, vitals->name, vitals->handle},
			export_both, &nowhere));
	}
	bh_output_deinit(&nowhere);
	bh_verdict_deinit(&verdict);
}

// Returns whether the input opened.
static bool try_stream(const uint8_t *data, size_t size)
{
	struct bh_observer observer = {.progress = ignore_progress};
	struct bh_options options = {
		.jobs = 1, .max_memory_bytes = 64 * BH_MIB, .observer = &observer};
	struct bh_source *source = NULL;
	struct bh_writer writer;
	int fd = memfd_create("input", MFD_CLOEXEC);
	if (bh_writer_init(&writer, "/dev/null", BH_OUTLINE_VERSION, 1) ||
	    dup2(fd, writer.output.fd) < 0 || pack(&writer, data, size))
		abort();
	bh_writer_deinit(&writer);
	struct bh_error *error = bh_stored_open(fd, &options, &source);
	if (!error)
		study(source);
	bh_source_destroy(source);
	bool is_open = !error;
	bh_error_destroy(error);
	return is_open;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	try_stream(data, size);
	return 0;
}
