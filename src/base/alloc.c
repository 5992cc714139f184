#include "base/alloc.h"

#include "base/budget.h"

#include <errno.h>
#include <malloc.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define SMALLEST_MAPPING (2 * BH_MIB)
#define LEAST_HUGE (8 * BH_MIB)
#define LARGE_SHARE 64 // of the budget

__attribute__((weak)) _Noreturn void bh_out_of_memory(size_t size)
{
	(void)size;
	abort();
}

void bh_check_for_enomem(void)
{
	if (errno == ENOMEM)
		bh_out_of_memory(0);
}

void *bh_alloc(size_t count, size_t size)
{
	void *block = calloc(count ? count : 1, size ? size : 1);
	if (!block)
		bh_out_of_memory(count * size);
	return block;
}

void *bh_resize(void *block, size_t count, size_t size)
{
	void *resized = reallocarray(block, count ? count : 1, size);
	if (!resized)
		bh_out_of_memory(count * size);
	// Most of the time to fill such a block goes to page faults.
	if (count * size >= LEAST_HUGE) {
		size_t before = (uintptr_t)resized % (size_t)getpagesize();
		madvise((char *)resized - before, before + malloc_usable_size(resized),
			MADV_HUGEPAGE);
	}
	return resized;
}

// The budget counts spare capacity too. A block this large has a mapping of its own, which grows
// without being copied.
size_t bh_next_capacity(size_t capacity, size_t stride)
{
	bool is_large = capacity * stride > bh_budget_bytes() / LARGE_SHARE;
	return capacity + (is_large ? capacity / 8 : capacity) + 8;
}

void bh_discard(void *bytes, size_t size)
{
	size_t page = (size_t)getpagesize();
	size_t skipped = -(uintptr_t)bytes % page;
	madvise((char *)bytes + skipped, bh_less(size, skipped) / page * page, MADV_DONTNEED);
}

char *bh_format(const char *format, ...)
{
	va_list arguments;
	va_start(arguments, format);
	char *text = bh_vformat(format, arguments);
	va_end(arguments);
	return text;
}

char *bh_vformat(const char *format, va_list arguments)
{
	char *text = NULL;
	if (vasprintf(&text, format, arguments) < 0)
		bh_out_of_memory(0);
	return text;
}

void *bh_bulk_create(size_t size)
{
	if (size < SMALLEST_MAPPING)
		return bh_alloc(size, 1);
	void *pages = mmap(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (pages == MAP_FAILED)
		bh_out_of_memory(size);
	bh_budget_note_mapping((int64_t)size);
	madvise(pages, size, MADV_HUGEPAGE);
	madvise(pages, size, MADV_DONTFORK);
	return pages;
}

void bh_bulk_destroy(void *pages, size_t size)
{
	if (size < SMALLEST_MAPPING) {
		free(pages);
	} else if (pages) {
		munmap(pages, size);
		bh_budget_note_mapping(-(int64_t)size);
	}
}
