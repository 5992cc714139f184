// A nameless file for an input that has to be unpacked or converted.
#pragma once

#include "base/file.h"

struct bh_copy_file {
	int fd;                // the caller closes it
	uint64_t memory_bytes; // if set, the file is in memory and may take so much
	uint64_t written_bytes;
};

// On a disk it is in $TMPDIR, or else /var/tmp or /tmp.
struct bh_error *bh_copy_file_init(struct bh_copy_file *copy, uint64_t memory_bytes);
// Bytes that are all zeros, as most of a core is, become a hole.
struct bh_error *bh_copy_file_write(struct bh_copy_file *copy, const char *bytes, size_t size);
