#include "source/open.h"

#include "base/file.h"
#include "paste/open.h"
#include "source/cookies.h"
#include "source/core/core.h"
#include "source/crash_dump/open.h"
#include "source/crash_dump/source.h"
#include "source/file/input.h"
#include "source/live/live.h"
#include "source/live/nodes.h"
#include "source/snapshot/snapshot.h"
#include "source/snapshot/source.h"
#include "watch/recording/best_snapshot.h"
#include "watch/recording/folder.h"

#include <sys/stat.h>
#include <unistd.h>

static struct bh_error *unreadable_file(const char *what)
{
	return bh_error_hint(bh_error_create(BH_FAILED, "it %s", what),
			     "A source is a pid, the name of a local node, a file from `beamheap "
			     "snap`, a folder from `beamheap watch`, an erl_crash.dump, a core, or "
			     "what instrument:allocations() printed.");
}

// A paste has no mark at its start, so it is what remains when all else is ruled out.
static struct bh_error *open_text(int fd, const struct bh_options *options,
				  struct bh_source **source)
{
	struct stat status;
	if (fstat(fd, &status))
		return bh_error_system("cannot read it");
	size_t size = (size_t)status.st_size;
	if (size > BH_PASTE_MOST_BYTES) {
		BH_AUTO_FREE char *what = bh_format("is not a beamheap snapshot, a crash dump or a "
						    "core, and is over the %s that a paste may be",
						    bh_show_size(BH_PASTE_MOST_BYTES).text);
		return unreadable_file(what);
	}
	BH_AUTO_FREE char *text = bh_alloc(size + 1, 1);
	if (!bh_file_read_at(fd, 0, text, size))
		return bh_error_system("cannot read it");
	BH_TRY(bh_pasted_open((struct bh_bytes){text, size}, options, source));
	return *source ? NULL
		       : unreadable_file("is not a beamheap snapshot, a crash dump, a core, or "
					 "output of instrument");
}

uint64_t bh_source_most_bytes(struct bh_bytes part)
{
	return bh_core_recognise(part) || bh_dump_recognise(part) || bh_mentions_dump(part)
		       ? UINT64_MAX
		       : BH_LONGEST_LOG;
}

static struct bh_error *open_dump_or_paste(const struct bh_input *input,
					   const struct bh_options *options,
					   struct bh_source **source)
{
	struct bh_dump_file file;
	BH_TRY(bh_dump_file_find(&file, input));
	if (file.fd < 0)
		return open_text(input->fd, options, source);
	struct bh_error *error = bh_dumped_open(&file, options, source);
	close(file.fd);
	return error;
}

static struct bh_error *open_file(const char *path, const struct bh_options *options,
				  struct bh_source **source)
{
	struct bh_input input;
	BH_TRY(bh_input_open(&input, path, bh_source_most_bytes,
			     options->keeps_off_disk ? bh_max(options->max_memory_bytes, 1) : 0));
	if (bh_core_recognise(input.start))
		return bh_core_open(input.fd, options, source);
	if (bh_snapshot_recognise(input.start))
		return bh_stored_open(input.fd, options, source);
	struct bh_error *error =
		!input.start.size ? unreadable_file("is empty")
		: bh_bytes_begin(input.start, "\177ELF")
			? unreadable_file("is a program or a library, not a core")
		: bh_bytes_begin(input.start, BH_LINE_OPENING)
			? bh_error_hint(bh_error_create(BH_FAILED, "it is one file of a recording"),
					"Give the folder that `beamheap watch` wrote.")
		: bh_trace_recognise(input.start) && !bh_mentions_dump(input.start)
			? bh_error_hint(
				  bh_error_create(
					  BH_FAILED,
					  "it is a trace, which holds allocations and not a node"),
				  "`beamheap trace FILE` prints it.")
			: open_dump_or_paste(&input, options, source);
	close(input.fd);
	return error;
}

static bool has_recording(const char *folder)
{
	bh_folder_files files = {0};
	bh_error_destroy(bh_folder_list(folder, &files));
	free(files.at);
	return files.count;
}

const char *bh_source_path(const char *argument)
{
	const char *path = strcmp(argument, "-") ? argument : "/dev/stdin";
	struct stat status;
	// A folder that happens to bear the node's name does not hide the node, unless it is ours.
	bool is_file = strchr(path, '/') ||
		       (!stat(path, &status) && (!S_ISDIR(status.st_mode) || has_recording(path)));
	return is_file && !bh_parse_count(argument, &(uint64_t){0}) ? path : NULL;
}

bool bh_source_is_recording(const char *argument)
{
	const char *path = bh_source_path(argument);
	struct stat status;
	return path && !stat(path, &status) && S_ISDIR(status.st_mode);
}

static void hide_secrets(struct bh_source *source)
{
	if (source->node)
		bh_source_find_cookies(source);
	if (source->operations->hide_secrets)
		source->operations->hide_secrets(source);
}

struct bh_error *bh_source_open_pid(pid_t pid, const struct bh_options *options,
				    struct bh_source **source)
{
	BH_TRY(bh_live_open(pid, options, source));
	hide_secrets(*source);
	return NULL;
}

struct bh_error *bh_source_open(const char *argument, const struct bh_options *options,
				struct bh_source **source)
{
	BH_AUTO_FREE char *chosen = NULL;
	BH_AUTO_FREE char *note = NULL;
	*source = NULL;
	if (bh_source_is_recording(argument)) {
		struct bh_error *error = bh_recorded_choose(argument, &chosen, &note);
		if (error)
			return bh_error_wrap(error, "%s", argument);
		argument = chosen;
	}
	const char *path = bh_source_path(argument);
	pid_t pid = 0;
	struct bh_error *error = NULL;
	if (path) {
		error = open_file(path, options, source);
		error = error ? bh_error_wrap(error, "%s", path) : NULL;
	} else if (!(error = bh_nodes_resolve(argument, options, &pid))) {
		error = bh_live_open(pid, options, source);
	}
	if (*source && !error)
		hide_secrets(*source);
	if (*source)
		(*source)->argument = bh_format("%s", argument);
	if (*source && note)
		bh_source_warn(*source, bh_format("%s", note));
	return error;
}
