// From an argument to a source of the right kind.
#pragma once

#include "source/source.h"

const char *bh_source_path(const char *argument);  // NULL if it stands for a running node
bool bh_source_is_recording(const char *argument); // or any other folder that is given by its path
// A pid, a file, a recorder's folder, or the name of a local node. Files are told apart by their
// contents. Of a folder the best snapshot is opened, and a warning says which.
struct bh_error *bh_source_open(const char *argument, const struct bh_options *options,
				struct bh_source **source);
struct bh_error *bh_source_open_pid(pid_t pid, const struct bh_options *options,
				    struct bh_source **source);
uint64_t bh_source_most_bytes(struct bh_bytes part); // a bh_input_limit
