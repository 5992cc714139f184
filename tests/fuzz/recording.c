// Reads its input as the lines of a recording, and tells their summary as text, as JSON and on the
// page. A line that opens an object is given its checksum, which a fuzzer would never guess.
// BEAMHEAP_IMAGE names a snapshot from a recorder, which some of the inputs have beside them.
#include "output/json/recording.h"
#include "output/html/html.h"
#include "output/text/recording.h"
#include "shared/entry.h"
#include "shared/mutate.h"
#include "shared/patches.h"
#include "shared/study.h"
#include "watch/recording/folder.h"
#include "watch/summary/tell.h"

#include <unistd.h>
#include <xxhash.h>

#define SNAPSHOT_SHARE 8 // of the inputs: it takes longer than all else
#define SHOWN_ROWS 20

static char *folder, *segment_path, *snapshot_path, *image_path;

static void remove_folder(void)
{
	unlink(segment_path);
	unlink(snapshot_path);
	rmdir(folder);
}

static struct bh_error *make_folder(const char *image)
{
	folder = bh_format("%s/beamheap-fuzz-XXXXXX", bh_scratch_folder());
	image_path = realpath(image, NULL);
	if (!image_path || !mkdtemp(folder))
		return bh_error_system("cannot make a folder for %s", image);
	segment_path = bh_folder_path(folder, BH_SEGMENT, 1);
	snapshot_path = bh_format("%s/%s", folder, basename(image));
	atexit(remove_folder);
	return NULL;
}

int LLVMFuzzerInitialize(int *argc, char ***argv) // NOLINT(readability-non-const-parameter)
{
	(void)argc, (void)argv;
	image_load(make_folder);
	return 0;
}

static int seal(const uint8_t *data, size_t size)
{
	BH_AUTO_FREE char *input = bh_format("%.*s", (int)size, size ? (const char *)data : "");
	BH_AUTO_TEXT bh_text segment = {0};
	char *rest = input;
	for (char *line = strsep(&rest, "\n"); line; line = strsep(&rest, "\n")) {
		if (*line == '{')
			bh_line_seal(&segment, line);
		else
			bh_text_printf(&segment, "%s%s", line, rest ? "\n" : "");
	}
	return file_of(segment.at, segment.count);
}

static void present(struct bh_summary *summary)
{
	struct bh_report report = {
		.page = page_to_nowhere(),
		.about = summary->about,
		.spelling = {.node = summary->about.node, .style = summary->style},
		.limit = SHOWN_ROWS};
	struct bh_json json;
	struct bh_html html;
	bh_report_summary(&report, summary);
	bh_json_begin(&json, report.page.out, &summary->about, summary->style);
	bh_json_story(&json, summary, SHOWN_ROWS);
	bh_json_incidents(&json, summary, SHOWN_ROWS);
	bh_json_end(&json);
	fclose(report.page.out);
	bh_html_init(&html, true);
	bh_html_recording(&html, summary, SHOWN_ROWS);
	bh_html_deinit(&html);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = seal(data, size);
	BH_AUTO_FREE char *path = bh_format("/proc/self/fd/%d", fd);
	unlink(segment_path);
	unlink(snapshot_path);
	if (symlink(path, segment_path) ||
	    (XXH3_64bits(data, size) % SNAPSHOT_SHARE == 0 && symlink(image_path, snapshot_path)))
		abort();
	struct bh_options options = study_options(BH_GIB);
	struct bh_summary summary;
	struct bh_error *error = bh_summary_init(&summary, folder, (struct bh_incident_choice){0},
						 (struct bh_style){.show_data = true}, true);
	if (!error) {
		bh_summary_tell(&summary, &options);
		bh_summary_tell_others(&summary, &options);
		present(&summary);
	}
	bh_error_destroy(error);
	bh_summary_deinit(&summary);
	close(fd);
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	return mutate_lines(data, size, max_size, seed);
}
