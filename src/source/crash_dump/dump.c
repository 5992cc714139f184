#include "source/crash_dump/dump.h"

#include "os/pagemap.h"

#include <sys/mman.h>

bool bh_dump_has_section(const struct bh_dump *dump, enum bh_section_kind kind)
{
	BH_EACH(section, dump->sections) {
		if (section->kind == kind)
			return true;
	}
	return false;
}

const char *bh_dump_lacking(const struct bh_dump *dump)
{
	if (bh_dump_has_section(dump, BH_SECTION_ATOMS))
		return "the older atoms";
	if (dump->binaries.count || dump->literals.start)
		return "some literals or binaries, and the atoms";
	return dump->crash.has_all_summaries
		       ? "the terms of later processes, the literals, the binaries and the atoms"
		       : "all terms, and perhaps processes, ports, tables and timers";
}

void bh_dump_release(const struct bh_dump *dump, struct bh_section range)
{
	const char *start = dump->text.at + range.start;
	size_t before = (uintptr_t)start % bh_kernel_page_bytes();
	if (dump->is_mapped && range.end > range.start)
		madvise((void *)(start - before), range.end - range.start + before, MADV_DONTNEED);
}
