#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define SHED_STEP (2 * BH_MIB)
#define SHED_LAG (30 * BH_MIB)

bool bh_file_load(const char *path, size_t limit, bh_text *text)
{
	// Without O_NONBLOCK, a FIFO under the expected name would hang us.
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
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
	for (size_t done = 0; done < size;) {
		ssize_t put = write(fd, (const char *)bytes + done, size - done);
		if (put < 0 && errno != EINTR)
			return false;
		done += put > 0 ? (size_t)put : 0;
	}
	return true;
}

// NFS and some overlays lack O_TMPFILE; there the file gets a name, returned in `*temporary`.
static int open_unnamed(const char *folder, char **temporary)
{
	int fd = open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
	if (fd >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
		return fd;
	*temporary = bh_format("%s/.beamheap-XXXXXX", folder);
	return mkostemp(*temporary, O_CLOEXEC);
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
	*fd = open_unnamed(folder, &temporary);
	if (*fd < 0) {
		struct bh_error *error =
			bh_error_system("cannot create a temporary file in %s", folder);
		return strcmp(folder, bh_scratch_folder())
			       ? error
			       : bh_error_hint(error,
					       "Set TMPDIR to a folder that can be written.");
	}
	if (temporary)
		unlink(temporary);
	return NULL;
}

void bh_file_shed(int fd, uint64_t *done, uint64_t end)
{
	end -= end % SHED_STEP;
	if (end <= *done)
		return;
	// The newest is only started, so that the disk works while we do.
	sync_file_range(fd, (off_t)*done, (off_t)(end - *done), SYNC_FILE_RANGE_WRITE);
	off_t from = (off_t)bh_less(*done, SHED_LAG);
	off_t size = (off_t)bh_less(end, SHED_LAG) - from;
	*done = end;
	if (!size)
		return;
	sync_file_range(fd, from, size,
			SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE |
				SYNC_FILE_RANGE_WAIT_AFTER);
	posix_fadvise(fd, from, size, POSIX_FADV_DONTNEED);
}

struct bh_error *bh_output_init(struct bh_output *output, const char *path)
{
	struct stat status;
	bool is_standard = !strcmp(path, "-");
	bool exists = !is_standard && !stat(path, &status);
	*output = (struct bh_output){
		.path = bh_format("%s", is_standard ? "standard output" : path),
		.is_stream = is_standard || (exists && !S_ISREG(status.st_mode)),
	};
	if (output->is_stream) {
		output->folder = bh_format("%s", bh_scratch_folder());
		output->fd = is_standard ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
					 : open(path, O_WRONLY | O_CLOEXEC);
	} else {
		BH_AUTO_FREE char *copy = bh_format("%s", path);
		output->folder = bh_format("%s", dirname(copy));
		output->fd = open_unnamed(output->folder, &output->temporary);
	}
	return output->fd < 0 ? bh_error_system("cannot write %s", output->path) : NULL;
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
	if (!output->temporary) {
		// linkat cannot replace a file, so the name is reached in two steps.
		BH_AUTO_FREE char *self = bh_format("/proc/self/fd/%d", output->fd);
		output->temporary = bh_format("%s/.beamheap-%d", output->folder, getpid());
		unlink(output->temporary); // of a run that was killed, and had our pid
		if (linkat(AT_FDCWD, self, AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW))
			return bh_error_system("cannot write %s", output->path);
	}
	if (rename(output->temporary, output->path))
		return bh_error_system("cannot write %s", output->path);
	free(output->temporary);
	output->temporary = NULL;
	return NULL;
}

void bh_output_deinit(struct bh_output *output)
{
	if (output->path && output->fd >= 0) {
		close(output->fd);
		if (output->temporary)
			unlink(output->temporary);
	}
	free(output->temporary);
	free(output->path);
	free(output->folder);
	*output = (struct bh_output){0};
}

bool bh_output_is_in_memory(const struct bh_output *output)
{
	struct statfs system;
	return !statfs(output->folder, &system) && system.f_type == TMPFS_MAGIC;
}
