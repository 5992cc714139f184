// The secret of one redaction. It is made at random, never written, and wiped at the end, so no
// guess at a value can be checked against its class.
#pragma once

#include "base/error.h"
#include "os/memory.h"

#include <nettle/aes.h>

struct bh_key {
	struct aes128_ctx cipher;
};

struct bh_error *bh_key_init(struct bh_key *key);
void bh_key_deinit(struct bh_key *key);

// What comes out tells only whether two hashes were equal.
uint64_t bh_key_class(const struct bh_key *key, uint64_t hash);
// The same seed gives the same order.
void bh_key_shuffle(const struct bh_key *key, uint64_t seed, uint64_t *items, size_t count);
uint64_t *bh_key_order(const struct bh_key *key, uint64_t seed,
		       size_t count); // of indexes; free it

// Keeps addresses apart, and says neither where they lie nor in which order.
bh_addr bh_key_address(const struct bh_key *key, bh_addr address);
