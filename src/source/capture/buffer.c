#include "source/capture/buffer.h"

#include "base/budget.h"
#include "base/file.h"
#include "os/pagemap.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#define SMALLEST_FILE (4 * BH_MIB)
#define PIECE_BYTES (256 * BH_KIB) // stays in the processor's cache
#define HUGE_PAGE (2 * BH_MIB)

// A heap's block is often several times its data, so it starts as address space only.
static void init_in_memory(struct bh_buffer *buffer, size_t size)
{
	void *bytes = size ? mmap(NULL, size, PROT_NONE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0)
			   : NULL;
	if (bytes == MAP_FAILED)
		bh_out_of_memory(size);
	madvise(bytes, size, MADV_HUGEPAGE);
	madvise(bytes, size, MADV_DONTFORK);
	*buffer = (struct bh_buffer){.bytes = bytes, .size = size};
}

// In whole huge pages, unless the budget is small.
static struct bh_error *open_part(struct bh_buffer *buffer, size_t offset, size_t size)
{
	size_t unit = bh_budget_scale(HUGE_PAGE);
	size_t skew = (uintptr_t)buffer->bytes % unit;
	size_t start = bh_less((offset + skew) / unit * unit, skew);
	size_t end = bh_min(bh_round_up(offset + skew + size, unit) - skew, buffer->size);
	if (buffer->open_end) {
		start = bh_min(start, buffer->open_start);
		end = bh_max(end, buffer->open_end);
	}
	size_t more = end - start - (buffer->open_end - buffer->open_start);
	if (!more)
		return NULL;
	if (more > bh_budget_room())
		return bh_error_create(BH_TOO_LARGE, "a heap does not fit in --max-memory");
	if (mprotect(buffer->bytes + start, end - start, PROT_READ | PROT_WRITE))
		bh_out_of_memory(more);
	bh_budget_note_mapping((int64_t)more);
	buffer->open_start = start;
	buffer->open_end = end;
	return NULL;
}

struct bh_error *bh_buffer_init(struct bh_buffer *buffer, size_t size, const char *folder)
{
	*buffer = (struct bh_buffer){0};
	if (!folder || size < bh_budget_scale(SMALLEST_FILE)) {
		init_in_memory(buffer, size);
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
	// Otherwise the kernel may map megabytes of the file for each byte that is touched.
	if (bh_budget_scale(HUGE_PAGE) < HUGE_PAGE)
		madvise(bytes, size, MADV_RANDOM);
	*buffer = (struct bh_buffer){.bytes = bytes, .size = size, .is_file = true, .fd = fd};
	return NULL;
}

void bh_buffer_deinit(struct bh_buffer *buffer)
{
	if (buffer->bytes)
		munmap(buffer->bytes, buffer->size);
	if (buffer->is_file)
		close(buffer->fd);
	bh_budget_note_mapping(-(int64_t)(buffer->open_end - buffer->open_start));
	*buffer = (struct bh_buffer){0};
}

struct bh_error *bh_buffer_reserve(struct bh_buffer *buffer, size_t offset, size_t size)
{
	if (!size)
		return NULL;
	if (!buffer->is_file)
		return open_part(buffer, offset, size);
	if (!bh_budget_admits_write(size))
		return bh_error_create(BH_TOO_LARGE, "a heap does not fit in --max-memory");
	errno = posix_fallocate(buffer->fd, (off_t)offset, (off_t)size);
	return errno ? bh_error_system("cannot write a temporary file beside the snapshot") : NULL;
}

// A file takes its first write three times as fast by a call as through its mapping.
bool bh_buffer_fill(struct bh_buffer *buffer, size_t offset, struct bh_memory *memory,
		    struct bh_span span)
{
	if (!buffer->is_file)
		return bh_read(memory, span.start, span.size, buffer->bytes + offset);
	// The kernel keeps the pages of one write together, and maps them all when one is touched.
	size_t piece_bytes = bh_budget_scale(PIECE_BYTES);
	BH_AUTO_FREE char *piece = bh_resize(NULL, piece_bytes, 1);
	for (size_t done = 0; done < span.size; done += piece_bytes) {
		size_t size = bh_min(span.size - done, piece_bytes);
		if (!bh_read(memory, span.start + done, size, piece) ||
		    pwrite(buffer->fd, piece, size, (off_t)(offset + done)) != (ssize_t)size)
			return false;
	}
	return true;
}

void bh_buffer_warm(struct bh_buffer *buffer, size_t offset, size_t size)
{
	// The kernel does not count the pages of a file against the budget. A process has up to
	// three buffers.
	if (buffer->is_file) {
		if (buffer->warm_bytes + size > bh_budget_room() / 3)
			return;
		buffer->warm_bytes += size;
	}
	volatile char *bytes = buffer->bytes;
	for (size_t at = offset; at < offset + size; at += BH_PAGE)
		bytes[at] = bytes[at];
}

void bh_buffer_cool(struct bh_buffer *buffer, size_t offset, size_t size)
{
	size_t start = offset - offset % bh_kernel_page_bytes();
	if (!buffer->is_file)
		return;
	madvise(buffer->bytes + start, offset + size - start, MADV_DONTNEED);
	if (size == buffer->size)
		buffer->warm_bytes = 0;
}
