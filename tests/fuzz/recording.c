// Reads its input as the lines of a recording, and finds the episode in them. A line that opens an
// object is given its checksum, which a fuzzer would never guess.
#include "analysis/episode.h"
#include "shared/entry.h"
#include "shared/mutate.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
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
	struct bh_recording *recording = bh_recording_create("");
	bh_error_destroy(
		bh_recording_parse(recording, "", (struct bh_bytes){segment.at, segment.count}));
	if (recording->runs.count) {
		struct bh_episode episode;
		bh_episode_init(&episode, recording);
		bh_episode_deinit(&episode);
	}
	bh_recording_destroy(recording);
	return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	return mutate_lines(data, size, max_size, seed);
}
