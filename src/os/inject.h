// Has a target call a function of its C library.
//
// Only the main thread is stopped, for a moment, and only while it idles in select. Its registers
// go onto its stack as a signal's frame, and the function returns into sigreturn, so the thread
// restores itself. One ptrace request changes its course. If we die before that nothing has
// happened, and after it we are not needed.
#pragma once

#include "os/live.h"

struct bh_injector {
	struct bh_live live;
	bh_addr sigreturn;
};

// Refuses where injection is known to be unsafe, or where a trial on a child of ours ends it.
struct bh_error *bh_injector_init(struct bh_injector *injector, pid_t pid);
void bh_injector_deinit(struct bh_injector *injector);

// Starts function(first, text, last), or with a `first` of 0 function(text, last). It does not wait
// for the result.
struct bh_error *bh_inject_call(struct bh_injector *injector, bh_addr function, uint64_t first,
				const char *text, uint64_t last);
