// Pasted `instrument` output as a source. It has a paste and no node.
#pragma once

#include "source/source.h"
#include "text/paste.h"

// Reads a file or a pipe, through gzip or zstd if need be. It stops soon after BH_PASTE_MOST_BYTES,
// and leaves it to the caller to refuse that.
struct bh_error *bh_pasted_read(int fd, bh_text *text, bool *is_compressed);
// Leaves `*source` alone if the text is not about `instrument`.
struct bh_error *bh_pasted_open(struct bh_bytes text, const struct bh_options *options,
				struct bh_source **source);
