#include "source/snapshot/snapshot.h"

#include "base/budget.h"
#include "base/file.h"
#include "base/units.h"

#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#define PACKED_BYTES ZSTD_COMPRESSBOUND(BH_FRAME_BYTES)
#define SHARED_SLOTS 64
#define SMALLEST_FRAME 8
#define MOST_WORDS ((uint64_t)1 << 58) // more than any limit, and no sum overflows

static struct bh_error *damaged(const char *how)
{
	return bh_error_hint(bh_error_create(BH_CORRUPT, "the snapshot is damaged: %s", how),
			     "Copy it again from where it was taken, or take a new one.");
}

bool bh_snapshot_recognise(struct bh_bytes start)
{
	return start.size >= 16 && bh_load(start.at, 0, 4) == BH_SKIPPABLE_FRAME &&
	       !memcmp(start.at + 8, BH_SNAPSHOT_MAGIC, 8);
}

// The terms are in memory whole, and the graph needs some more.
uint64_t bh_unit_memory_needed(const struct bh_unit_entry *unit)
{
	if (unit->kind < BH_UNIT_REDACTED)
		return unit->size + unit->size / 3;
	uint64_t built = bh_min(unit->size_words, MOST_WORDS) * BH_WORD;
	return unit->size + built + built / 3;
}

void bh_stream_cursor_init(struct bh_stream_cursor *cursor, size_t slot_count)
{
	*cursor = (struct bh_stream_cursor){.slot_count = slot_count,
					    .slots = bh_alloc(slot_count, sizeof(*cursor->slots))};
}

// With few threads, most cursors are never used.
static void prepare(struct bh_stream_cursor *cursor)
{
	if (cursor->decompressor)
		return;
	cursor->packed = bh_alloc(PACKED_BYTES, 1);
	if (!(cursor->decompressor = ZSTD_createDCtx()))
		bh_out_of_memory(0);
}

void bh_stream_cursor_deinit(struct bh_stream_cursor *cursor)
{
	for (size_t i = 0; i < cursor->slot_count; i++)
		free(cursor->slots[i].bytes);
	free(cursor->slots);
	free(cursor->packed);
	ZSTD_freeDCtx(cursor->decompressor);
}

static bool unpack(const struct bh_snapshot *snapshot, struct bh_stream_cursor *cursor,
		   uint64_t frame, char *out)
{
	prepare(cursor);
	const uint64_t *offsets = snapshot->frame_offsets.at + frame;
	size_t size = bh_min(BH_FRAME_BYTES, snapshot->stream_bytes - frame * BH_FRAME_BYTES);
	return bh_file_read_at(snapshot->fd, offsets[0], cursor->packed, offsets[1] - offsets[0]) &&
	       ZSTD_decompressDCtx(cursor->decompressor, out, size, cursor->packed,
				   offsets[1] - offsets[0]) == size;
}

static const char *cached_frame(const struct bh_snapshot *snapshot, struct bh_stream_cursor *cursor,
				uint64_t frame)
{
	struct bh_stream_cursor_slot *slot = &cursor->slots[frame % cursor->slot_count];
	if (slot->bytes && slot->frame == frame)
		return slot->bytes;
	if (!slot->bytes)
		slot->bytes = bh_alloc(BH_FRAME_BYTES, 1);
	slot->frame = unpack(snapshot, cursor, frame, slot->bytes) ? frame : UINT64_MAX;
	return slot->frame == frame ? slot->bytes : NULL;
}

struct bh_error *bh_snapshot_read(const struct bh_snapshot *snapshot,
				  struct bh_stream_cursor *cursor, uint64_t offset, uint64_t size,
				  void *out)
{
	for (uint64_t done = 0; done < size;) {
		uint64_t frame = (offset + done) / BH_FRAME_BYTES;
		uint64_t within = (offset + done) % BH_FRAME_BYTES;
		uint64_t part = bh_min(size - done, BH_FRAME_BYTES - within);
		char *to = (char *)out + done;
		const char *from =
			part < BH_FRAME_BYTES ? cached_frame(snapshot, cursor, frame) : NULL;
		if (from)
			memcpy(to, from + within, part);
		else if (part < BH_FRAME_BYTES || !unpack(snapshot, cursor, frame, to))
			return damaged("a frame does not decompress");
		done += part;
	}
	return NULL;
}

