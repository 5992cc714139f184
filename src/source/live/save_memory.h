// The part of a snapshot that is plain pages: all that is in use, and that no process's unit holds.
#pragma once

#include "source/capture/secrets.h"
#include "source/live/state.h"
#include "source/snapshot/writer.h"

#define BH_LARGE_HEAP (256 * BH_KIB)

struct bh_memory_saver {
	struct bh_live_source *live;
	struct bh_writer *writer;
	struct bh_secrets secrets;
	bh_spans heaps; // whole pages that are left out
};

// For a process whose unit has been written.
void bh_leave_out_heaps(struct bh_memory_saver *saver, const struct bh_taken *taken);
struct bh_error *bh_save_memory(struct bh_memory_saver *saver, const struct bh_pages *pages);
void bh_memory_saver_deinit(struct bh_memory_saver *saver);
