// Writes units one after another, in bounded memory.
#pragma once

#include "base/spool.h"
#include "source/snapshot/packer.h"

struct bh_writer {
	struct bh_output output;
	uint32_t version;
	struct bh_packer *packer;
	bh_frame_entries frames;
	struct bh_spool directory;
	struct bh_unit_entry unit; // the open one
	uint64_t stream_bytes;
};

struct bh_error *bh_writer_init(struct bh_writer *writer, const char *path, uint32_t version,
				unsigned jobs);
void bh_writer_deinit(struct bh_writer *writer); // leaves no file unless committed

// The writer fills in the offset and the size.
void bh_writer_begin(struct bh_writer *writer, struct bh_unit_entry unit);
bh_sink bh_writer_append;
struct bh_error *bh_writer_add(struct bh_writer *writer, struct bh_unit_entry unit,
			       const void *bytes, size_t size);
struct bh_error *bh_writer_commit(struct bh_writer *writer);
