#include "redact/key.h"

#include "term/redacted.h"

#include <unistd.h>

#define BATCH 32
#define ROUNDS 4

enum use {
	FOR_CLASSES,
	FOR_ADDRESSES,
	FOR_ORDERS // and up
};

// One block of AES is a keyed hash of 128 bits.
static uint64_t keyed(const struct bh_key *key, uint64_t use, uint64_t value)
{
	uint64_t block[2] = {use, value};
	aes128_encrypt(&key->cipher, sizeof(block), (uint8_t *)block, (const uint8_t *)block);
	return block[0];
}

struct bh_error *bh_key_init(struct bh_key *key)
{
	uint8_t secret[AES128_KEY_SIZE];
	if (getentropy(secret, sizeof(secret)))
		return bh_error_system("cannot get random bytes for a key");
	aes128_set_encrypt_key(&key->cipher, secret);
	explicit_bzero(secret, sizeof(secret));
	return NULL;
}

void bh_key_deinit(struct bh_key *key)
{
	explicit_bzero(key, sizeof(*key));
}

uint64_t bh_key_class(const struct bh_key *key, uint64_t hash)
{
	return keyed(key, FOR_CLASSES, hash) & BH_CLASS_MASK;
}

// A Feistel network, so no two addresses meet.
bh_addr bh_key_address(const struct bh_key *key, bh_addr address)
{
	for (uint64_t round = 0; round < ROUNDS; round++) {
		uint64_t low = (uint32_t)address;
		address = low << 32 |
			  (uint32_t)(address >> 32 ^ keyed(key, FOR_ADDRESSES, round << 32 | low));
	}
	return address;
}

// Fisher and Yates's, a batch of choices at a time, so that the items can be fetched meanwhile.
void bh_key_shuffle(const struct bh_key *key, uint64_t seed, uint64_t *items, size_t count)
{
	while (count > 1) {
		size_t chosen[BATCH];
		size_t batch = bh_min(count - 1, BATCH);
		for (size_t i = 0; i < batch; i++) {
			chosen[i] = (size_t)((__uint128_t)keyed(key, FOR_ORDERS + count - i, seed) *
						     (count - i) >>
					     64);
			__builtin_prefetch(&items[chosen[i]], 1);
		}
		for (size_t i = 0; i < batch; i++) {
			uint64_t item = items[chosen[i]];
			items[chosen[i]] = items[--count];
			items[count] = item;
		}
	}
}

uint64_t *bh_key_order(const struct bh_key *key, uint64_t seed, size_t count)
{
	uint64_t *indexes = bh_alloc(count, sizeof(*indexes));
	for (size_t i = 0; i < count; i++)
		indexes[i] = i;
	bh_key_shuffle(key, seed, indexes, count);
	return indexes;
}
