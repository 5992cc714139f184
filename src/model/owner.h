// Whatever can hold memory.
#pragma once

#include "base/map.h"
#include "base/vec.h"

// Redacted snapshots store these numbers.
enum bh_owner_kind {
	BH_OF_PROCESS,
	BH_OF_TABLE,
	BH_OF_PERSISTENT_TERM,
	BH_OF_TIMERS,
	BH_OF_PORT,
	BH_OF_CONNECTION,
	BH_OF_MODULE,
	BH_OF_VM,
	BH_OWNER_KINDS,
};

struct bh_owner {
	enum bh_owner_kind kind;
	uint64_t id; // a process's pid; for the others, an index into the stores' list of them
};
typedef BH_VEC(struct bh_owner) bh_owners;

static inline uint64_t bh_owner_key(struct bh_owner owner)
{
	return bh_mix(owner.id, (uint64_t)owner.kind << 56);
}
