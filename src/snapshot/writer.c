#include "snapshot/writer.h"

#include "base/parallel.h"

#include <xxhash.h>

#define LEVEL 1
#define MOST_JOBS 4
#define FRAMES_PER_JOB 8
#define PACKED_BYTES ZSTD_COMPRESSBOUND(BH_FRAME_BYTES)

struct bh_error *bh_writer_init(struct bh_writer *writer, const char *path, uint32_t version,
				unsigned jobs)
{
	*writer = (struct bh_writer){.version = version, .jobs = (unsigned)bh_min(jobs, MOST_JOBS)};
	BH_TRY(bh_output_init(&writer->output, path));
	writer->directory.folder = writer->output.folder;
	writer->batch_frames = (size_t)writer->jobs * FRAMES_PER_JOB;
	writer->plain = bh_alloc(writer->batch_frames, BH_FRAME_BYTES);
	writer->packed = bh_alloc(writer->batch_frames, PACKED_BYTES);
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
	for (unsigned i = 0; writer->compressors && i < writer->jobs; i++)
		ZSTD_freeCCtx(writer->compressors[i]);
	free(writer->compressors);
	free(writer->plain);
	free(writer->packed);
	free(writer->frames.at);
	bh_spool_deinit(&writer->directory);
	bh_output_deinit(&writer->output);
}

static struct bh_error *pack_frame(void *context, size_t index, unsigned worker)
{
	struct bh_writer *writer = context;
	char *packed = writer->packed + index * PACKED_BYTES;
	size_t start = index * BH_FRAME_BYTES;
	size_t size = ZSTD_compressCCtx(writer->compressors[worker], packed, PACKED_BYTES,
					writer->plain + start,
					bh_min(BH_FRAME_BYTES, writer->plain_size - start), LEVEL);
	if (ZSTD_isError(size))
		return bh_error_create(BH_FAILED, "cannot compress: %s", ZSTD_getErrorName(size));
	writer->frames.at[writer->frames.count + index] =
		(struct bh_frame_entry){size, XXH3_64bits(packed, size)};
	return NULL;
}

static struct bh_error *flush(struct bh_writer *writer)
{
	struct bh_file_header header = {BH_SKIPPABLE_FRAME, sizeof(header) - 8, BH_SNAPSHOT_MAGIC,
					writer->version, BH_FRAME_BYTES};
	if (!writer->output.size_bytes)
		BH_TRY(bh_output_write(&writer->output, &header, sizeof(header)));
	size_t count = bh_round_up(writer->plain_size, BH_FRAME_BYTES) / BH_FRAME_BYTES;
	BH_RESERVE(writer->frames, count);
	BH_TRY(bh_parallel(writer->jobs, count, pack_frame, writer));
	for (size_t i = 0; i < count; i++)
		BH_TRY(bh_output_write(&writer->output, writer->packed + i * PACKED_BYTES,
				       writer->frames.at[writer->frames.count++].stored_bytes));
	writer->plain_size = 0;
	return NULL;
}

struct bh_error *bh_writer_append(void *context, const void *bytes, size_t size)
{
	struct bh_writer *writer = context;
	size_t capacity = writer->batch_frames * BH_FRAME_BYTES;
	writer->stream_bytes += size;
	for (size_t done = 0; done < size;) {
		size_t part = bh_min(size - done, capacity - writer->plain_size);
		memcpy(writer->plain + writer->plain_size, (const char *)bytes + done, part);
		writer->plain_size += part;
		done += part;
		if (writer->plain_size == capacity)
			BH_TRY(flush(writer));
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
	BH_TRY(flush(writer));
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
