#include "source/input.h"

#include "base/file.h"
#include "base/units.h"
#include "snapshot/snapshot.h"

#include <archive.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define BLOCK_BYTES (256 * BH_KIB)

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

static struct bh_error *too_large(uint64_t memory_bytes)
{
	return bh_error_hint(bh_error_create(BH_TOO_LARGE,
					     "it is unpacked in memory, to keep its data off the "
					     "disk, and takes more than %s",
					     bh_show_size(memory_bytes).text),
			     "Raise --max-memory, or unpack it yourself in a safe place.");
}

// Most of a core is zeros, which become holes.
static struct bh_error *unpack(struct bh_input *input, struct archive *archive,
			       bh_input_limit *limit)
{
	const char *folder = bh_scratch_folder();
	if (!input->memory_bytes)
		BH_TRY(bh_file_scratch(folder, &input->fd));
	else if ((input->fd = memfd_create("beamheap-input", MFD_CLOEXEC)) < 0)
		return bh_error_system("cannot unpack it in memory");
	folder = input->memory_bytes ? "memory" : folder;
	BH_AUTO_FREE char *block = bh_alloc(BLOCK_BYTES, 1);
	uint64_t most_bytes = 0;
	uint64_t size = 0;
	uint64_t written = 0;
	for (la_ssize_t got = 1; got && size <= most_bytes; size += (size_t)got) {
		if ((got = archive_read_data(archive, block, BLOCK_BYTES)) < 0)
			return input->is_compressed ? damaged() : bh_error_system("cannot read it");
		if (!size) {
			input->start.size = bh_min((size_t)got, sizeof(input->buffer));
			memcpy(input->buffer, block, input->start.size);
			most_bytes = limit(input->start);
		}
		bool is_hole = got > 1 && !block[0] && !memcmp(block, block + 1, (size_t)got - 1);
		written += is_hole ? 0 : (size_t)got;
		if (input->memory_bytes && written > input->memory_bytes)
			return too_large(input->memory_bytes);
		if (is_hole ? lseek(input->fd, got, SEEK_CUR) < 0
			    : !bh_file_write(input->fd, block, (size_t)got))
			return bh_error_hint(bh_error_system("cannot unpack it in %s", folder),
					     "TMPDIR names another folder.");
	}
	input->is_cut_short = size > most_bytes;
	return ftruncate(input->fd, (off_t)size) ? bh_error_system("cannot unpack it in %s", folder)
						 : NULL;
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
	archive_read_support_format_raw(archive);
	archive_read_set_read_callback(archive, next_block);
	archive_read_set_callback_data(archive, stream);
	bh_check_for_enomem();
	bool is_open = archive_read_open1(archive) == ARCHIVE_OK &&
		       archive_read_next_header(archive, &entry) == ARCHIVE_OK;
	struct bh_error *error = NULL;
	input->is_compressed = archive_filter_count(archive) > 1;
	// A snapshot is a series of zstd frames itself.
	if (archive_filter_count(archive) > 2)
		error = bh_error_create(BH_FAILED, "it is compressed twice; if it was a snapshot, "
						   "decompress the snapshot first");
	else if (!is_open)
		error = damaged();
	else if (input->is_compressed || is_pipe)
		error = unpack(input, archive, limit);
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
