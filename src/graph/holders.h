// A holder stands for all the terms at one path, such as `state.cache[*].token`. The holders of a
// process form a tree, and each live byte belongs to exactly one of them. A term that is reached by
// several paths goes to a holder of its own, "shared by A and B", under their common ancestor. So
// the bytes in a subtree are what would be freed with the terms at its path.
#pragma once

#include "graph/shape.h"

#define BH_TOP_HOLDER 0
#define BH_NAMED_SHARERS 3

struct bh_holder {
	// A cache for the walk: the kind of term that was here last.
	uint64_t last_signature;
	uint32_t last_bucket;
	int32_t struct_index; // among the values of a map with `last_keys`, or -1
	bh_term last_keys;
	uint64_t keys_signature;
	bool is_watched; // a term here may be a behaviour's state

	bool is_group;    // a frame, the dictionary or the mailbox: it has children but no terms
	bool is_absolute; // `step` is the whole path, and does not follow the parent's
	bool is_focused;
	bool has_more_sharers;
	uint8_t sharer_count;
	uint32_t sharers[BH_NAMED_SHARERS];
	uint32_t parent, depth;
	uint32_t made_by; // the bucket that created it for one of its slots, or 0
	bh_term module;   // whose record definitions probably apply to the terms here
	char *step;

	// Once summed:
	uint64_t retained_bytes, count;
	uint32_t main_bucket; // or 0
};

// The terms at one path that have the same layout, such as all the {user,_,_} tuples there.
struct bh_bucket {
	uint32_t holder, shape;
	uint32_t first_slot, slot_count; // its children's holders, 0 until needed
	bool is_focused;
	bool has_named_keys; // a hash map small enough to be a struct
	bool is_record;      // tagged, or with named keys; one inside another of its kind is a tree
	uint64_t signature;
	bh_term sample;
	uint64_t count, shallow_bytes;
	uint64_t other_bytes; // off-heap binaries
};

struct bh_shape {
	char *name;
	uint64_t count, shallow_bytes, retained_bytes;
	uint64_t rooted_count, rooted_bytes; // the first and the last, without the mailbox
	uint32_t open;                       // the walk's frame of its outermost instance, or 0
};

struct bh_holders {
	struct bh_process *process;
	struct bh_style style;
	bh_term callback_module;
	BH_VEC(struct bh_holder) all;
	BH_VEC(struct bh_bucket) buckets; // from 1
	BH_VEC(struct bh_shape) shapes;
	bh_ids slots;
	struct bh_map by_step, by_sharers, by_signature, by_name, struct_indexes;
	// A frozen copy adds no holder and no bucket. Where it would have to, its figures are void.
	bool is_frozen, is_void;
};

void bh_holders_init(struct bh_holders *holders, struct bh_process *process, struct bh_style style);
void bh_holders_deinit(struct bh_holders *holders);

// Returns the parent itself once there are too many holders, or the path is too deep.
uint32_t bh_holder_child(struct bh_holders *holders, uint32_t parent, const char *step);
uint32_t bh_holder_merge(struct bh_holders *holders, uint32_t a, uint32_t b);

// A tuple or a struct has a slot for each field. A list or a large map has only these: one holder
// for all its keys, and one for all its elements or values.
enum {
	BH_SLOT_KEYS,
	BH_SLOT_EACH,
	BH_CONTAINER_SLOTS
};

// Fills the holder's cache for the keys of this flat map.
void bh_holder_learn_keys(struct bh_holders *holders, uint32_t id, const struct bh_object *map);
uint32_t bh_bucket_find(struct bh_holders *holders, uint32_t holder, uint64_t signature,
			const struct bh_object *object);
uint32_t bh_bucket_fill_slot(struct bh_holders *holders, uint32_t id, uint32_t slot);
uint32_t bh_bucket_key_child(struct bh_holders *holders, uint32_t bucket, bh_term key);

static inline uint32_t bh_slot_holder(struct bh_holders *holders, uint32_t bucket, uint32_t slot)
{
	const struct bh_bucket *owner = &holders->buckets.at[bucket];
	slot = slot < owner->slot_count ? slot : BH_SLOT_EACH;
	uint32_t holder = holders->slots.at[owner->first_slot + slot];
	return holder ? holder : bh_bucket_fill_slot(holders, bucket, slot);
}

void bh_holders_reset(struct bh_holders *holders); // all figures, for another walk
void bh_holders_sum(struct bh_holders *holders);

// "shared by A and B" for a shared holder; what is under one goes by the path of A.
void bh_put_path(bh_text *out, const struct bh_holders *holders, uint32_t id);
void bh_put_holder_shape(bh_text *out, struct bh_holders *holders, uint32_t id);
// Focuses on what is at the path, and on what it shares. False if no holder has that path.
bool bh_holders_focus(struct bh_holders *holders, const char *path);
