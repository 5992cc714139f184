// Which snapshots make way for a new one: those of the mildest incident first.
#pragma once

#include "watch/recording/folder.h"

struct bh_room_order {
	const char *folder;
	uint64_t quota_bytes, disk_bytes; // for all snapshots; free
	// Of the new one:
	enum bh_file_kind kind;
	uint64_t size_bytes; // roughly, before compression
	uint64_t time_ms;
	uint64_t since_ms; // no snapshot from then on is removed
};

// Removes none for a save that could not fit anyway.
struct bh_error *bh_make_room(const struct bh_room_order *order, uint64_t *room_bytes);
