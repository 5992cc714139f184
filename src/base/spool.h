// Bytes that are appended now and read back once. Only the newest few megabytes stay in memory;
// the rest waits in a nameless file.
#pragma once

#include "base/file.h"

struct bh_spool {
	const char *folder; // set this and zero the rest
	bh_text tail;
	int fd;
	bool has_file;
	uint64_t file_bytes, shed_bytes;
	struct bh_error *error; // the first failure; later appends are dropped
};

typedef struct bh_error *bh_sink(void *context, const void *bytes, size_t size);

void bh_spool_append(struct bh_spool *spool, const void *bytes, size_t size);
// Feeds everything to the sink, and empties the spool.
struct bh_error *bh_spool_drain(struct bh_spool *spool, bh_sink *sink, void *context);
void bh_spool_deinit(struct bh_spool *spool); // leaves it empty and usable
