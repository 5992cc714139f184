#include "base/file.h"

#include "base/budget.h"
#include "base/clock.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define SHED_STEP (2 * BH_MIB)
#define SHED_LAG (30 * BH_MIB)

// Takes the descriptor.
static bool load(int fd, size_t limit, bh_text *text)
{
	if (fd < 0)
		return false;
	ssize_t got = 0;
	do {
		BH_RESERVE(*text, 16 * BH_KIB);
		got = read(fd, text->at + text->count, text->capacity - text->count);
		text->count += got > 0 ? (size_t)got : 0;
	} while (got > 0 && text->count <= limit);
	int cause = got > 0 ? EFBIG : errno;
	close(fd);
	errno = cause;
	return got == 0;
}

bool bh_file_load(const char *path, size_t limit, bh_text *text)
{
	// Without O_NONBLOCK, a FIFO under the expected name would hang us.
	return load(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), limit, text);
}

bool bh_file_load_plain(const char *path, size_t limit, bh_text *text)
{
	return load(bh_path_read(path), limit, text);
}

bool bh_file_read_at(int fd, uint64_t offset, void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t got = pread(fd, (char *)bytes + done, size - done, (off_t)(offset + done));
		if (got <= 0)
			return false;
		done += (size_t)got;
	}
	return true;
}

bool bh_file_write(int fd, const void *bytes, size_t size)
{
	if (!bh_budget_admits_write(size))
		bh_out_of_memory(size);
	for (size_t done = 0; done < size;) {
		ssize_t put = write(fd, (const char *)bytes + done, size - done);
		if (put < 0 && errno != EINTR)
			return false;
		done += put > 0 ? (size_t)put : 0;
	}
	return true;
}

char *bh_temporary_name(void)
{
	uint64_t number = 0;
	// Without randomness the name can be guessed, but is still unlikely to be taken.
	if (getrandom(&number, sizeof(number), GRND_NONBLOCK) != sizeof(number))
		number = bh_now_ns() ^ (uint64_t)getpid() << 40;
	return bh_format(BH_TEMPORARY_PREFIX "%016" PRIx64, number);
}

