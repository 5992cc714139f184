// Finds a crash dump in a file as people receive it: after the lines of a log, with a time or a
// container's name before each line, or in UTF-16.
#pragma once

#include "source/file/input.h"

#define BH_LONGEST_LOG (256 * BH_MIB) // before the dump

struct bh_dump_file {
	int fd; // -1 if there is no dump. The caller closes it
	uint64_t offset;
	uint64_t stray_count; // of lines within the dump that lacked its prefix, and were left out
};

// A dump that needs no change is used where it lies. Any other is copied, as `input` was unpacked.
struct bh_error *bh_dump_file_find(struct bh_dump_file *file, const struct bh_input *input);
