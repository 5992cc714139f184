// A capture whose memory is a core: one instant, in which nothing can be waited for.
#pragma once

#include "source/capture/capture.h"

// In place of bh_capture_init: finds the executable, identifies the VM, finds its roots and
// chooses a profile. The core must outlast the capture.
struct bh_error *bh_capture_init_dump(struct bh_capture *capture, struct bh_core *core,
				      const struct bh_options *options);
// Appends a sentence for each thing that the core lacks and the analyses would have used.
void bh_capture_list_losses(const struct bh_capture *capture, bh_strings *losses);

// For a process that is not still. Returns false, and begins nothing, if its header is unreadable.
bool bh_capture_halted(struct bh_capture *capture, struct bh_memory *memory, bh_addr address,
		       struct bh_taken *taken);
