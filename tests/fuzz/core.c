// Parses its input as a core, and asks it all that a source does before it looks for a VM.
#include "os/core.h"

#include "os/core_program.h"
#include "shared/entry.h"
#include "shared/study.h"

static void read_edges(struct bh_core *core)
{
	char bytes[64];
	bh_addr end = 0;
	BH_EACH(mapping, core->mappings) {
		if (mapping->span.start < end || !mapping->name)
			abort();
		end = bh_span_end(mapping->span);
		bh_read(&core->memory, mapping->span.start, sizeof(bytes), bytes);
		bh_read(&core->memory, end - sizeof(bytes) / 2, sizeof(bytes), bytes);
	}
}

static void examine(struct bh_core *core, const struct bh_executable *executable)
{
	BH_AUTO_TEXT bh_text data = {0};
	bh_spans used = {0};
	free(bh_core_describe_cut(core));
	bh_core_program_data(core, &data);
	if (core->program) {
		free(bh_core_compare(core, executable));
		bh_core_adopt(core, executable);
	}
	read_edges(core);
	bh_error_destroy(bh_core_list_used(core, study_options(0).observer, &used));
	free(used.at);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bh_core core;
	struct bh_error *error = bh_core_init(&core, file_of(data, size));
	// The input stands in for the executable too.
	struct bh_executable executable = {(const char *)data,
					   size,
					   {(const char *)data, size},
					   .data = {core.entry, BH_PAGE}};
	if (!error)
		examine(&core, &executable);
	bh_error_destroy(error);
	bh_core_deinit(&core);
	return 0;
}
