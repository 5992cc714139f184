#include "erts/claims.h"

#include "base/budget.h"

#define BUDGET_SHARE 4 // the bitmaps may take more than this while as much is free

void bh_claims_seal(struct bh_claims *claims)
{
	// A carrier that moved between lists while they were read is met twice.
	BH_SORT(claims->carriers, bh_compare_words);
	size_t kept = 0;
	BH_EACH(carrier, claims->carriers) {
		if (kept && carrier->span.start < bh_span_end(claims->carriers.at[kept - 1].span))
			continue;
		claims->carriers.at[kept++] = *carrier;
	}
	claims->carriers.count = kept;
	claims->notes = bh_alloc(kept, sizeof(*claims->notes));
	claims->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
}

// Most carriers have blocks of two uses, and the rest of the reading needs room too.
bool bh_claims_fit(const struct bh_claims *claims)
{
	uint64_t bits = 0;
	BH_EACH(carrier, claims->carriers)
		bits += bh_granule_of(carrier, bh_span_end(carrier->span));
	return bh_budget_fits(bits / 8 * 3);
}

void bh_claims_deinit(struct bh_claims *claims)
{
	for (size_t i = 0; claims->notes && i < claims->carriers.count; i++) {
		for (enum bh_use use = 0; use < BH_USES; use++)
			free((void *)claims->notes[i].bitmaps[use]);
	}
	free(claims->notes);
	free(claims->carriers.at);
	free(claims->landmarks.at);
	free(claims->pinnings.at);
	bh_map_deinit(&claims->pinning_index);
	bh_map_deinit(&claims->shared_pinnings);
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

// A store comes before a process, as it does among the holders of a binary.
static bool comes_first(struct bh_owner owner, struct bh_owner other)
{
	if (!owner.kind != !other.kind)
		return owner.kind;
	return owner.kind != other.kind ? owner.kind < other.kind : owner.id < other.id;
}

static size_t add_pinning(struct bh_claims *claims, const struct bh_carrier *carrier,
			  struct bh_owner owner)
{
	size_t index = (size_t)(carrier - claims->carriers.at);
	struct bh_pinning *pinning = BH_INDEXED(
		claims->pinnings, &claims->pinning_index, bh_mix(bh_owner_key(owner), index),
		(struct bh_pinning){.carrier = index, .owner = owner, .block_count = 0});
	pinning->block_count++;
	return (size_t)(pinning - claims->pinnings.at) + 1;
}

// A shared block goes to the same one of its owners, whichever of them is read first.
static void note_pinning(struct bh_claims *claims, const struct bh_carrier *carrier,
			 struct bh_claim claim, bool is_new)
{
	pthread_mutex_lock(&claims->lock);
	struct bh_map *shared = &claims->shared_pinnings;
	size_t known = claim.is_shared ? bh_map_get(shared, claim.block) : 0;
	if (known ? comes_first(claim.owner, claims->pinnings.at[known - 1].owner) : is_new) {
		size_t number = add_pinning(claims, carrier, claim.owner);
		if (known)
			claims->pinnings.at[known - 1].block_count--;
		if (known || (claim.is_shared && bh_map_has_room(shared)))
			*bh_map_at(shared, claim.block) = number;
	}
	pthread_mutex_unlock(&claims->lock);
}

bool bh_claims_commit(struct bh_claims *claims)
{
	claims->is_committed = true;
	return !claims->is_given_up;
}

static bool add_bitmap(struct bh_claims *claims, const struct bh_carrier *carrier, enum bh_use use)
{
	struct bh_carrier_notes *notes = &claims->notes[carrier - claims->carriers.at];
	size_t words = bh_granule_of(carrier, bh_span_end(carrier->span)) / 64 + 1;
	uint64_t share = bh_budget_bytes() / BUDGET_SHARE;
	pthread_mutex_lock(&claims->lock);
	if (!claims->is_committed && claims->bitmap_bytes > share && bh_budget_room() < share)
		claims->is_given_up = true;
	bool is_wanted = !claims->is_given_up;
	if (is_wanted && !notes->bitmaps[use]) {
		notes->bitmaps[use] = bh_alloc(words, sizeof(uint64_t));
		notes->uses |= 1U << use;
		claims->bitmap_bytes += words * sizeof(uint64_t);
	}
	pthread_mutex_unlock(&claims->lock);
	return is_wanted;
}

void bh_claim(struct bh_claims *claims, struct bh_claim claim)
{
	const struct bh_carrier *carrier = claims ? bh_claims_carrier(claims, claim.block) : NULL;
	if (!carrier)
		return;
	enum bh_use use = claim.use;
	enum bh_use before = bh_claims_use(claims, carrier, claim.block);
	if (before && claims->is_second_look)
		return;
	if (carrier->is_sparse && use != BH_USE_FREED && (!before || claim.is_shared) &&
	    !claims->is_given_up)
		note_pinning(claims, carrier, claim, !before);
	// The owners of a shared block may see it differently, as a resource or as a binary.
	if (before == use || (before && before < use && claim.is_shared))
		return;
	struct bh_carrier_notes *notes = &claims->notes[carrier - claims->carriers.at];
	size_t granule = bh_granule_of(carrier, claim.block);
	uint64_t bit = (uint64_t)1 << granule % 64;
	if (!(notes->uses >> use & 1) && (claims->is_given_up || !add_bitmap(claims, carrier, use)))
		return;
	notes->bitmaps[use][granule / 64] |= bit;
	if (before)
		notes->bitmaps[before][granule / 64] &= ~bit;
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
