#include "cli/traces.h"

#include "source/core.h"
#include "source/input.h"
#include "source/open.h"
#include "source/source.h"
#include "text/dump/open.h"

#include <sys/stat.h>
#include <unistd.h>

static uint64_t all_of_it(struct bh_bytes start)
{
	return bh_trace_recognise(start) || bh_dump_recognise(start) || bh_core_recognise(start)
		       ? UINT64_MAX
		       : 0;
}

static uint64_t only_the_start(struct bh_bytes start)
{
	(void)start;
	return 0;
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
