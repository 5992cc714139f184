// Copies of a running process's heaps and stack, made ahead of a stop and kept valid by polling.
//
// Only finished data is copied ahead: the old heap, the part of the young heap that survived a
// collection, and the stack well beneath its top. Newer terms are still being filled in, and from
// OTP 27 records there are updated in place. No counter proves that no collection ran: repeated
// full ones bring back the same addresses. So the header is polled between chunks, a gap long
// enough to hide a collection counts as one, and samples are compared during the stop. A large heap
// is collected on a dirty scheduler, so no gap counts in which none of those ran.
#pragma once

#include "os/activity.h"
#include "source/capture/capture.h"

#define BH_COLLECTS_DIRTY BH_MIB // less is collected by the process's own scheduler

enum {
	BH_OLD,
	BH_YOUNG,
	BH_STACK,
	BH_PARTS
};

struct bh_mirror {
	struct bh_capture *capture;
	bh_term pid;
	struct bh_header header; // as last polled
	char header_bytes[BH_LARGEST_PROCESS];
	struct bh_heaps heaps; // as last seen outside a collection
	bool is_gone, is_collecting;
	bool has_collected;   // since `heaps`
	unsigned collections; // seen so far
	uint64_t polled_ns;
	// It is in a long call (erts/header.h), and has ended a time slice there. Its header then
	// describes it, running or not.
	bool has_paused_in_call;
	uint64_t call_seen_ns; // when it was first seen in that call
	struct bh_collectors {
		struct bh_activity activity; // of the dirty CPU schedulers
		struct bh_activity_sums sums;
		uint64_t read_ns, changed_ns; // when the sums were last read, and found changed
	} collectors;
	uint64_t finished_size; // of the young heap
	bool is_eager; // copy unfinished terms ahead too; the caller verifies the young heap
	struct bh_part {
		struct bh_buffer buffer;
		struct bh_span block; // what the buffer stands for
		uint64_t valid_size;  // from the block's start; for the stack, from its end
	} parts[BH_PARTS];
};

void bh_mirror_init(struct bh_mirror *mirror, struct bh_capture *capture, bh_addr address,
		    bh_term pid);
void bh_mirror_deinit(struct bh_mirror *mirror);

// Rereads the header and drops what it makes doubtful. False unless the heaps can be copied now.
bool bh_mirror_poll(struct bh_mirror *mirror);
// Whether a full collection could have come and gone since `since_ns`, for a heap of that size.
bool bh_mirror_could_miss_collection(struct bh_mirror *mirror, uint64_t since_ns, uint64_t bytes);
// What is still to be copied: of the finished data, or with `all` of everything in use.
uint64_t bh_mirror_missing(const struct bh_mirror *mirror, bool all);
// Copies the next chunk of that.
struct bh_error *bh_mirror_advance(struct bh_mirror *mirror, bool all);
// Takes the page faults of a whole copy, even during a collection.
struct bh_error *bh_mirror_prepare(struct bh_mirror *mirror);
// Takes the page faults that copying the rest would, and some room for growth.
struct bh_error *bh_mirror_warm(struct bh_mirror *mirror, uint64_t most);

// These are for a process that is holding still.
bool bh_mirror_matches_samples(struct bh_mirror *mirror);
void bh_mirror_refresh(struct bh_mirror *mirror, const bh_spans *spans, struct bh_memory *memory);
void bh_mirror_give(struct bh_mirror *mirror, struct bh_copy *copy);

// Whether `span` of the young heap is still as it was copied, `exempt` spans aside.
bool bh_mirror_is_unchanged(struct bh_mirror *mirror, struct bh_span span, const bh_spans *exempt);
