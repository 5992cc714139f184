#include "cli/operand.h"

#include "paste/open.h"
#include "source/live/nodes.h"
#include "source/open.h"
#include "watch/recording/best_snapshot.h"
#include "watch/recording/folder.h"

#include <sys/stat.h>
#include <unistd.h>

static bool has_recording(const char *folder)
{
	bh_folder_files files = {0};
	bh_error_destroy(bh_folder_list(folder, &files));
	free(files.at);
	return files.count;
}

const char *bh_operand_path(const char *argument)
{
	const char *path = strcmp(argument, "-") ? argument : "/dev/stdin";
	struct stat status;
	// A folder that happens to bear the node's name does not hide the node, unless it is ours.
	bool is_file = strchr(path, '/') ||
		       (!stat(path, &status) && (!S_ISDIR(status.st_mode) || has_recording(path)));
	return is_file && !bh_parse_count(argument, &(uint64_t){0}) ? path : NULL;
}

bool bh_is_recording(const char *argument)
{
	const char *path = bh_operand_path(argument);
	struct stat status;
	return path && !stat(path, &status) && S_ISDIR(status.st_mode);
}

static struct bh_error *refuse(const char *what, const char *hint)
{
	return bh_error_hint(
		bh_error_create(BH_FAILED, "it %s", what), "%s",
		hint ? hint
		     : "A source is a pid, the name of a local node, a file from `beamheap snap`, "
		       "a folder from `beamheap watch`, an erl_crash.dump, a core, or what "
		       "instrument:allocations() printed.");
}

// A paste has no mark at its start, so it is what remains when all else is ruled out.
static struct bh_error *open_input(struct bh_operand *operand, const struct bh_input *input,
				   const char *argument, const struct bh_options *options)
{
	struct stat status;
	if (fstat(input->fd, &status))
		return bh_error_system("cannot read it");
	if (!input->start.size)
		return refuse("is empty", NULL);
	if (bh_bytes_begin(input->start, "\177ELF") && !bh_core_recognise(input->start))
		return refuse("is a program or a library, not a core", NULL);
	if (bh_bytes_begin(input->start, BH_LINE_OPENING))
		return refuse("is one file of a recording",
			      "Give the folder that `beamheap watch` wrote.");
	if (bh_trace_recognise(input->start) && bh_source_most_bytes(input->start) != UINT64_MAX)
		return refuse("is a trace, which holds allocations and not a node",
			      "`beamheap trace FILE` prints it.");
	BH_TRY(bh_source_open_input(input, argument, options, &operand->source));
	if (operand->source)
		return NULL;
	if ((uint64_t)status.st_size > BH_PASTE_MOST_BYTES) {
		BH_AUTO_FREE char *what = bh_format("is not a beamheap snapshot, a crash dump or a "
						    "core, and is over the %s that a paste may be",
						    bh_show_size(BH_PASTE_MOST_BYTES).text);
		return refuse(what, NULL);
	}
	BH_TRY(bh_paste_read(input->fd, (size_t)status.st_size, argument, &operand->paste));
	return operand->paste ? NULL
			      : refuse("is not a beamheap snapshot, a crash dump, a core, or "
				       "output of instrument",
				       NULL);
}

static struct bh_error *open_recording(struct bh_operand *operand, const char *folder,
				       const struct bh_options *options)
{
	BH_AUTO_FREE char *path = NULL;
	BH_AUTO_FREE char *note = NULL;
	struct bh_error *error = bh_choose_snapshot(folder, &path, &note);
	if (error)
		return bh_error_wrap(error, "%s", folder);
	BH_TRY(bh_source_open_file(path, options, &operand->source));
	bh_source_warn(operand->source, "%s", note);
	return NULL;
}

struct bh_error *bh_operand_init(struct bh_operand *operand, const char *argument,
				 const struct bh_options *options)
{
	*operand = (struct bh_operand){0};
	if (bh_is_recording(argument))
		return open_recording(operand, argument, options);
	const char *path = bh_operand_path(argument);
	if (!path) {
		pid_t pid = 0;
		BH_TRY(bh_nodes_resolve(argument, options, &pid));
		return bh_source_open_pid(pid, argument, options, &operand->source);
	}
	struct bh_input input;
	struct bh_error *error = bh_source_unpack(&input, path, options);
	if (!error) {
		error = open_input(operand, &input, argument, options);
		close(input.fd);
	}
	return error ? bh_error_wrap(error, "%s", path) : NULL;
}

void bh_operand_deinit(struct bh_operand *operand)
{
	bh_source_destroy(operand->source);
	bh_paste_destroy(operand->paste);
}

static uint64_t all_of_it(struct bh_bytes part)
{
	return bh_trace_recognise(part) ? UINT64_MAX : bh_source_most_bytes(part);
}

// It still has to tell which file of an archive is the one.
static uint64_t only_the_start(struct bh_bytes part)
{
	return all_of_it(part) == UINT64_MAX;
}

struct bh_error *bh_look_for_trace(const char *argument, bool *is_trace)
{
	const char *path = bh_operand_path(argument);
	*is_trace = false;
	struct stat status;
	if (!path || stat(path, &status))
		return NULL;
	bool is_piped = !S_ISREG(status.st_mode);
	if (is_piped && strcmp(argument, "-") != 0)
		return NULL;
	struct bh_input input;
	struct bh_error *error =
		bh_input_open(&input, path, is_piped ? all_of_it : only_the_start, 0);
	if (error)
		return bh_error_wrap(error, "%s", path);
	*is_trace = bh_trace_recognise(input.start);
	if (is_piped)
		dup2(input.fd, STDIN_FILENO);
	close(input.fd);
	return NULL;
}
