#include "capture/buffer.h"

#include "base/file.h"
#include "target/pagemap.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define SMALLEST_FILE (4 * BH_MIB)

struct bh_error *bh_buffer_init(struct bh_buffer *buffer, size_t size, const char *folder)
{
	*buffer = (struct bh_buffer){0};
	if (!folder || size < SMALLEST_FILE) {
		*buffer = (struct bh_buffer){bh_bulk_create(size), size};
		return NULL;
	}
	int fd = -1;
	BH_TRY(bh_file_scratch(folder, &fd));
	void *bytes = ftruncate(fd, (off_t)size)
			      ? MAP_FAILED
			      : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (bytes == MAP_FAILED) {
		struct bh_error *error =
			bh_error_system("cannot write a temporary file in %s", folder);
		close(fd);
		return error;
	}
	madvise(bytes, size, MADV_DONTFORK);
	*buffer = (struct bh_buffer){bytes, size, true, fd};
	return NULL;
}

void bh_buffer_deinit(struct bh_buffer *buffer)
{
	if (buffer->is_file) {
		munmap(buffer->bytes, buffer->size);
		close(buffer->fd);
	} else {
		bh_bulk_destroy(buffer->bytes, buffer->size);
	}
	*buffer = (struct bh_buffer){0};
}

struct bh_error *bh_buffer_reserve(struct bh_buffer *buffer, size_t offset, size_t size)
{
	if (!buffer->is_file || !size)
		return NULL;
	errno = posix_fallocate(buffer->fd, (off_t)offset, (off_t)size);
	return errno ? bh_error_system("cannot write a temporary file beside the snapshot") : NULL;
}

void bh_buffer_warm(struct bh_buffer *buffer, size_t offset, size_t size)
{
	volatile char *bytes = buffer->bytes;
	for (size_t at = offset; at < offset + size; at += BH_PAGE)
		bytes[at] = bytes[at];
}

void bh_buffer_cool(struct bh_buffer *buffer, size_t offset, size_t size)
{
	size_t start = offset - offset % bh_kernel_page_bytes();
	if (buffer->is_file)
		madvise(buffer->bytes + start, offset + size - start, MADV_DONTNEED);
}
