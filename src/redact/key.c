#include "redact/key.h"

#include "model/redacted.h"

#include <unistd.h>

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
	key->shift = keyed(key, FOR_ADDRESSES, 0) >> 9;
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

void bh_key_shuffle(const struct bh_key *key, uint64_t seed, uint64_t *items, size_t count)
{
	for (; count > 1; count--) {
		size_t chosen =
			(size_t)((__uint128_t)keyed(key, FOR_ORDERS + count, seed) * count >> 64);
		uint64_t item = items[chosen];
		items[chosen] = items[count - 1];
		items[count - 1] = item;
	}
}
