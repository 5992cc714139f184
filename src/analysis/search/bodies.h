// Looks for a text in binaries. The off-heap ones of a process are read first, each once and in the
// order of their addresses, which is far quicker from any source than the order of the terms.
#pragma once

#include "os/stretch.h"
#include "term/object.h"

// One thread's. Set `text`, and zero the rest.
struct bh_bodies {
	struct bh_bytes text;
	uint64_t unreadable_count;

	bh_words firsts;      // for each binary of the process: where the text first is
	struct bh_map shared; // the same, for large ones that other owners hold too
	char *buffer;
	struct bh_stretch *stretch;
};

void bh_bodies_deinit(struct bh_bodies *bodies);
void bh_bodies_read(struct bh_bodies *bodies, struct bh_process *process);
// Of a binary or a part of one, in the process that was read last.
bool bh_body_has_text(struct bh_bodies *bodies, struct bh_process *process,
		      const struct bh_object *binary);
