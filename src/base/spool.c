#include "base/spool.h"

#include "base/budget.h"

#include <unistd.h>

#define MEMORY_BYTES (2 * BH_MIB)
#define PIECE_BYTES (256 * BH_KIB) // stays in the processor's cache
// Waiting for the disk is slow, and most spools are gone before they get this far.
#define UNSHED_BYTES (128 * BH_MIB)
#define UNSHED_SHARE 8 // of the budget

static struct bh_error *spill(struct bh_spool *spool, const void *bytes, size_t size)
{
	if (!spool->has_file)
		BH_TRY(bh_file_scratch(spool->folder, &spool->fd));
	spool->has_file = true;
	if (!bh_file_write(spool->fd, spool->tail.at, spool->tail.count) ||
	    !bh_file_write(spool->fd, bytes, size))
		return bh_error_system("cannot write a temporary file in %s", spool->folder);
	spool->file_bytes += spool->tail.count + size;
	spool->tail.count = 0;
	bh_file_shed(
		spool->fd, &spool->shed_bytes,
		bh_less(spool->file_bytes, bh_min(UNSHED_BYTES, bh_budget_bytes() / UNSHED_SHARE)));
	return NULL;
}

void bh_spool_append(struct bh_spool *spool, const void *bytes, size_t size)
{
	if (spool->error)
		return;
	if (spool->tail.count + size <
	    bh_budget_scale(spool->has_file ? PIECE_BYTES : MEMORY_BYTES))
		bh_text_append(&spool->tail, bytes, size);
	else
		spool->error = spill(spool, bytes, size);
}

struct bh_error *bh_spool_drain(struct bh_spool *spool, bh_sink *sink, void *context)
{
	struct bh_error *error = spool->error;
	spool->error = NULL;
	BH_AUTO_FREE char *buffer = spool->has_file ? bh_alloc(PIECE_BYTES, 1) : NULL;
	for (uint64_t at = 0; !error && at < spool->file_bytes; at += PIECE_BYTES) {
		size_t size = bh_min(PIECE_BYTES, spool->file_bytes - at);
		error = bh_file_read_at(spool->fd, at, buffer, size)
				? sink(context, buffer, size)
				: bh_error_system("cannot read a temporary file");
	}
	if (!error && spool->tail.count)
		error = sink(context, spool->tail.at, spool->tail.count);
	bh_spool_deinit(spool);
	return error;
}

void bh_spool_deinit(struct bh_spool *spool)
{
	if (spool->has_file)
		close(spool->fd);
	bh_text_deinit(&spool->tail);
	bh_error_destroy(spool->error);
	*spool = (struct bh_spool){.folder = spool->folder};
}
