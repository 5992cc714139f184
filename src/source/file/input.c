#include "source/file/input.h"

#include "base/file.h"
#include "base/units.h"
#include "source/crash_dump/open.h"
#include "source/file/copy_file.h"
#include "source/snapshot/snapshot.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLOCK_BYTES (256 * BH_KIB)
#define PIECE_BYTES (16 * BH_KIB) // of a read that fails, nothing is given
#define OVERLAP 64                // of blocks, for a mark that lies across two

struct stream {
	int fd;
	size_t ready; // bytes of the block that have not been handed on
	char block[BLOCK_BYTES];
};

static ssize_t fill(int fd, char *bytes, size_t size)
{
	size_t done = 0;
	for (ssize_t got = 1; got && done < size; done += (size_t)got) {
		if ((got = read(fd, bytes + done, size - done)) < 0)
			return -1;
	}
	return (ssize_t)done;
}

static la_ssize_t next_block(struct archive *archive, void *context, const void **block)
{
	(void)archive;
	struct stream *stream = context;
	ssize_t size = stream->ready ? (ssize_t)stream->ready
				     : fill(stream->fd, stream->block, BLOCK_BYTES);
	stream->ready = 0;
	*block = stream->block;
	return size;
}

static struct bh_error *damaged(void)
{
	bh_check_for_enomem();
	return bh_error_create(BH_CORRUPT, "it is compressed, and cut off or damaged");
}

struct unpacker {
	struct bh_input *input;
	struct archive *archive;
	bh_input_limit *limit;
	bool has_failed;
	size_t size; // of the block
	char overlap[OVERLAP], block[BLOCK_BYTES];
};

static struct bh_bytes read_block(struct unpacker *unpacker)
{
	if (unpacker->size == BLOCK_BYTES)
		memcpy(unpacker->overlap, unpacker->block + BLOCK_BYTES - OVERLAP, OVERLAP);
	unpacker->size = 0;
	for (la_ssize_t got = 1; got && !unpacker->has_failed && unpacker->size < BLOCK_BYTES;) {
		got = archive_read_data(unpacker->archive, unpacker->block + unpacker->size,
					bh_min(PIECE_BYTES, BLOCK_BYTES - unpacker->size));
		unpacker->has_failed = got < 0;
		unpacker->size += got < 0 ? 0 : (size_t)got;
	}
	return (struct bh_bytes){.at = unpacker->block, .size = unpacker->size};
}

// Its first block has been read.
static struct bh_error *unpack(struct unpacker *unpacker)
{
	struct bh_input *input = unpacker->input;
	struct bh_bytes part = {.at = unpacker->block, .size = unpacker->size};
	struct bh_copy_file copy;
	BH_TRY(bh_copy_file_init(&copy, input->memory_bytes));
	input->fd = copy.fd;
	input->start.size = bh_min(part.size, sizeof(input->buffer));
	memcpy(input->buffer, part.at, input->start.size);
	uint64_t first_limit = unpacker->limit(part);
	uint64_t most_bytes = first_limit;
	bool is_dump = false;
	for (uint64_t size = 0; unpacker->size;) {
		// What was known at once for something else, such as a core, is not searched.
		is_dump =
			is_dump || ((!size || first_limit < UINT64_MAX) && bh_mentions_dump(part));
		BH_TRY(bh_copy_file_write(&copy, unpacker->block, unpacker->size));
		if ((input->is_cut_short = (size += unpacker->size) > most_bytes))
			return NULL;
		part = (struct bh_bytes){.at = (const char *)unpacker +
					       offsetof(struct unpacker, overlap),
					 .size = OVERLAP + read_block(unpacker).size};
		most_bytes = most_bytes == UINT64_MAX ? most_bytes
						      : bh_max(most_bytes, unpacker->limit(part));
	}
	bh_check_for_enomem();
	return !unpacker->has_failed || is_dump ? NULL
	       : input->is_compressed           ? damaged()
						: bh_error_system("cannot read it");
}

static struct bh_error *unpack_whole(struct unpacker *unpacker)
{
	read_block(unpacker);
	return unpack(unpacker);
}

static bool is_wanted(struct unpacker *unpacker, struct archive_entry *entry)
{
	return archive_entry_filetype(entry) == AE_IFREG &&
	       unpacker->limit(read_block(unpacker)) > unpacker->limit(bh_bytes_of(""));
}

// A name that our locale cannot show gives a warning.
static bool has_header(int status)
{
	return status == ARCHIVE_OK || status == ARCHIVE_WARN;
}

static char *name_of(struct archive_entry *entry)
{
	const char *name = archive_entry_pathname(entry);
	return bh_format("%s", name ? name : "?");
}

