// Opens a source of the right kind, with its secrets hidden. Each sets `*source` even on failure,
// perhaps to NULL, and the caller destroys it. `argument` is what the user called it.
#pragma once

#include "source/file/input.h"
#include "source/source.h"

#include <sys/types.h>

struct bh_error *bh_source_open_pid(pid_t pid, const char *argument,
				    const struct bh_options *options, struct bh_source **source);
struct bh_error *bh_source_open_file(const char *path, const struct bh_options *options,
				     struct bh_source **source);

// The two halves of that, for a caller who reads other files too. Files are told apart by their
// contents, and one that holds no node is no error: `*source` is then NULL.
struct bh_error *bh_source_unpack(struct bh_input *input, const char *path,
				  const struct bh_options *options);
struct bh_error *bh_source_open_input(const struct bh_input *input, const char *argument,
				      const struct bh_options *options, struct bh_source **source);

uint64_t bh_source_most_bytes(struct bh_bytes part); // a bh_input_limit
