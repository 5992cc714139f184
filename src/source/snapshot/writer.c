#include "source/snapshot/writer.h"

#include <xxhash.h>

struct bh_error *bh_writer_init(struct bh_writer *writer, const char *path, uint32_t version,
				unsigned jobs)
{
	*writer = (struct bh_writer){.version = version};
	BH_TRY(bh_output_init(&writer->output, path));
	writer->directory.folder = writer->output.folder;
	writer->packer = bh_packer_create(&writer->output, &writer->frames, jobs);
	return NULL;
}

void bh_writer_deinit(struct bh_writer *writer)
{
	bh_packer_destroy(writer->packer);
	free(writer->frames.at);
	bh_spool_deinit(&writer->directory);
	bh_output_deinit(&writer->output);
}

struct bh_error *bh_writer_append(void *context, const void *bytes, size_t size)
{
	struct bh_writer *writer = context;
	// Not before there is something to save, since a pipe cannot take it back.
	if (!writer->output.size_bytes) {
		struct bh_file_header header = {.skippable = BH_SKIPPABLE_FRAME,
						.size = sizeof(header) - 8,
						.magic = BH_SNAPSHOT_MAGIC,
						.version = writer->version,
						.frame_bytes = BH_FRAME_BYTES};
		BH_TRY(bh_output_write(&writer->output, &header, sizeof(header)));
	}
	writer->stream_bytes += size;
	return bh_packer_append(writer->packer, bytes, size);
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
	BH_TRY(bh_packer_finish(writer->packer));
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
