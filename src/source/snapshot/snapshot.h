// Reads a snapshot's units. Every checksum is verified when it is opened; frames are decompressed
// only when they are needed.
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "os/memory.h"
#include "source/snapshot/format.h"

#include <pthread.h>
#include <zstd.h>

// What one thread needs to read: a decompressor and its recent frames.
struct bh_stream_cursor {
	ZSTD_DCtx *decompressor;
	char *packed;
	size_t slot_count;
	struct bh_stream_cursor_slot {
		uint64_t frame;
		char *bytes;
	} * slots;
};

#define BH_SHARED_CURSORS 4

struct bh_snapshot {
	struct bh_memory memory; // its BH_UNIT_MEMORY units; any thread may read it
	int fd;
	uint32_t version;
	uint64_t stream_bytes;
	bh_words frame_offsets; // in the file, and one more for the end
	BH_VEC(struct bh_unit_entry) units;
	BH_VEC(struct bh_stored_span {
		struct bh_span span;
		uint64_t offset;
	}) spans;
	// Threads that find the first in use decompress side by side.
	struct bh_shared_cursor {
		pthread_mutex_t lock;
		struct bh_stream_cursor cursor;
	} cursors[BH_SHARED_CURSORS];
};

bool bh_snapshot_recognise(struct bh_bytes start);
// Takes the descriptor. The errors do not name the file.
struct bh_error *bh_snapshot_init(struct bh_snapshot *snapshot, int fd, uint64_t memory_limit);
void bh_snapshot_deinit(struct bh_snapshot *snapshot);

// To analyse what a unit holds.
uint64_t bh_unit_memory_needed(const struct bh_unit_entry *unit);

void bh_stream_cursor_init(struct bh_stream_cursor *cursor, size_t slot_count);
void bh_stream_cursor_deinit(struct bh_stream_cursor *cursor);
struct bh_error *bh_snapshot_read(const struct bh_snapshot *snapshot,
				  struct bh_stream_cursor *cursor, uint64_t offset, uint64_t size,
				  void *out);