// A thread keeps to the cursor that it had last, whose frames are those that it wants.
static struct bh_shared_cursor *take_cursor(struct bh_snapshot *snapshot)
{
	static _Thread_local size_t last;
	for (size_t tries = 0; tries < BH_SHARED_CURSORS;
	     tries++, last = (last + 1) % BH_SHARED_CURSORS) {
		if (!pthread_mutex_trylock(&snapshot->cursors[last].lock))
			return &snapshot->cursors[last];
	}
	pthread_mutex_lock(&snapshot->cursors[last].lock);
	return &snapshot->cursors[last];
}

static bool read_memory(struct bh_memory *self, bh_addr address, size_t size, void *out)
{
	struct bh_snapshot *snapshot = BH_CONTAINER(self, struct bh_snapshot, memory);
	for (size_t done = 0; done < size;) {
		size_t count = BH_COUNT_UP_TO(snapshot->spans, address + done);
		const struct bh_stored_span *stored = count ? &snapshot->spans.at[count - 1] : NULL;
		if (!stored || !bh_span_holds(stored->span, address + done, 1))
			return false;
		uint64_t within = address + done - stored->span.start;
		uint64_t part = bh_min(size - done, stored->span.size - within);
		struct bh_shared_cursor *shared = take_cursor(snapshot);
		struct bh_error *error =
			bh_snapshot_read(snapshot, &shared->cursor, stored->offset + within, part,
					 (char *)out + done);
		pthread_mutex_unlock(&shared->lock);
		if (error) {
			bh_error_destroy(error);
			return false;
		}
		done += part;
	}
	return true;
}

static struct bh_error *check_header(struct bh_snapshot *snapshot)
{
	struct bh_file_header header;
	if (!bh_file_read_at(snapshot->fd, 0, &header, sizeof(header)))
		return damaged("it is cut off");
	if (header.version > BH_NEWEST_VERSION)
		return bh_error_hint(bh_error_create(BH_FAILED,
						     "the snapshot has format version %u, and this "
						     "beamheap reads up to version %d",
						     header.version, BH_NEWEST_VERSION),
				     "Use a newer beamheap.");
	if (!header.version || header.frame_bytes != BH_FRAME_BYTES ||
	    header.size != sizeof(header) - 8)
		return damaged("its header is altered");
	snapshot->version = header.version;
	return NULL;
}

static struct bh_error *check_frames(struct bh_snapshot *snapshot,
				     const struct bh_frame_entry *table, uint64_t count,
				     uint64_t end)
{
	uint64_t offset = sizeof(struct bh_file_header);
	prepare(&snapshot->cursors->cursor);
	char *packed = snapshot->cursors->cursor.packed;
	for (const struct bh_frame_entry *frame = table; frame < table + count; frame++) {
		BH_PUSH(snapshot->frame_offsets, offset);
		if (frame->stored_bytes > PACKED_BYTES || frame->stored_bytes < SMALLEST_FRAME ||
		    !bh_file_read_at(snapshot->fd, offset, packed, frame->stored_bytes) ||
		    XXH3_64bits(packed, frame->stored_bytes) != frame->checksum)
			return damaged("a checksum does not match");
		offset += frame->stored_bytes;
	}
	BH_PUSH(snapshot->frame_offsets, offset);
	return offset == end ? NULL : damaged("its size is not what its index says");
}

