#include "source/snapshot/packer.h"

#include "base/parallel.h"

#include <pthread.h>
#include <xxhash.h>
#include <zstd.h>

#define MOST_JOBS 8
#define RING_FRAMES 32
#define FRAMES_PER_JOB 8 // work for the other threads while the caller copies a large heap
#define PACKED_BYTES ZSTD_COMPRESSBOUND(BH_FRAME_BYTES)

// In tagged words nearly every match is one word long, so zstd's time goes by the match, and faster
// levels gain little for much larger files. A small table stays in the processor's first cache.
#define LEVEL (-1)
#define HASH_BITS 12
#define SHORTEST_MATCH 7

struct slot {
	char *plain, *packed;
	size_t plain_size;
	struct bh_frame_entry entry; // its size may be one of zstd's errors
	bool is_packed;
};

struct bh_packer {
	struct bh_output *output;
	bh_frame_entries *frames;
	ZSTD_CCtx *compressors[MOST_JOBS]; // the caller's is the last that is used
	unsigned jobs;
	struct bh_work *work;
	struct slot slots[RING_FRAMES];
	size_t slot_count;
	pthread_mutex_t lock; // for what follows, and `is_packed`
	pthread_cond_t was_filled, was_packed;
	uint64_t filled, claimed; // counts of frames
	bool is_closing;
};

static struct slot *slot_of(struct bh_packer *packer, uint64_t frame)
{
	return &packer->slots[frame % packer->slot_count];
}

// Is called with the lock, and lets go of it meanwhile.
static void pack_next(struct bh_packer *packer, ZSTD_CCtx *compressor)
{
	struct slot *slot = slot_of(packer, packer->claimed++);
	pthread_mutex_unlock(&packer->lock);
	size_t size = ZSTD_compress2(compressor, slot->packed, PACKED_BYTES, slot->plain,
				     slot->plain_size);
	slot->entry = (struct bh_frame_entry){
		size, ZSTD_isError(size) ? 0 : XXH3_64bits(slot->packed, size)};
	pthread_mutex_lock(&packer->lock);
	slot->is_packed = true;
	pthread_cond_signal(&packer->was_packed);
}

static struct bh_error *serve(void *context, size_t index, unsigned worker)
{
	(void)index;
	struct bh_packer *packer = context;
	pthread_mutex_lock(&packer->lock);
	while (!packer->is_closing) {
		if (packer->claimed < packer->filled)
			pack_next(packer, packer->compressors[worker]);
		else
			pthread_cond_wait(&packer->was_filled, &packer->lock);
	}
	pthread_mutex_unlock(&packer->lock);
	return NULL;
}

static ZSTD_CCtx *create_compressor(void)
{
	ZSTD_CCtx *compressor = ZSTD_createCCtx();
	if (!compressor)
		bh_out_of_memory(0);
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, LEVEL);
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_hashLog, HASH_BITS);
	ZSTD_CCtx_setParameter(compressor, ZSTD_c_minMatch, SHORTEST_MATCH);
	return compressor;
}

struct bh_packer *bh_packer_create(struct bh_output *output, bh_frame_entries *frames,
				   unsigned jobs)
{
	struct bh_packer *packer = bh_alloc(1, sizeof(*packer));
	*packer = (struct bh_packer){
		.output = output,
		.frames = frames,
		.jobs = (unsigned)bh_min(bh_max(jobs, 1), MOST_JOBS),
		.slot_count = jobs > 1 ? bh_min((size_t)jobs * FRAMES_PER_JOB, RING_FRAMES) : 1,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.was_filled = PTHREAD_COND_INITIALIZER,
		.was_packed = PTHREAD_COND_INITIALIZER,
	};
	for (unsigned i = 0; i < packer->jobs; i++)
		packer->compressors[i] = create_compressor();
	for (size_t i = 0; i < packer->slot_count; i++)
		packer->slots[i] = (struct slot){.plain = bh_resize(NULL, BH_FRAME_BYTES, 1),
						 .packed = bh_resize(NULL, PACKED_BYTES, 1)};
	packer->work = bh_work_start(packer->jobs, packer->jobs, serve, packer);
	return packer;
}

void bh_packer_destroy(struct bh_packer *packer)
{
	if (!packer)
		return;
	pthread_mutex_lock(&packer->lock);
	packer->is_closing = true;
	pthread_cond_broadcast(&packer->was_filled);
	pthread_mutex_unlock(&packer->lock);
	bh_error_destroy(bh_work_finish(packer->work));
	for (unsigned i = 0; i < packer->jobs; i++)
		ZSTD_freeCCtx(packer->compressors[i]);
	for (size_t i = 0; i < packer->slot_count; i++) {
		free(packer->slots[i].plain);
		free(packer->slots[i].packed);
	}
	free(packer);
}

static struct bh_error *write_oldest(struct bh_packer *packer)
{
	struct slot *slot = slot_of(packer, packer->frames->count);
	pthread_mutex_lock(&packer->lock);
	while (!slot->is_packed) {
		if (packer->claimed < packer->filled)
			pack_next(packer, packer->compressors[packer->jobs - 1]);
		else
			pthread_cond_wait(&packer->was_packed, &packer->lock);
	}
	slot->is_packed = false;
	pthread_mutex_unlock(&packer->lock);
	slot->plain_size = 0;
	BH_PUSH(*packer->frames, slot->entry);
	size_t size = slot->entry.stored_bytes;
	if (ZSTD_isError(size))
		return bh_error_create(BH_FAILED, "cannot compress: %s", ZSTD_getErrorName(size));
	return bh_output_write(packer->output, slot->packed, size);
}

// Leaves a slot free for the next frame.
static struct bh_error *hand_over(struct bh_packer *packer)
{
	pthread_mutex_lock(&packer->lock);
	packer->filled++;
	pthread_mutex_unlock(&packer->lock);
	pthread_cond_signal(&packer->was_filled);
	bool is_full = packer->filled - packer->frames->count == packer->slot_count;
	return is_full ? write_oldest(packer) : NULL;
}

struct bh_error *bh_packer_append(struct bh_packer *packer, const char *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		struct slot *slot = slot_of(packer, packer->filled);
		size_t part = bh_min(size - done, BH_FRAME_BYTES - slot->plain_size);
		memcpy(slot->plain + slot->plain_size, bytes + done, part);
		slot->plain_size += part;
		done += part;
		if (slot->plain_size == BH_FRAME_BYTES)
			BH_TRY(hand_over(packer));
	}
	return NULL;
}

struct bh_error *bh_packer_finish(struct bh_packer *packer)
{
	if (slot_of(packer, packer->filled)->plain_size)
		BH_TRY(hand_over(packer));
	while (packer->frames->count < packer->filled)
		BH_TRY(write_oldest(packer));
	return NULL;
}
