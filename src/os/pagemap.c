#include "os/pagemap.h"

#include "base/file.h"

#include <fcntl.h>
#include <unistd.h>

#define PAGE_PRESENT ((uint64_t)1 << 63)
#define PAGE_SWAPPED ((uint64_t)1 << 62)
#define PAGE_OF_FILE ((uint64_t)1 << 61)
#define PAGE_GUARD ((uint64_t)1 << 58) // from MADV_GUARD_INSTALL; it shows as swapped too
#define PAGE_EXCLUSIVE ((uint64_t)1 << 56)

uint64_t bh_kernel_page_bytes(void)
{
	return (uint64_t)sysconf(_SC_PAGESIZE);
}

static void add_page(bh_spans *runs, struct bh_span page)
{
	if (runs->count && bh_span_end(BH_LAST(*runs)) == page.start)
		BH_LAST(*runs).size += page.size;
	else
		BH_PUSH(*runs, page);
}

bool bh_pagemap_read(pid_t pid, struct bh_span span, bh_spans *resident, bh_spans *swapped,
		     bh_spans *common)
{
	BH_AUTO_FREE char *path = bh_format("/proc/%d/pagemap", pid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return false;
	uint64_t entries[4096];
	uint64_t unit = bh_kernel_page_bytes();
	bh_addr at = span.start / unit * unit;
	while (at < bh_span_end(span)) {
		size_t count = bh_min(BH_COUNT(entries), (bh_span_end(span) - at - 1) / unit + 1);
		if (!bh_file_read_at(fd, at / unit * BH_WORD, entries, count * BH_WORD))
			break;
		for (size_t i = 0; i < count; i++, at += unit) {
			struct bh_span page = {at, unit};
			if (entries[i] & (PAGE_PRESENT | PAGE_SWAPPED) &&
			    !(entries[i] & PAGE_GUARD))
				add_page(entries[i] & PAGE_PRESENT ? resident : swapped, page);
			if (common && (entries[i] & (PAGE_PRESENT | PAGE_OF_FILE |
						     PAGE_EXCLUSIVE)) == PAGE_PRESENT)
				add_page(common, page);
		}
	}
	close(fd);
	return at >= bh_span_end(span);
}
