#include "source/capture/pages.h"

#include "base/units.h"
#include "erts/stores/touched.h"
#include "os/pagemap.h"
#include "os/procfs.h"
#include "os/residency.h"

#define LISTING_TRIES 8
#define MISS_SHARE 200 // of the resident size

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
static void set_zeros_apart(struct bh_pages *pages, uint64_t rss_bytes)
{
	if (sum_sizes(&pages->resident) < rss_bytes + sum_sizes(&pages->zeros) / 2)
		pages->zeros.count = 0;
	struct bh_residency rest;
	bh_spans_merge(&pages->resident);
	bh_residency_init(&rest, &pages->resident, &pages->zeros);
	free(pages->resident.at);
	free(rest.before.at);
	pages->resident = rest.runs;
}

static uint64_t read_rss(pid_t pid)
{
	return bh_known(bh_procfs_bytes(pid, "VmRSS:"));
}

// The kernel does not list every page that it shows as readable, such as those of [vsyscall].
static bool read_page_map(struct bh_pages *pages, pid_t pid)
{
	BH_EACH(mapping, pages->mappings) {
		if (mapping->permissions[0] == 'r' &&
		    !bh_pagemap_read(pid, mapping->span, &pages->resident, &pages->swapped,
				     &pages->zeros) &&
		    mapping->permissions[1] == 'w')
			return false;
	}
	return true;
}

static struct bh_error *list_mappings_only(struct bh_pages *pages, pid_t pid)
{
	bh_pages_deinit(pages);
	pages->rss_bytes = read_rss(pid);
	return bh_mappings_init_measured(&pages->mappings, pid);
}

// Listing takes time, in which a running node maps, touches and frees memory. Its resident size
// passes through every value between those before and after, and the one nearest to the list
// counts.
static struct bh_error *list_pages(struct bh_pages *pages, pid_t pid)
{
	uint64_t before = read_rss(pid);
	BH_TRY(bh_mappings_init(&pages->mappings, pid));
	bool has_page_map = read_page_map(pages, pid);
	uint64_t after = read_rss(pid);
	set_zeros_apart(pages, after);
	pages->rss_bytes = bh_min(bh_max(sum_sizes(&pages->resident), bh_min(before, after)),
				  bh_max(before, after));
	return has_page_map ? NULL : list_mappings_only(pages, pid);
}

// A list that matches no such size has missed memory that moved, and is taken again. One that
// misses by the same amount twice has not: the kernel counts something that it does not list.
struct bh_error *bh_pages_init(struct bh_pages *pages, pid_t pid)
{
	uint64_t last_miss = 0;
	for (int tries = 1;; tries++) {
		*pages = (struct bh_pages){0};
		BH_TRY(list_pages(pages, pid));
		uint64_t listed = sum_sizes(&pages->resident);
		uint64_t miss = bh_max(listed, pages->rss_bytes) - bh_min(listed, pages->rss_bytes);
		if (!listed || miss <= pages->rss_bytes / MISS_SHARE || miss == last_miss ||
		    tries == LISTING_TRIES)
			return NULL;
		last_miss = miss;
		bh_pages_deinit(pages);
	}
}

static void add_run(struct bh_pages *pages, bh_addr address, struct bh_span source)
{
	BH_PUSH(pages->runs, (struct bh_page_run){.address = address, .source = source});
	pages->total_bytes += source.size;
}

// Those of the `spans` that lie in `within`, which the target uses at `address`.
static void add_runs(struct bh_pages *pages, const bh_spans *spans, struct bh_span within,
		     bh_addr address)
{
	for (size_t i = bh_less(BH_COUNT_UP_TO(*spans, within.start), 1);
	     i < spans->count && spans->at[i].start < bh_span_end(within); i++) {
		bh_addr start = bh_max(spans->at[i].start, within.start);
		bh_addr end = bh_min(bh_span_end(spans->at[i]), bh_span_end(within));
		if (start < end)
			add_run(pages, address + (start - within.start),
				(struct bh_span){start, end - start});
	}
}

static void list_touched(const struct bh_pages *pages, const struct bh_vm *vm,
			 const struct bh_executable *executable, bh_spans *touched)
{
	struct bh_unit constants = {0};
	bh_executable_constants(executable, &constants);
	bh_list_touched(vm,
			&(struct bh_store_input){.memory = vm->node.memory,
						 .constants = &constants.memory,
						 .data = executable->data,
						 .mappings = &pages->mappings,
						 .resident = &pages->resident,
						 .rss_bytes = pages->rss_bytes},
			touched);
	bh_unit_deinit(&constants);
}

struct bh_error *bh_pages_init_to_copy(struct bh_pages *pages, pid_t pid, const struct bh_vm *vm,
				       const struct bh_executable *executable, bool with_swapped)
{
	BH_TRY(bh_pages_init(pages, pid));
	bh_spans touched = {0};
	if (!pages->resident.count)
		list_touched(pages, vm, executable, &touched);
	BH_EACH(mapping, pages->mappings) {
		const char *may = mapping->permissions;
		struct bh_span span = mapping->span;
		bool is_data = bh_span_end(span) > executable->data.start &&
			       span.start < bh_span_end(executable->data);
		if (may[0] != 'r' ||
		    !(may[1] == 'w' || is_data || (may[2] == 'x' && !*mapping->name)))
			continue;
		const struct bh_mapping *twin = executable_twin(&pages->mappings, mapping);
		struct bh_span used = twin ? twin->span : span;
		if (is_data) { // partly backed by the file, and so perhaps never touched
			add_run(pages, span.start, span);
			continue;
		}
		add_runs(pages, &pages->resident, span, used.start);
		add_runs(pages, &pages->zeros, span, used.start);
		add_runs(pages, &touched, used, used.start);
		if (with_swapped)
			add_runs(pages, &pages->swapped, span, used.start);
	}
	free(touched.at);
	BH_SORT(pages->runs, bh_compare_words);
	return NULL;
}

void bh_pages_deinit(struct bh_pages *pages)
{
	bh_mappings_deinit(&pages->mappings);
	free(pages->runs.at);
	free(pages->resident.at);
	free(pages->swapped.at);
	free(pages->zeros.at);
	*pages = (struct bh_pages){0};
}
