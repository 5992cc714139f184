#include "capture/pages.h"

#include "base/units.h"
#include "target/pagemap.h"
#include "target/procfs.h"
#include "target/residency.h"

// The JIT writes code through one mapping of a memfd and runs it through another. Only the first
// shows every page as resident.
static const struct bh_mapping *executable_twin(const bh_mappings *mappings,
						const struct bh_mapping *mapping)
{
	if (!mapping->inode || mapping->permissions[3] != 's')
		return NULL;
	BH_EACH(other, *mappings) {
		if (other->inode == mapping->inode && other->offset == mapping->offset &&
		    other->span.size == mapping->span.size && other->permissions[2] == 'x' &&
		    other->permissions[3] == 's')
			return other;
	}
	return NULL;
}

static void add_runs(struct bh_pages *pages, const bh_spans *spans, uint64_t shift)
{
	BH_EACH(span, *spans) {
		BH_PUSH(pages->runs, (struct bh_page_run){span->start + shift, *span});
		pages->total_bytes += span->size;
	}
}

static void append(bh_spans *all, bh_spans *some)
{
	BH_EACH(span, *some)
		BH_PUSH(*all, *span);
	some->count = 0;
}

static uint64_t sum_sizes(const bh_spans *spans)
{
	uint64_t bytes = 0;
	BH_EACH(span, *spans)
		bytes += span->size;
	return bytes;
}

// A page that has only ever been read is the kernel's one page of zeros. It is present, but is not
// in the resident size. Without privileges it looks like a page that is shared after a fork, which
// is; so the resident size decides which they mostly are.
static void drop_zero_pages(struct bh_pages *pages, const bh_spans *common)
{
	bool are_zeros = sum_sizes(&pages->resident) >= pages->rss_bytes + sum_sizes(common) / 2;
	struct bh_residency rest;
	bh_spans_merge(&pages->resident);
	bh_residency_init(&rest, &pages->resident, are_zeros ? common : NULL);
	free(pages->resident.at);
	free(rest.before.at);
	pages->resident = rest.runs;
}

struct bh_error *bh_pages_init(struct bh_pages *pages, pid_t pid, struct bh_span program_data,
			       bool with_swapped)
{
	*pages = (struct bh_pages){0};
	BH_TRY(bh_mappings_init(&pages->mappings, pid));
	bh_spans resident = {0};
	bh_spans swapped = {0};
	bh_spans common = {0};
	struct bh_error *error = NULL;
	BH_EACH(mapping, pages->mappings) {
		const char *may = mapping->permissions;
		if (may[0] != 'r' || error)
			continue;
		bool is_data = bh_span_end(mapping->span) > program_data.start &&
			       mapping->span.start < bh_span_end(program_data);
		bool is_wanted = may[1] == 'w' || is_data || (may[2] == 'x' && !*mapping->name);
		if (!bh_pagemap_read(pid, mapping->span, &resident, &swapped, &common) && is_wanted)
			error = bh_error_system("cannot read the page map of pid %d", pid);
		const struct bh_mapping *twin =
			is_wanted ? executable_twin(&pages->mappings, mapping) : NULL;
		uint64_t shift = twin ? twin->span.start - mapping->span.start : 0;
		if (is_data) { // partly backed by the file, and so perhaps never touched
			BH_PUSH(pages->runs,
				(struct bh_page_run){mapping->span.start, mapping->span});
			pages->total_bytes += mapping->span.size;
		} else if (is_wanted) {
			add_runs(pages, &resident, shift);
			if (with_swapped)
				add_runs(pages, &swapped, shift);
		}
		append(&pages->resident, &resident);
		append(&pages->swapped, &swapped);
	}
	pages->rss_bytes = bh_known(bh_procfs_bytes(pid, "VmRSS:"));
	drop_zero_pages(pages, &common);
	free(common.at);
	free(resident.at);
	free(swapped.at);
	BH_SORT(pages->runs, bh_compare_words);
	return error;
}

void bh_pages_deinit(struct bh_pages *pages)
{
	bh_mappings_deinit(&pages->mappings);
	free(pages->runs.at);
	free(pages->resident.at);
	free(pages->swapped.at);
	*pages = (struct bh_pages){0};
}
