// Reads its input as a trace, for the text report, the page and the profile.
#include "output/text/trace.h"
#include "output/html/html.h"
#include "output/pprof/profiles.h"
#include "shared/entry.h"
#include "shared/mutate.h"
#include "shared/study.h"
#include "trace/events.h"

#include <unistd.h>

static struct bh_error *print_event(void *report, json_t *event)
{
	bh_report_event(report, event);
	return NULL;
}

static struct bh_error *print(const char *path)
{
	struct bh_trace_report report = {.page = page_to_nowhere(), .folds_repeats = true};
	struct bh_error *error = bh_trace_read(path, print_event, &report, &(bool){false});
	bh_trace_report_deinit(&report);
	fclose(report.page.out);
	return error;
}

static struct bh_error *make_page(const char *path, struct bh_output *output)
{
	struct bh_html html;
	bh_html_init(&html, false);
	struct bh_error *error = bh_html_trace(&html, path, 1, &(bool){false});
	error = error ? error : bh_html_write(&html, output);
	bh_html_deinit(&html);
	return error;
}

static struct bh_error *make_profile(const char *path, struct bh_output *output)
{
	struct bh_pprof profile;
	bh_strings warnings = {0};
	struct bh_error *error = bh_profile_trace(&profile, path, "elixir", &warnings);
	BH_EACH(warning, warnings)
		bh_pprof_comment(&profile, *warning);
	error = error ? error : bh_pprof_write(&profile, output);
	bh_pprof_deinit(&profile);
	bh_strings_deinit(&warnings);
	return error;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = file_of(data, size);
	BH_AUTO_FREE char *path = bh_format("/proc/self/fd/%d", fd);
	struct bh_output nowhere;
	if (bh_output_init(&nowhere, "/dev/null"))
		abort();
	struct bh_error *error = print(path);
	if (!error) {
		bh_error_destroy(make_page(path, &nowhere));
		error = make_profile(path, &nowhere);
	}
	bh_error_destroy(error);
	bh_output_deinit(&nowhere);
	close(fd);
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	return mutate_lines(data, size, max_size, seed);
}
