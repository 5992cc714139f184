#include "erts/claims.h"

void bh_claims_seal(struct bh_claims *claims)
{
	// A carrier that moved between lists while they were read is met twice.
	BH_SORT(claims->carriers, bh_compare_words);
	size_t kept = 0;
	BH_EACH(carrier, claims->carriers) {
		if (kept && carrier->span.start < bh_span_end(claims->carriers.at[kept - 1].span))
			continue;
		carrier->first_note = claims->note_count;
		claims->note_count += carrier->is_single ? 1 : carrier->span.size / BH_GRANULE + 1;
		claims->carriers.at[kept++] = *carrier;
	}
	claims->carriers.count = kept;
	claims->notes = bh_bulk_create(claims->note_count);
	claims->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

void bh_claims_deinit(struct bh_claims *claims)
{
	bh_bulk_destroy((void *)claims->notes, claims->note_count);
	free(claims->carriers.at);
	free(claims->landmarks.at);
	free(claims->pinnings.at);
	bh_map_deinit(&claims->pinning_index);
	bh_map_deinit(&claims->unplaced);
	*claims = (struct bh_claims){0};
}

struct bh_carrier *bh_claims_carrier(const struct bh_claims *claims, bh_addr address)
{
	size_t count = BH_COUNT_UP_TO(claims->carriers, address);
	return count && bh_span_holds(claims->carriers.at[count - 1].span, address, 1)
		       ? &claims->carriers.at[count - 1]
		       : NULL;
}

static void note_pinning(struct bh_claims *claims, size_t carrier, struct bh_owner owner)
{
	pthread_mutex_lock(&claims->lock);
	struct bh_pinning *pinning = BH_INDEXED(claims->pinnings, &claims->pinning_index,
						bh_mix(bh_owner_key(owner), carrier),
						(struct bh_pinning){carrier, owner, 0});
	pinning->block_count++;
	pthread_mutex_unlock(&claims->lock);
}

void bh_claim(struct bh_claims *claims, bh_addr address, enum bh_use use, struct bh_owner owner)
{
	const struct bh_carrier *carrier = claims ? bh_claims_carrier(claims, address) : NULL;
	if (!carrier)
		return;
	_Atomic uint8_t *note = bh_claims_note(claims, carrier, address);
	uint8_t before = atomic_load_explicit(note, memory_order_relaxed);
	if (before == use || (before && claims->is_second_look))
		return;
	atomic_store_explicit(note, (uint8_t)use, memory_order_relaxed);
	if (!before && carrier->is_sparse && use != BH_USE_FREED)
		note_pinning(claims, (size_t)(carrier - claims->carriers.at), owner);
}

void bh_claim_around(struct bh_claims *claims, bh_addr address, enum bh_use use)
{
	if (!claims)
		return;
	pthread_mutex_lock(&claims->lock);
	BH_PUSH(claims->landmarks, (struct bh_landmark){address, use});
	pthread_mutex_unlock(&claims->lock);
}

void bh_claim_unplaced(struct bh_claims *claims, bh_addr process, uint64_t most_bytes)
{
	if (!claims)
		return;
	pthread_mutex_lock(&claims->lock);
	*bh_map_at(&claims->unplaced, process) = most_bytes;
	pthread_mutex_unlock(&claims->lock);
}
