#pragma once

#include "source/live/live.h"
#include "source/snapshot/writer.h"

struct bh_saved {
	uint64_t process_count;
	uint64_t copied_bytes; // before compression
	uint64_t file_bytes;
};

// Writes a snapshot of the node, or with `only` of that process and all that it refers to.
struct bh_error *bh_save(struct bh_source *source, const struct bh_listing *only, const char *path,
			 struct bh_saved *saved);

// For any kind of snapshot.
void bh_warn_of_tmpfs(struct bh_source *source, const struct bh_output *output);
struct bh_error *bh_add_json(struct bh_writer *writer, struct bh_unit_entry unit,
			     json_t *json); // takes it
// What any description has: the facts and the cookies.
json_t *bh_begin_description(const struct bh_source *source, bool is_one_process);
