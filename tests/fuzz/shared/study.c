#include "study.h"

#include "analysis/diagnosis/judge.h"
#include "output/html/html.h"
#include "output/pprof/profiles.h"
#include "output/text/reports.h"
#include "redact/redact.h"
#include "source/kind.h"
#include "walks.h"

#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#define WALKED_PROCESSES 4
#define SHOWN_ROWS 20

static void ignore_progress(struct bh_observer *self, const char *what, uint64_t done,
			    uint64_t total)
{
	(void)self, (void)what, (void)done, (void)total;
}

struct bh_options study_options(uint64_t max_memory_bytes)
{
	static struct bh_observer observer = {.progress = ignore_progress};
	return (struct bh_options){
		.jobs = 1, .max_memory_bytes = max_memory_bytes, .observer = &observer};
}

struct bh_page page_to_nowhere(void)
{
	struct bh_page page = {fopen("/dev/null", "we"), false, 100};
	if (!page.out)
		abort();
	return page;
}

int file_of(const void *bytes, size_t size)
{
	int fd = memfd_create("input", MFD_CLOEXEC);
	if (fd < 0 || !bh_file_write(fd, bytes, size))
		abort();
	return fd;
}

static struct bh_error *walk(void *context, struct bh_process *process, unsigned worker)
{
	(void)context, (void)worker;
	if (bh_has_terms(&process->vitals))
		use_every_walk(process);
	return NULL;
}

void study_process(struct bh_source *source, struct bh_listing listing)
{
	bh_error_destroy(bh_source_load(source, listing, walk, NULL));
}

static struct bh_error *judge(struct bh_source *source, const struct bh_report *report)
{
	struct bh_verdict verdict = {0};
	struct bh_verdict_plan plan = {
		{{bh_verdict_view(report->spelling.style)}, .with_binary_rows = true}, UINT32_MAX};
	struct bh_error *error = bh_judge_as_planned(&verdict, source, &plan, NULL);
	if (!error)
		bh_report_verdict(report, &verdict);
	const struct bh_process_table *processes = &verdict.reading.processes;
	for (size_t i = 0; i < bh_min(processes->rows.count, WALKED_PROCESSES); i++) {
		const struct bh_process_row *row = &processes->rows.at[i];
		if (!error && row->detail)
			bh_report_process(report, row, NULL);
		study_process(source, bh_listing_of(&row->vitals));
	}
	bh_verdict_deinit(&verdict);
	return error;
}

static struct bh_error *list_stores(struct bh_source *source, const struct bh_report *report)
{
	struct bh_reading reading = {0};
	struct bh_reading_plan plan = {{{report->spelling.style, SHOWN_ROWS, 8}, BH_UNKNOWN},
				       .with_binary_rows = true};
	struct bh_error *error = bh_reading_init(&reading, source, &plan, false);
	if (!error) {
		bh_report_memory(report, &reading);
		bh_report_binaries(report, &reading);
		bh_report_tables(report, &reading);
	}
	bh_reading_deinit(&reading);
	return error;
}

static struct bh_error *make_page(struct bh_source *source, const struct bh_report *report)
{
	struct bh_html html;
	struct bh_excerpt excerpt = {0};
	bh_html_init(&html, true);
	struct bh_error *error =
		bh_excerpt_init(&excerpt, source, report->spelling.style, SHOWN_ROWS);
	if (!error)
		bh_html_node(&html, &excerpt);
	bh_excerpt_deinit(&excerpt);
	bh_html_deinit(&html);
	return error;
}

static struct bh_error *make_profile(struct bh_source *source, const struct bh_report *report)
{
	struct bh_retention retention;
	struct bh_pprof profile = {0};
	struct bh_error *error =
		bh_retention_init(&retention, source, report->spelling.style, NULL);
	if (!error)
		bh_profile_retention(&profile, &retention);
	bh_pprof_deinit(&profile);
	bh_retention_deinit(&retention);
	return error;
}

static struct bh_error *redact(struct bh_source *source, const struct bh_report *report)
{
	(void)report;
	int fd = file_of("", 0);
	BH_AUTO_FREE char *path = bh_format("/proc/self/fd/%d", fd);
	struct bh_error *error = bh_redact(source, NULL, path, &(struct bh_saved){0});
	close(fd);
	return error;
}

enum study study_for(const uint8_t *data, size_t size)
{
	return XXH3_64bits(data, size) % STUDIES;
}

void study_source(struct bh_source *source, enum study study)
{
	static struct bh_error *(*const studies[STUDIES])(
		struct bh_source *, const struct bh_report *) = {judge, list_stores, make_page,
								 make_profile, redact};
	struct bh_report report = {
		.page = page_to_nowhere(),
		.source = source,
		.spelling = {.node = bh_source_node(source), .style = {.show_data = true}},
		.limit = SHOWN_ROWS};
	source->argument = bh_format("input");
	report.about = bh_describe_source(source, report.spelling.style);
	bh_error_destroy(studies[study](source, &report));
	bh_source_conclude(source);
	fclose(report.page.out);
}
