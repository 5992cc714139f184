// The secret of one redaction. It is made at random, never written, and wiped at the end, so no
// guess at a value can be checked against its class.
#pragma once

#include "base/error.h"
#include "target/memory.h"

#include <nettle/aes.h>

struct bh_key {
	struct aes128_ctx cipher;
	bh_addr shift;
};

struct bh_error *bh_key_init(struct bh_key *key);
void bh_key_deinit(struct bh_key *key);

// What comes out tells only whether two hashes were equal.
uint64_t bh_key_class(const struct bh_key *key, uint64_t hash);
// The same seed gives the same order.
void bh_key_shuffle(const struct bh_key *key, uint64_t seed, uint64_t *items, size_t count);

// Keeps addresses apart and in order, without saying where the node's memory lies.
static inline bh_addr bh_key_address(const struct bh_key *key, bh_addr address)
{
	return address + key->shift;
}
