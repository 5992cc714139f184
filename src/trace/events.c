#include "trace/events.h"

#include "base/units.h"

#include <inttypes.h>
#include <unistd.h>

#define LONGEST_LINE BH_MIB
#define LARGEST_UNPACKED (16 * BH_GIB)
#define OPENING "{\"event\""

static uint64_t most_bytes(struct bh_bytes start)
{
	return bh_trace_recognise(start) ? LARGEST_UNPACKED : 0;
}

// False at the end of the file. What is past the limit is dropped, which spoils an event.
static bool read_line(FILE *file, bh_text *line)
{
	int byte = 0;
	for (line->count = 0;
	     (byte = getc_unlocked(file)) != EOF && byte != '\n' && byte != '\r';) {
		if (line->count < LONGEST_LINE)
			BH_PUSH(*line, (char)byte);
	}
	int next = byte == '\r' ? getc_unlocked(file) : '\n';
	if (next != '\n')
		ungetc(next, file);
	return byte != EOF || line->count;
}

static struct bh_error *check_start(const json_t *event)
{
	json_int_t version = json_integer_value(json_object_get(event, "version"));
	if (version > BH_TRACE_VERSION)
		return bh_error_hint(
			bh_error_create(
				BH_FAILED,
				"it is a trace of version %lld, and this beamheap reads up to %d",
				version, BH_TRACE_VERSION),
			"Read it with a newer beamheap.");
	return version < 1 ? bh_error_create(BH_CORRUPT, "it does not begin as a trace does")
			   : NULL;
}

static struct bh_error *read_events(FILE *file, bh_take_event *take, void *context, bool *is_whole)
{
	BH_AUTO_TEXT bh_text line = {0};
	bool has_start = false;
	rewind(file);
	for (uint64_t number = 1; read_line(file, &line); number++) {
		const char *text =
			line.count ? memmem(line.at, line.count, OPENING, strlen(OPENING)) : NULL;
		if (!text)
			continue;
		json_error_t fault;
		json_auto_t *event = json_loadb(text, line.count - (size_t)(text - line.at),
						JSON_ALLOW_NUL | JSON_DISABLE_EOF_CHECK, &fault);
		const char *kind = json_string_value(json_object_get(event, "event"));
		if (!kind && has_start && feof(file))
			break;
		if (!kind && line.count == LONGEST_LINE)
			return bh_error_create(BH_TOO_LARGE,
					       "line %" PRIu64
					       " is over the %s that an event may be",
					       number, bh_show_size(LONGEST_LINE).text);
		if (!kind)
			return bh_error_create(BH_CORRUPT,
					       "line %" PRIu64
					       " is damaged, or was broken into several: %s",
					       number, event ? "it names no event" : fault.text);
		if (!has_start || !strcmp(kind, "start"))
			BH_TRY(check_start(event));
		has_start = true;
		*is_whole = !strcmp(kind, "end");
		if (take)
			BH_TRY(take(context, event));
	}
	return ferror(file) ? bh_error_system("cannot read it")
	       : has_start  ? NULL
			    : bh_error_create(BH_CORRUPT, "it has no events, one to a line, as "
							   "`beamheap trace` writes them");
}

static struct bh_error *check_input(const struct bh_input *input)
{
	if (!bh_trace_recognise(input->start))
		return bh_error_hint(
			bh_error_create(BH_FAILED,
					input->start.size ? "it is not a trace" : "it is empty"),
			"trace takes a running node, or a file from `beamheap trace -o`.");
	if (input->is_cut_short)
		return bh_error_hint(bh_error_create(BH_TOO_LARGE, "unpacked, it is over %s",
						     bh_show_size(LARGEST_UNPACKED).text),
				     "Unpack it into a file, which may have any size.");
	return NULL;
}

struct bh_error *bh_trace_read(const char *path, bh_take_event *take, void *context, bool *is_whole)
{
	struct bh_input input;
	BH_TRY(bh_input_open(&input, path, most_bytes, 0));
	FILE *file = fdopen(input.fd, "r");
	if (!file)
		bh_out_of_memory(0);
	struct bh_error *error = check_input(&input);
	if (!error)
		error = read_events(file, NULL, NULL, is_whole);
	if (!error)
		error = read_events(file, take, context, is_whole);
	fclose(file);
	return error;
}
