#include "os/pagemap.h"

#include "base/file.h"
#include "os/procfs.h"

#include <fcntl.h>
#include <unistd.h>

#define PAGE_PRESENT ((uint64_t)1 << 63)
#define PAGE_SWAPPED ((uint64_t)1 << 62)
#define PAGE_OF_FILE ((uint64_t)1 << 61)
#define PAGE_GUARD ((uint64_t)1 << 58) // from MADV_GUARD_INSTALL; it shows as swapped too
#define PAGE_EXCLUSIVE ((uint64_t)1 << 56)
#define SWAP_TYPES 32
#define FIRST_SPECIAL_TYPE 23 // the kernel keeps the last few for itself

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

// A page that the kernel is moving, to compact memory or to another NUMA node, shows as swapped for
// that moment. Only root is told the type of the entry, which sets it apart.
enum bh_page_state bh_page_state_of(uint64_t entry, bool has_swap)
{
	if (!(entry & (PAGE_PRESENT | PAGE_SWAPPED)) || entry & PAGE_GUARD)
		return BH_PAGE_ABSENT;
	return entry & PAGE_PRESENT || !has_swap || entry % SWAP_TYPES >= FIRST_SPECIAL_TYPE
		       ? BH_PAGE_RESIDENT
		       : BH_PAGE_IN_SWAP;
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
		bool has_asked = false; // anew for each batch, and only after it has been read
		bool has_swap = false;
		size_t count = bh_min(BH_COUNT(entries), (bh_span_end(span) - at - 1) / unit + 1);
		if (!bh_file_read_at(fd, at / unit * BH_WORD, entries, count * BH_WORD))
			break;
		for (size_t i = 0; i < count; i++, at += unit) {
			struct bh_span page = {at, unit};
			if (entries[i] & PAGE_SWAPPED && !has_asked) {
				has_swap = bh_procfs_bytes(pid, "VmSwap:") != 0;
				has_asked = true;
			}
			enum bh_page_state state = bh_page_state_of(entries[i], has_swap);
			if (state != BH_PAGE_ABSENT)
				add_page(state == BH_PAGE_RESIDENT ? resident : swapped, page);
			if (common && (entries[i] & (PAGE_PRESENT | PAGE_OF_FILE |
						     PAGE_EXCLUSIVE)) == PAGE_PRESENT)
				add_page(common, page);
		}
	}
	close(fd);
	return at >= bh_span_end(span);
}
