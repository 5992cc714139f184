// From a probe's addresses and terms to names. That has to be done promptly: code that is purged
// takes its names with it, and its addresses are used again.
#pragma once

#include "os/native.h"
#include "probe/protocol.h"
#include "source/capture/capture.h"

struct bh_naming {
	struct bh_capture capture;
	struct bh_cache cache;
	struct bh_native symbols;
	bh_strings block_types;
	struct bh_map erlang_frames, native_frames; // by address, to JSON
	uint64_t code_stamp, renewed_ns;
	uint32_t library_changes;
	uint64_t epoch; // while this stays, an address means the same
};

// Fails for a VM that we cannot read, or not yet.
struct bh_error *bh_naming_init(struct bh_naming *naming, pid_t pid,
				const struct bh_options *options);
void bh_naming_deinit(struct bh_naming *naming);
// Call it before each batch.
// If thorough, it forgets the names of Erlang code even when no load shows.
void bh_naming_refresh(struct bh_naming *naming, uint32_t library_changes, bool is_thorough);

// "binary", "heap", "ets", "native" or "other".
const char *bh_type_of_allocator(unsigned allocator);
// These add keys to an event. The place is what like allocations have in common: the type, the
// stacks and the library.
void bh_name_place(struct bh_naming *naming, const struct bh_sighting *sighting, json_t *event);
void bh_name_actor(struct bh_naming *naming, const struct bh_sighting *sighting, json_t *event);
