// Gives the verdict on its input as a crash dump, and then prints the terms of the first processes.
#include "text/dump/dump.h"
#include "analysis/verdict.h"
#include "base/file.h"
#include "model/print.h"
#include "source/dumped.h"

#include <sys/mman.h>
#include <unistd.h>

#define PRINTED_PROCESSES 4

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void ignore_progress(struct bh_observer *self, const char *what, uint64_t done,
			    uint64_t total)
{
	(void)self, (void)what, (void)done, (void)total;
}

static struct bh_error *look_into(void *context, struct bh_process *process, unsigned worker)
{
	(void)context, (void)worker;
	struct bh_view view = {{.show_data = true}, 5, 4};
	struct bh_marks marks;
	struct bh_detail detail;
	bh_marks_init(&marks, process);
	struct bh_error *error = bh_detail_init(&detail, &marks, &view);
	bh_detail_deinit(&detail);
	bh_marks_deinit(&marks);
	BH_AUTO_TEXT bh_text text = {0};
	BH_EACH(frame, process->frames) {
		for (size_t i = 0; i < bh_min(frame->slot_count, 8); i++)
			bh_print_preview(&text, process, view.style, frame->slots[i], 400);
	}
	return error;
}

static void study(struct bh_source *source)
{
	struct bh_verdict verdict = {0};
	source->argument = bh_format("input");
	bh_error_destroy(bh_verdict_init(&verdict, source, (struct bh_style){0}, NULL));
	const struct bh_census *census = &verdict.inventory.census;
	for (size_t i = 0; i < bh_min(census->rows.count, PRINTED_PROCESSES); i++) {
		const struct bh_vitals *vitals = &census->rows.at[i].vitals;
		if (bh_has_terms(vitals))
			bh_error_destroy(bh_source_load(
				source,
				(struct bh_listing){vitals->pid, vitals->name, vitals->handle},
				look_into, NULL));
	}
	bh_verdict_deinit(&verdict);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (!bh_dump_recognise((struct bh_bytes){(const char *)data, size}))
		return 0;
	struct bh_observer observer = {.progress = ignore_progress};
	struct bh_options options = {.jobs = 1, .max_memory_bytes = BH_GIB, .observer = &observer};
	struct bh_source *source = NULL;
	int fd = memfd_create("input", MFD_CLOEXEC);
	if (!bh_file_write(fd, data, size))
		abort();
	struct bh_error *error = bh_dumped_open(fd, &options, &source);
	if (!error)
		study(source);
	bh_error_destroy(error);
	bh_source_destroy(source);
	close(fd);
	return 0;
}
