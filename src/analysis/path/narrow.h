// Makes the terms at a path the only roots of a process for a while, so that the graph and the
// exports work on them unchanged.
#pragma once

#include "analysis/path/follow.h"
#include "analysis/process/detail.h"

// The terms become its rows. `whole` keeps what it had; use that for nothing but bh_widen.
void bh_narrow(struct bh_process *process, const char *path, const bh_words *terms,
	       struct bh_process *whole);
void bh_widen(struct bh_process *process, const struct bh_process *whole);

// For a view whose path is no holder's, as one with a key is not. The detail has no holders if the
// terms there take no room in the process.
struct bh_error *bh_detail_init_at(struct bh_detail *detail, struct bh_marks *marks,
				   const struct bh_view *view, const struct bh_path *path);
