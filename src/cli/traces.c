#include "cli/traces.h"

#include "source/file/input.h"
#include "source/open.h"
#include "source/source.h"

#include <sys/stat.h>
#include <unistd.h>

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
	const char *path = bh_source_path(argument);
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
