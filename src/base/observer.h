// How long work tells its caller what is going on. Both calls may come from any thread.
#pragma once

#include <stdint.h>

struct bh_observer {
	void (*progress)(struct bh_observer *self, const char *what, uint64_t done, uint64_t total);
	void (*notice)(struct bh_observer *self, const char *text);
};
