// The snapshot file. docs/internals/snapshot-format.md describes it byte by byte, and must change
// with it. All numbers are little-endian, and the structures here have no padding.
#pragma once

#include <stdint.h>

#define BH_MEMORY_VERSION 1   // its units hold the VM's memory
#define BH_REDACTED_VERSION 2 // redacted: they hold the model
#define BH_NEWEST_VERSION 2
#define BH_SNAPSHOT_MAGIC "BEAMHEAP"
#define BH_SNAPSHOT_END_MAGIC "HEAPEND."
#define BH_SKIPPABLE_FRAME 0x184d2a5bU // zstd passes over what follows this and a size
#define BH_FRAME_BYTES ((uint64_t)256 << 10)

struct bh_file_header {
	uint32_t skippable, size; // of the rest of this
	char magic[8];
	uint32_t version;
	uint32_t frame_bytes;
};

struct bh_frame_entry {
	uint64_t stored_bytes;
	uint64_t checksum; // XXH3-64 of those
};

struct bh_file_footer {
	uint64_t stream_bytes;
	uint64_t directory_offset; // in the stream, where it runs to the end
	uint64_t frame_count;
	uint64_t checksum; // XXH3-64 of the frame table and the three numbers above
	char magic[8];
};

enum bh_unit_kind {
	BH_UNIT_NODE = 1,     // JSON
	BH_UNIT_PROCESS = 2,  // records
	BH_UNIT_SIZES = 3,    // JSON: a process whose data is left out
	BH_UNIT_SHARED = 4,   // records
	BH_UNIT_MEMORY = 5,   // the bytes at `address`
	BH_UNIT_RESIDENT = 6, // spans
	BH_UNIT_SWAPPED = 7,  // spans
	// Of a redacted snapshot:
	BH_UNIT_LISTS = 8,
	BH_UNIT_LITERALS = 9,
	BH_UNIT_REDACTED = 16, // of a process; plus its kind of owner, of a part of a store
};

enum bh_unit_state {
	BH_UNIT_EXACT,
	BH_UNIT_TORN,
	BH_UNIT_UNREAD
};

struct bh_unit_entry {
	uint32_t kind, state;
	union {
		uint64_t address;
		uint64_t size_words; // in a redacted snapshot, of the terms once they are built
	};
	uint64_t pid, name; // of a process, as terms; for a part, the first is its owner's index
	uint64_t time_ns;   // since the capture began
	uint64_t offset, size;
};
