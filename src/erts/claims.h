// The VM's carriers, and a note on each block that something was found to use.
//
// Whatever reads a structure claims the block that it lies in. The walk over the carriers then
// knows what each block is, and which no root reaches. A carrier has a bitmap for each use that
// occurs in it, which are usually one or two. A bit stands for 32 bytes: no block is smaller than
// that, so no two share one.
#pragma once

#include "model/owner.h"
#include "os/memory.h"

#include <pthread.h>
#include <stdatomic.h>

#define BH_GRANULE 32

enum bh_use {
	BH_UNCLAIMED,
	BH_USE_HEAP,
	BH_USE_UNREAD_HEAP, // its process was not looked into
	BH_USE_MESSAGE,
	BH_USE_PROCESS,
	BH_USE_TIMER,
	BH_USE_BINARY,
	BH_USE_OBJECT, // of a magic reference
	BH_USE_TABLE,
	BH_USE_PERSISTENT_TERM,
	BH_USE_ATOM,
	BH_USE_CODE,
	BH_USE_VM,
	BH_USE_FREED, // but still on a list of its allocator's
	BH_USES,
};

struct bh_carrier {
	struct bh_span span;
	uint64_t used_bytes;   // as its header said when it was listed
	uint32_t header_bytes; // before the first block
	uint16_t allocator, instance;
	bool is_single, is_main, is_abandoned;
	bool is_sparse; // it could be given back, but for a few blocks
	bool is_mixed;  // it has blocks of other allocators too
};

// Of one carrier. A block has its bit in one of the bitmaps at most.
struct bh_carrier_notes {
	_Atomic uint32_t uses; // a bit for each that has a bitmap
	_Atomic uint64_t *bitmaps[BH_USES];
};

struct bh_claim {
	bh_addr block; // what the allocator returned
	enum bh_use use;
	struct bh_owner owner;
	bool is_shared; // other owners may claim it too
};

struct bh_pinning {
	size_t carrier;
	struct bh_owner owner;
	uint64_t block_count;
};

struct bh_claims {
	BH_VEC(struct bh_carrier) carriers; // by address
	struct bh_carrier_notes *notes;     // for each of those
	bool is_second_look; // notes stay as they are; before that, the last claim counts

	pthread_mutex_t lock; // guards what follows, and the adding of bitmaps
	uint64_t bitmap_bytes;
	_Atomic bool is_given_up;
	bool is_committed;
	// Claims on blocks of which only some inner address is known.
	BH_VEC(struct bh_landmark {
		bh_addr address;
		enum bh_use use;
	}) landmarks;
	BH_VEC(struct bh_pinning) pinnings;
	struct bh_map pinning_index;
	struct bh_map shared_pinnings; // block to 1 + the pinning that counts it
	struct bh_map unplaced;        // process to the most that its new heap can take
};

void bh_claims_seal(struct bh_claims *claims);      // after the last carrier
bool bh_claims_fit(const struct bh_claims *claims); // whether the budget has room for the notes
// Claims are given up if they crowd out the rest of the reading. False if they have been; from here
// on they are not.
bool bh_claims_commit(struct bh_claims *claims);
void bh_claims_deinit(struct bh_claims *claims);
struct bh_carrier *bh_claims_carrier(const struct bh_claims *claims, bh_addr address); // or NULL

// `claims` may be NULL, and any thread may call this.
void bh_claim(struct bh_claims *claims, struct bh_claim claim);
// For some address in a block, or a guess at one. It counts only if nothing claims the block.
void bh_claim_around(struct bh_claims *claims, bh_addr address, enum bh_use use);
// For a collection that a core caught, whose new heap only a thread's C code knows of. It is taken
// to be the largest unclaimed heap that fits. A size of 0 withdraws the claim.
void bh_claim_unplaced(struct bh_claims *claims, bh_addr process, uint64_t most_bytes);

static inline size_t bh_granule_of(const struct bh_carrier *carrier, bh_addr address)
{
	return carrier->is_single ? 0 : (address - carrier->span.start) / BH_GRANULE;
}

static inline enum bh_use bh_claims_use(const struct bh_claims *claims,
					const struct bh_carrier *carrier, bh_addr address)
{
	const struct bh_carrier_notes *notes = &claims->notes[carrier - claims->carriers.at];
	size_t granule = bh_granule_of(carrier, address);
	for (uint32_t uses = notes->uses; uses; uses &= uses - 1) {
		enum bh_use use = (enum bh_use)__builtin_ctz(uses);
		if (notes->bitmaps[use][granule / 64] >> granule % 64 & 1)
			return use;
	}
	return BH_UNCLAIMED;
}
