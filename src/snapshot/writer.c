#include "snapshot/writer.h"

#include "base/parallel.h"

#include <xxhash.h>

#define LEVEL 1
#define MOST_JOBS 4
#define FRAMES_PER_JOB 4
#define PACKED_BYTES ZSTD_COMPRESSBOUND(BH_FRAME_BYTES)

static struct bh_frame_batch make_batch(size_t frames)
{
	return (struct bh_frame_batch){bh_alloc(frames, BH_FRAME_BYTES),
				       bh_alloc(frames, PACKED_BYTES)};
}

struct bh_error *bh_writer_init(struct bh_writer *writer, const char *path, uint32_t version,
				unsigned jobs)
{
	*writer = (struct bh_writer){.version = version, .jobs = (unsigned)bh_min(jobs, MOST_JOBS)};
	BH_TRY(bh_output_init(&writer->output, path));
	writer->directory.folder = writer->output.folder;
	writer->batch_frames = (size_t)writer->jobs * FRAMES_PER_JOB;
	writer->filling = make_batch(writer->batch_frames);
	writer->packing = make_batch(writer->batch_frames);
	writer->compressors = bh_alloc(writer->jobs, sizeof(void *));
	for (unsigned i = 0; i < writer->jobs; i++) {
		writer->compressors[i] = ZSTD_createCCtx();
		if (!writer->compressors[i])
			bh_out_of_memory(0);
	}
	return NULL;
}

void bh_writer_deinit(struct bh_writer *writer)
{
	if (writer->work)
		bh_error_destroy(bh_work_finish(writer->work));
	for (unsigned i = 0; writer->compressors && i < writer->jobs; i++)
		ZSTD_freeCCtx(writer->compressors[i]);
	free(writer->compressors);
	free(writer->filling.plain);
	free(writer->filling.packed);
	free(writer->packing.plain);
	free(writer->packing.packed);
	free(writer->frames.at);
	bh_spool_deinit(&writer->directory);
	bh_output_deinit(&writer->output);
}

static struct bh_error *pack_frame(void *context, size_t index, unsigned worker)
{
	struct bh_writer *writer = context;
	const struct bh_frame_batch *batch = &writer->packing;
	char *packed = batch->packed + index * PACKED_BYTES;
	size_t start = index * BH_FRAME_BYTES;
	size_t size = ZSTD_compressCCtx(writer->compressors[worker], packed, PACKED_BYTES,
					batch->plain + start,
					bh_min(BH_FRAME_BYTES, batch->plain_size - start), LEVEL);
	if (ZSTD_isError(size))
		return bh_error_create(BH_FAILED, "cannot compress: %s", ZSTD_getErrorName(size));
	writer->frames.at[writer->frames.count + index] =
		(struct bh_frame_entry){size, XXH3_64bits(packed, size)};
	return NULL;
}

static size_t frames_in(const struct bh_frame_batch *batch)
{
	return bh_round_up(batch->plain_size, BH_FRAME_BYTES) / BH_FRAME_BYTES;
}

// Begins to compress the batch that was being filled, and writes the one before it.
static struct bh_error *advance(struct bh_writer *writer)
{
	struct bh_file_header header = {BH_SKIPPABLE_FRAME, sizeof(header) - 8, BH_SNAPSHOT_MAGIC,
					writer->version, BH_FRAME_BYTES};
	if (!writer->output.size_bytes)
		BH_TRY(bh_output_write(&writer->output, &header, sizeof(header)));
	struct bh_work *work = writer->work;
	writer->work = NULL;
	if (work)
		BH_TRY(bh_work_finish(work));
	struct bh_frame_batch done = writer->packing;
	size_t first = writer->frames.count;
	writer->frames.count += frames_in(&done);
	writer->packing = writer->filling;
	writer->filling = (struct bh_frame_batch){done.plain, done.packed};
	BH_RESERVE(writer->frames, frames_in(&writer->packing));
	writer->work = bh_work_start(writer->jobs, frames_in(&writer->packing), pack_frame, writer);
	for (size_t i = 0; i < frames_in(&done); i++)
		BH_TRY(bh_output_write(&writer->output, done.packed + i * PACKED_BYTES,
				       writer->frames.at[first + i].stored_bytes));
	return NULL;
}

struct bh_error *bh_writer_append(void *context, const void *bytes, size_t size)
{
	struct bh_writer *writer = context;
	size_t capacity = writer->batch_frames * BH_FRAME_BYTES;
	writer->stream_bytes += size;
	for (size_t done = 0; done < size;) {
		struct bh_frame_batch *batch = &writer->filling;
		size_t part = bh_min(size - done, capacity - batch->plain_size);
		memcpy(batch->plain + batch->plain_size, (const char *)bytes + done, part);
		batch->plain_size += part;
		done += part;
		if (batch->plain_size == capacity)
			BH_TRY(advance(writer));
	}
	return NULL;
}

void bh_writer_begin(struct bh_writer *writer, struct bh_unit_entry unit)
{
	writer->unit.size = writer->stream_bytes - writer->unit.offset;
	if (writer->unit.kind)
		bh_spool_append(&writer->directory, &writer->unit, sizeof(writer->unit));
	writer->unit = unit;
	writer->unit.offset = writer->stream_bytes;
}

struct bh_error *bh_writer_add(struct bh_writer *writer, struct bh_unit_entry unit,
			       const void *bytes, size_t size)
{
	bh_writer_begin(writer, unit);
	return bh_writer_append(writer, bytes, size);
}

struct bh_error *bh_writer_commit(struct bh_writer *writer)
{
	bh_writer_begin(writer, (struct bh_unit_entry){0});
	struct bh_file_footer footer = {.directory_offset = writer->stream_bytes,
					.magic = BH_SNAPSHOT_END_MAGIC};
	BH_TRY(bh_spool_drain(&writer->directory, bh_writer_append, writer));
	while (writer->filling.plain_size || writer->packing.plain_size)
		BH_TRY(advance(writer));
	footer.stream_bytes = writer->stream_bytes;
	footer.frame_count = writer->frames.count;

	size_t table_size = writer->frames.count * sizeof(*writer->frames.at);
	const uint32_t opening[] = {BH_SKIPPABLE_FRAME, (uint32_t)(table_size + sizeof(footer))};
	BH_AUTO_TEXT bh_text index = {0};
	bh_text_append(&index, writer->frames.at, table_size);
	bh_text_append(&index, &footer, offsetof(struct bh_file_footer, checksum));
	footer.checksum = XXH3_64bits(index.at, index.count);
	BH_TRY(bh_output_write(&writer->output, opening, sizeof(opening)));
	BH_TRY(bh_output_write(&writer->output, index.at, table_size));
	BH_TRY(bh_output_write(&writer->output, &footer, sizeof(footer)));
	return bh_output_commit(&writer->output);
}