static struct bh_error *read_index(struct bh_snapshot *snapshot, struct bh_file_footer *footer)
{
	uint32_t opening[2];
	struct stat status;
	if (fstat(snapshot->fd, &status))
		return bh_error_system("cannot read the snapshot");
	uint64_t size = (uint64_t)status.st_size;
	const uint64_t fixed = sizeof(struct bh_file_header) + sizeof(opening) + sizeof(*footer);
	if (size < fixed ||
	    !bh_file_read_at(snapshot->fd, size - sizeof(*footer), footer, sizeof(*footer)) ||
	    memcmp(footer->magic, BH_SNAPSHOT_END_MAGIC, sizeof(footer->magic)) != 0)
		return damaged("it is cut off, or its end is altered");
	if (footer->frame_count > (size - fixed) / sizeof(struct bh_frame_entry))
		return damaged("its index is altered");
	size_t table_size = footer->frame_count * sizeof(struct bh_frame_entry);
	size_t summed = table_size + offsetof(struct bh_file_footer, checksum);
	uint64_t start = size - sizeof(*footer) - table_size;
	BH_AUTO_FREE struct bh_frame_entry *table = bh_alloc(summed, 1);
	if (!bh_file_read_at(snapshot->fd, start, table, summed) ||
	    !bh_file_read_at(snapshot->fd, start - sizeof(opening), opening, sizeof(opening)) ||
	    opening[0] != BH_SKIPPABLE_FRAME || opening[1] != table_size + sizeof(*footer) ||
	    XXH3_64bits(table, summed) != footer->checksum ||
	    footer->stream_bytes > footer->frame_count * BH_FRAME_BYTES ||
	    footer->directory_offset > footer->stream_bytes)
		return damaged("its index is altered");
	snapshot->stream_bytes = footer->stream_bytes;
	return check_frames(snapshot, table, footer->frame_count, start - sizeof(opening));
}

static struct bh_error *read_directory(struct bh_snapshot *snapshot, uint64_t offset,
				       uint64_t memory_limit)
{
	uint64_t size = snapshot->stream_bytes - offset;
	size_t count = size / sizeof(struct bh_unit_entry);
	if (size % sizeof(struct bh_unit_entry))
		return damaged("its directory is malformed");
	if (size > memory_limit)
		return bh_error_hint(
			bh_error_create(BH_TOO_LARGE,
					"the snapshot's directory is over --max-memory"),
			"It takes %s. Raise that, or read the file on a larger machine.",
			bh_show_size(size).text);
	BH_RESERVE(snapshot->units, count);
	BH_TRY(bh_snapshot_read(snapshot, &snapshot->cursors->cursor, offset, size,
				snapshot->units.at));
	snapshot->units.count = count;
	uint64_t end = 0;
	BH_EACH(unit, snapshot->units) {
		// Units that overlapped could make a small file an endless job.
		if (unit->offset < end ||
		    !bh_span_holds((struct bh_span){0, offset}, unit->offset, unit->size))
			return damaged("its directory is malformed");
		end = unit->offset + unit->size;
		if (unit->kind == BH_UNIT_MEMORY)
			BH_PUSH(snapshot->spans,
				(struct bh_stored_span){{unit->address, unit->size}, unit->offset});
	}
	BH_SORT(snapshot->spans, bh_compare_words);
	return NULL;
}

struct bh_error *bh_snapshot_init(struct bh_snapshot *snapshot, int fd, uint64_t memory_limit)
{
	*snapshot = (struct bh_snapshot){.memory = {.read = read_memory}, .fd = fd};
	for (size_t i = 0; i < BH_SHARED_CURSORS; i++) {
		snapshot->cursors[i].lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
		bh_stream_cursor_init(&snapshot->cursors[i].cursor, bh_budget_scale(SHARED_SLOTS));
	}
	struct bh_file_footer footer = {0};
	BH_TRY(check_header(snapshot));
	BH_TRY(read_index(snapshot, &footer));
	return read_directory(snapshot, footer.directory_offset, memory_limit);
}

void bh_snapshot_deinit(struct bh_snapshot *snapshot)
{
	close(snapshot->fd);
	for (size_t i = 0; i < BH_SHARED_CURSORS; i++)
		bh_stream_cursor_deinit(&snapshot->cursors[i].cursor);
	free(snapshot->frame_offsets.at);
	free(snapshot->units.at);
	free(snapshot->spans.at);
}
