#include "source/open.h"

#include "os/core.h"
#include "source/cookies.h"
#include "source/core/core.h"
#include "source/crash_dump/open.h"
#include "source/crash_dump/source.h"
#include "source/live/live.h"
#include "source/module_files.h"
#include "source/snapshot/snapshot.h"
#include "source/snapshot/source.h"

#include <unistd.h>

// Every source passes through here.
static struct bh_error *finish(struct bh_error *error, struct bh_source *source,
			       const char *argument)
{
	if (error || !source)
		return error;
	BH_TRY(bh_check_debug_folder(&source->options));
	source->argument = bh_format("%s", argument);
	source->node->lacks_senders = source->crash;
	bh_source_find_cookies(source);
	if (source->operations->hide_secrets)
		source->operations->hide_secrets(source);
	return NULL;
}

struct bh_error *bh_source_open_pid(pid_t pid, const char *argument,
				    const struct bh_options *options, struct bh_source **source)
{
	struct bh_error *error = bh_live_open(pid, options, source);
	return finish(error, *source, argument);
}

uint64_t bh_source_most_bytes(struct bh_bytes part)
{
	return bh_core_recognise(part) || bh_dump_recognise(part) || bh_mentions_dump(part)
		       ? UINT64_MAX
		       : BH_LONGEST_LOG;
}

struct bh_error *bh_source_unpack(struct bh_input *input, const char *path,
				  const struct bh_options *options)
{
	return bh_input_open(input, path, bh_source_most_bytes,
			     options->keeps_off_disk ? bh_max(options->max_memory_bytes, 1) : 0);
}

static struct bh_error *open_dump(const struct bh_input *input, const struct bh_options *options,
				  struct bh_source **source)
{
	struct bh_dump_file file;
	BH_TRY(bh_dump_file_find(&file, input));
	if (file.fd < 0)
		return NULL;
	struct bh_error *error = bh_dumped_open(&file, options, source);
	close(file.fd);
	return error;
}

struct bh_error *bh_source_open_input(const struct bh_input *input, const char *argument,
				      const struct bh_options *options, struct bh_source **source)
{
	*source = NULL;
	struct bh_error *error = bh_core_recognise(input->start)
					 ? bh_core_open(dup(input->fd), options, source)
				 : bh_snapshot_recognise(input->start)
					 ? bh_stored_open(dup(input->fd), options, source)
					 : open_dump(input, options, source);
	return finish(error, *source, argument);
}

struct bh_error *bh_source_open_file(const char *path, const struct bh_options *options,
				     struct bh_source **source)
{
	struct bh_input input;
	*source = NULL;
	struct bh_error *error = bh_source_unpack(&input, path, options);
	if (!error) {
		error = bh_source_open_input(&input, path, options, source);
		close(input.fd);
	}
	if (!error && !*source)
		error = bh_error_create(BH_FAILED, "it is not a snapshot");
	return error ? bh_error_wrap(error, "%s", path) : NULL;
}