// NFS and some overlays lack O_TMPFILE; there the file gets a name, returned in `*temporary`.
static int open_unnamed(int folder, char **temporary)
{
	int fd = openat(folder, ".", O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (fd >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
		return fd;
	*temporary = bh_temporary_name();
	return openat(folder, *temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
}

const char *bh_scratch_folder(void)
{
	const char *folder = getenv("TMPDIR");
	if (folder && *folder)
		return folder;
	// A container with a read-only root often has a volume at /tmp.
	return access("/var/tmp", W_OK) && !access("/tmp", W_OK) ? "/tmp" : "/var/tmp";
}

struct bh_error *bh_file_scratch(const char *folder, int *fd)
{
	BH_AUTO_FREE char *temporary = NULL;
	BH_AUTO_FREE char *inside = bh_format("%s/.", folder);
	struct bh_location place;
	struct bh_error *error = bh_location_init(&place, inside, BH_KEEP_LINK);
	*fd = error ? -1 : open_unnamed(place.folder, &temporary);
	if (error)
		bh_error_wrap(error, "cannot create a temporary file in %s", folder);
	else if (*fd < 0)
		error = bh_error_system("cannot create a temporary file in %s", folder);
	else if (temporary)
		unlinkat(place.folder, temporary, 0);
	bh_location_deinit(&place);
	return error && !strcmp(folder, bh_scratch_folder())
		       ? bh_error_hint(error, "Set TMPDIR to a folder that can be written.")
		       : error;
}

void bh_file_shed(int fd, uint64_t *done, uint64_t end)
{
	// The page cache is charged to our cgroup, and cannot be dropped until it is written.
	uint64_t lag = bh_budget_scale(SHED_LAG);
	end -= end % bh_budget_scale(SHED_STEP);
	if (end <= *done)
		return;
	// The newest is only started, so that the disk works while we do.
	sync_file_range(fd, (off_t)*done, (off_t)(end - *done), SYNC_FILE_RANGE_WRITE);
	off_t from = (off_t)bh_less(*done, lag);
	off_t size = (off_t)bh_less(end, lag) - from;
	*done = end;
	if (!size)
		return;
	sync_file_range(fd, from, size,
			SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE |
				SYNC_FILE_RANGE_WAIT_AFTER);
	posix_fadvise(fd, from, size, POSIX_FADV_DONTNEED);
}

static bool is_open_as(const struct stat *file, int fd)
{
	struct stat status;
	return !fstat(fd, &status) && status.st_dev == file->st_dev &&
	       status.st_ino == file->st_ino;
}

// Two outputs that both go to a device such as /dev/null are not in each other's way.
bool bh_is_standard_output(const char *path)
{
	struct stat status;
	return !strcmp(path, "-") || (!stat(path, &status) && is_open_as(&status, STDOUT_FILENO) &&
				      (!S_ISCHR(status.st_mode) || isatty(STDOUT_FILENO)));
}

// A descriptor of ours is shared and not opened anew, so that `>>` appends and a socket works.
static int open_stream(const struct bh_location *place)
{
	uint64_t number = 0;
	bool is_ours = place->is_descriptor && bh_parse_count(place->name, &number) &&
		       number <= INT_MAX && is_open_as(&place->status, (int)number);
	int fd = is_ours ? fcntl((int)number, F_DUPFD_CLOEXEC, 0)
			 : bh_reopen(place->file, O_WRONLY | O_TRUNC);
	if (fd >= 0 && S_ISREG(place->status.st_mode) && fcntl(fd, F_GETFL) & O_ACCMODE)
		fchmod(fd, 0600);
	return fd;
}

static struct bh_error *open_output(struct bh_output *output, const char *path,
				    enum bh_last_link last)
{
	struct bh_location *place = &output->place;
	*output = (struct bh_output){.fd = -1, .path = bh_format("%s", path)};
	struct bh_error *error = bh_location_init(place, path, last);
	if (error)
		return bh_error_wrap(error, "cannot write %s", path);
	output->is_stream = last == BH_FOLLOW_LINK && place->file >= 0 &&
			    (place->is_descriptor || !S_ISREG(place->status.st_mode));
	if (output->is_stream && bh_location_is_foreign(place))
		return bh_error_hint(
			bh_error_create(
				BH_FAILED,
				"cannot write %s: permission denied (it is a FIFO of user #%u)",
				path, place->status.st_uid),
			"If you trust it, give `-o -` and redirect the output there.");
	BH_AUTO_FREE char *copy = bh_format("%s", place->path);
	output->folder = bh_format("%s", output->is_stream ? bh_scratch_folder() : dirname(copy));
	output->fd = output->is_stream ? open_stream(place)
				       : open_unnamed(place->folder, &output->temporary);
	return output->fd < 0 ? bh_error_system("cannot write %s", path) : NULL;
}

struct bh_error *bh_output_init(struct bh_output *output, const char *path)
{
	if (strcmp(path, "-") != 0)
		return open_output(output, path, BH_FOLLOW_LINK);
	*output = (struct bh_output){
		.path = bh_format("standard output"),
		.folder = bh_format("%s", bh_scratch_folder()),
		.place = {.folder = -1, .file = -1},
		.is_stream = true,
		.fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0),
	};
	return output->fd < 0 ? bh_error_system("cannot write %s", output->path) : NULL;
}

struct bh_error *bh_output_init_own(struct bh_output *output, const char *path)
{
	return open_output(output, path, BH_KEEP_LINK);
}

struct bh_error *bh_output_write(struct bh_output *output, const void *bytes, size_t size)
{
	if (!bh_file_write(output->fd, bytes, size))
		return bh_error_system("cannot write %s", output->path);
	output->size_bytes += size;
	if (!output->is_stream)
		bh_file_shed(output->fd, &output->shed_bytes, output->size_bytes);
	return NULL;
}

struct bh_error *bh_output_commit(struct bh_output *output)
{
	if (output->is_stream)
		return NULL;
	if (!output->is_fleeting && fsync(output->fd))
		return bh_error_system("cannot write %s", output->path);
	if (!output->is_fleeting)
		posix_fadvise(output->fd, 0, 0, POSIX_FADV_DONTNEED);
	int folder = output->place.folder;
	if (!output->temporary) {
		// linkat cannot replace a file, so the name is reached in two steps.
		BH_AUTO_FREE char *self = bh_format("/proc/self/fd/%d", output->fd);
		output->temporary = bh_temporary_name();
		if (linkat(AT_FDCWD, self, folder, output->temporary, AT_SYMLINK_FOLLOW))
			return bh_error_system("cannot write %s", output->path);
	}
	if (renameat(folder, output->temporary, folder, output->place.name))
		return bh_error_system("cannot write %s", output->path);
	free(output->temporary);
	output->temporary = NULL;
	return NULL;
}

void bh_output_deinit(struct bh_output *output)
{
	if (!output->path)
		return;
	if (output->fd >= 0) {
		close(output->fd);
		if (output->temporary)
			unlinkat(output->place.folder, output->temporary, 0);
	}
	bh_location_deinit(&output->place);
	free(output->temporary);
	free(output->path);
	free(output->folder);
	*output = (struct bh_output){0};
}

struct bh_error *bh_file_replace(const char *path, struct bh_bytes bytes, unsigned flags)
{
	struct bh_output output;
	struct bh_error *error = bh_output_init_own(&output, path);
	output.is_fleeting = flags & BH_FILE_FLEETING;
	if (!error && flags & BH_FILE_PUBLIC && fchmod(output.fd, 0644))
		error = bh_error_system("cannot write %s", path);
	if (!error)
		error = bh_output_write(&output, bytes.at, bytes.size);
	if (!error)
		error = bh_output_commit(&output);
	bh_output_deinit(&output);
	return error;
}

bool bh_output_is_in_memory(const struct bh_output *output)
{
	struct statfs system;
	return !statfs(output->folder, &system) && system.f_type == TMPFS_MAGIC;
}
