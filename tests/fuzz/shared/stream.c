#include "stream.h"

#include "source/snapshot/snapshot.h"
#include "source/snapshot/source.h"
#include "source/snapshot/writer.h"

#include <fcntl.h>
#include <unistd.h>

#define MAX_MEMORY (64 * BH_MIB)

struct bh_error *stream_load(const char *path, bh_text *stream)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return bh_error_system("cannot open %s", path);
	struct bh_snapshot snapshot;
	struct bh_error *error = bh_snapshot_init(&snapshot, fd, MAX_MEMORY);
	if (!error) {
		BH_RESERVE(*stream, snapshot.stream_bytes);
		stream->count = snapshot.stream_bytes;
		error = bh_snapshot_read(&snapshot, &snapshot.cursors->cursor, 0, stream->count,
					 stream->at);
	}
	bh_snapshot_deinit(&snapshot);
	return error;
}

// The directory begins where its last unit ends.
unit_entries stream_units(const void *stream, size_t size)
{
	unit_entries units = {0};
	struct bh_unit_entry unit;
	if (size < sizeof(unit))
		return units;
	memcpy(&unit, (const char *)stream + size - sizeof(unit), sizeof(unit));
	for (uint64_t at = unit.offset + unit.size, end = 0; at <= size - sizeof(unit);
	     at += sizeof(unit)) {
		memcpy(&unit, (const char *)stream + at, sizeof(unit));
		if (unit.offset < end ||
		    !bh_span_holds((struct bh_span){0, size}, unit.offset, unit.size))
			continue;
		end = unit.offset + unit.size;
		BH_PUSH(units, unit);
	}
	return units;
}

static int pack(uint32_t version, const char *stream, size_t size)
{
	struct bh_writer writer;
	int fd = file_of("", 0);
	if (bh_writer_init(&writer, "/dev/null", version, 1) || dup2(fd, writer.output.fd) < 0)
		abort();
	unit_entries units = stream_units(stream, size);
	BH_EACH(unit, units) {
		if (bh_writer_add(&writer, *unit, stream + unit->offset, unit->size))
			abort();
	}
	if (bh_writer_commit(&writer))
		abort();
	free(units.at);
	bh_writer_deinit(&writer);
	return fd;
}

struct bh_source *stream_open(uint32_t version, const void *stream, size_t size)
{
	struct bh_options options = study_options(MAX_MEMORY);
	struct bh_source *source = NULL;
	struct bh_error *error = bh_stored_open(pack(version, stream, size), &options, &source);
	if (!error)
		return source;
	bh_error_destroy(error);
	bh_source_destroy(source);
	return NULL;
}

bool stream_try(uint32_t version, const void *stream, size_t size, enum study study)
{
	struct bh_source *source = stream_open(version, stream, size);
	if (!source)
		return false;
	study_source(source, study);
	bh_source_destroy(source);
	return true;
}
