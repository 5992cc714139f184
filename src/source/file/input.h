// A file as it was before it was compressed, piped, or put in a tar or zip archive.
#pragma once

#include "base/error.h"
#include "base/text.h"

#define BH_INPUT_START (16 * BH_KIB)

#define BH_TRACE_FORMAT "beamheap-trace"

struct bh_input {
	int fd; // can be mapped, and read at any offset
	bool is_compressed;
	bool is_cut_short;     // unpacking stopped, since it is over its limit
	uint64_t memory_bytes; // if set, it is unpacked into so much memory at most
	struct bh_bytes start;
	char buffer[BH_INPUT_START];
};

// The most that is worth unpacking of something that has this part. Of an archive, the file is
// taken whose start gives more than no bytes at all do.
typedef uint64_t bh_input_limit(struct bh_bytes part);

// What has to be unpacked goes to a nameless file in $TMPDIR or /var/tmp, up to a little over its
// limit. A snapshot is left as it is, and a crash dump that is cut off is unpacked as far as it
// goes. The caller closes `fd` after a success. With `memory_bytes` nothing is written to a disk,
// and more than that is refused.
struct bh_error *bh_input_open(struct bh_input *input, const char *path, bh_input_limit *limit,
			       uint64_t memory_bytes);

bool bh_trace_recognise(struct bh_bytes start);