// The other files are looked at too, since there must be no doubt of which is meant.
static struct bh_error *unpack_member(struct unpacker *unpacker, struct archive_entry *entry)
{
	BH_AUTO_FREE char *chosen = NULL;
	do {
		if (!is_wanted(unpacker, entry))
			continue;
		BH_AUTO_FREE char *name = name_of(entry);
		if (chosen)
			return bh_error_hint(
				bh_error_create(BH_FAILED,
						"it is an archive that holds both %s and %s",
						chosen, name),
				"Unpack it, and give one of them.");
		chosen = bh_format("%s", name);
		BH_TRY(unpack(unpacker));
	} while (!unpacker->has_failed && !unpacker->input->is_cut_short &&
		 has_header(archive_read_next_header(unpacker->archive, &entry)));
	bh_check_for_enomem();
	return chosen ? NULL
		      : bh_error_hint(bh_error_create(BH_FAILED, "it is an archive, and no crash "
								 "dump or core was found in it"),
				      "Unpack it, and give the file itself.");
}

static struct bh_error *open_stream(struct bh_input *input, struct stream *stream, bool is_pipe,
				    bh_input_limit *limit)
{
	// libarchive takes a failed allocation for bad input, or goes on without a filter.
	errno = 0;
	struct archive *archive = archive_read_new();
	bh_check_for_enomem();
	struct archive_entry *entry = NULL;
	archive_read_support_filter_gzip(archive);
	archive_read_support_filter_xz(archive);
	archive_read_support_filter_zstd(archive);
	archive_read_support_filter_lz4(archive);
	archive_read_support_filter_bzip2(archive);
	archive_read_support_format_tar(archive);
	archive_read_support_format_zip_streamable(archive);
	archive_read_support_format_raw(archive);
	archive_read_set_read_callback(archive, next_block);
	archive_read_set_callback_data(archive, stream);
	bh_check_for_enomem();
	int status = archive_read_open1(archive);
	status = status == ARCHIVE_OK ? archive_read_next_header(archive, &entry) : ARCHIVE_FATAL;
	bool is_open = has_header(status);
	struct bh_error *error = NULL;
	BH_AUTO_FREE struct unpacker *unpacker = bh_alloc(1, sizeof(*unpacker));
	unpacker->input = input;
	unpacker->archive = archive;
	unpacker->limit = limit;
	input->is_compressed = archive_filter_count(archive) > 1 ||
			       (is_open && archive_format(archive) != ARCHIVE_FORMAT_RAW);
	// A snapshot is a series of zstd frames itself.
	if (archive_filter_count(archive) > 2)
		error = bh_error_create(BH_FAILED, "it is compressed twice; if it was a snapshot, "
						   "decompress the snapshot first");
	else if (status == ARCHIVE_EOF) // as libarchive sees it, zeros are an empty archive
		error = bh_error_create(BH_FAILED, "it begins with zeros, or is an empty archive");
	else if (!is_open)
		error = damaged();
	else if (archive_format(archive) != ARCHIVE_FORMAT_RAW)
		error = unpack_member(unpacker, entry);
	else if (input->is_compressed || is_pipe)
		error = unpack_whole(unpacker);
	archive_read_free(archive);
	return error;
}

struct bh_error *bh_input_open(struct bh_input *input, const char *path, bh_input_limit *limit,
			       uint64_t memory_bytes)
{
	// Opening does not wait for a pipe to have a writer. Reading does: that may be a person.
	int fd = bh_path_read_any(path);
	if (fd < 0)
		return bh_error_system("cannot open it");
	fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) & ~O_NONBLOCK);
	BH_AUTO_FREE struct stream *stream = bh_alloc(1, sizeof(*stream));
	bool is_pipe = lseek(fd, 0, SEEK_SET) < 0 && errno == ESPIPE;
	ssize_t got = fill(fd, stream->block, BLOCK_BYTES);
	stream->fd = input->fd = fd;
	stream->ready = got > 0 ? (size_t)got : 0;
	input->is_compressed = input->is_cut_short = false;
	input->memory_bytes = memory_bytes;
	input->start =
		(struct bh_bytes){input->buffer, bh_min(stream->ready, sizeof(input->buffer))};
	memcpy(input->buffer, stream->block, input->start.size);
	bool is_snapshot = bh_snapshot_recognise(input->start);
	struct bh_error *error =
		got < 0 ? bh_error_system("cannot read it")
		: is_snapshot && is_pipe
			? bh_error_create(BH_FAILED,
					  "it is a pipe, and a snapshot has to be a file")
		: got && !is_snapshot ? open_stream(input, stream, is_pipe, limit)
				      : NULL;
	// A core is dated by its file.
	struct stat status;
	if (!error && input->fd != fd && !fstat(fd, &status))
		futimens(input->fd, (struct timespec[]){status.st_atim, status.st_mtim});
	if (error || input->fd != fd)
		close(fd);
	if (error && input->fd != fd && input->fd >= 0)
		close(input->fd);
	return error;
}

bool bh_trace_recognise(struct bh_bytes start)
{
	static const char mark[] = "\"format\":\"" BH_TRACE_FORMAT "\"";
	return memmem(start.at, start.size, mark, sizeof(mark) - 1);
}
