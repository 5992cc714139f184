// Reading the kernel's counters again and again. A signal handler may do it.
#pragma once

#include <stdint.h>

struct bh_counter_file {
	char text[1024];
};

// Reads an open file from its start. It is empty if that fails.
void bh_counter_load(struct bh_counter_file *file, int fd);
// The nth run of digits after `key`, or 0.
uint64_t bh_counter(const struct bh_counter_file *file, const char *key, int nth);
