// Cuts a stream into frames, compresses them on several threads and writes them in order. Only the
// caller's thread writes, and it compresses too whenever it would have to wait.
#pragma once

#include "base/file.h"
#include "source/snapshot/format.h"

typedef BH_VEC(struct bh_frame_entry) bh_frame_entries;

// Each frame that is written to `output` gets an entry in `frames`.
struct bh_packer *bh_packer_create(struct bh_output *output, bh_frame_entries *frames,
				   unsigned jobs);
void bh_packer_destroy(struct bh_packer *packer);

struct bh_error *bh_packer_append(struct bh_packer *packer, const char *bytes, size_t size);
// Writes all that is left. Nothing may be appended afterwards.
struct bh_error *bh_packer_finish(struct bh_packer *packer);
