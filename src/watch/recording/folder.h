// The files in a recorder's folder. docs/internals/recording-format.md describes them, and must
// change with this. Files of any other name are not ours, and are neither read nor removed.
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"

// A file has the first version that could hold it, so older releases read all that they can.
#define BH_SEGMENT_VERSION 1
#define BH_HISTORY_VERSION 2
#define BH_LARGEST_RING (64 * BH_MIB)
#define BH_LOCK_NAME "watch.lock"
#define BH_LINE_OPENING "{\"sum\":\""

enum bh_file_kind {
	BH_SEGMENT, // of the ring
	BH_HISTORY, // what is kept of the segments up to its number
	BH_PROCESS_SNAPSHOT,
	BH_NODE_SNAPSHOT,
};

struct bh_folder_file {
	uint64_t number; // a segment's place in the ring; for a snapshot, the Unix time in ms
	enum bh_file_kind kind;
	uint64_t size_bytes;
};
typedef BH_VEC(struct bh_folder_file) bh_folder_files;

static inline bool bh_is_snapshot(const struct bh_folder_file *file)
{
	return file->kind >= BH_PROCESS_SNAPSHOT;
}

// Replaces `files`, by ascending number.
struct bh_error *bh_folder_list(const char *folder, bh_folder_files *files);
char *bh_folder_path(const char *folder, enum bh_file_kind kind, uint64_t number);
// The first of these files that is a snapshot and is not known to be redacted, or NULL.
const struct bh_folder_file *bh_folder_find_data(const char *folder, const bh_folder_files *files);
// A save that is killed can leave its file behind, under a temporary name.
void bh_folder_drop_unfinished(const char *folder);

// A line of a segment is a JSON object whose first key is the checksum of all after that.
void bh_line_seal(bh_text *out, const char *object);
bool bh_line_is_sound(struct bh_bytes line); // without its line end
// The time and the resident size in a sound line that is a sample as the recorder spells it.
bool bh_line_skim(struct bh_bytes line, uint64_t *time_ms, uint64_t *rss_bytes);
