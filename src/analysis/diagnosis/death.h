// Why a VM ended, from the slogan of its dump.
#pragma once

#include "model/crash.h"

struct bh_death {
	const char *slogan;
	const char *cause;  // docs/guides/dumps.md lists them
	const char *phrase; // by which the cause was known, or NULL
	char *explanation;
	bool is_about_memory;
	bh_strings reason; // the term in the slogan, a line for each part, indented

	uint64_t request_bytes; // of a failed allocation; else BH_UNKNOWN
	char *allocator, *type;
};

void bh_death_init(struct bh_death *death, const struct bh_crash *crash);
void bh_death_deinit(struct bh_death *death);
