#include "paste/estimate.h"

#include <stdio.h>

#define LEAST_THRESHOLD (5 * BH_MIB)
#define THRESHOLD_SHARE 50 // of the total
#define USE(name) (1U << BH_PURPOSE_##name)

// Most allocators tag their blocks only if they are told to. A type that every node has shows that
// its allocator does, and so that what is absent is not there at all.
static const struct coverage {
	const char *witness;
	const char *allocator; // that serves this purpose and little else
} coverages[BH_PURPOSES] = {
	[BH_PURPOSE_VM] = {"proc_tab"},
	[BH_PURPOSE_HEAPS] = {"heap", "eheap_alloc"},
	[BH_PURPOSE_MESSAGES] = {"heap"},
	[BH_PURPOSE_PROCESSES] = {"proc"},
	[BH_PURPOSE_MONITORS] = {"proc"},
	[BH_PURPOSE_TIMERS] = {"proc"},
	[BH_PURPOSE_BINARIES] = {"binary", "binary_alloc"},
	[BH_PURPOSE_ETS] = {"db_term", "ets_alloc"},
	[BH_PURPOSE_ATOMS] = {"atom_entry"},
	[BH_PURPOSE_CODE] = {"code"},
	[BH_PURPOSE_PORTS] = {"port"},
	[BH_PURPOSE_NATIVE] = {"port", "driver_alloc"},
};

// `heaps` stands for the four lines after it, which only the heaps' contents can tell apart.
static const struct line {
	const char *name;
	unsigned purposes;
} lines[] = {
	{"heaps", USE(HEAPS)},
	{"heap_live"},
	{"heap_garbage"},
	{"heap_unused"},
	{"stacks"},
	{"mailboxes", USE(MESSAGES)},
	{"process_overhead", USE(PROCESSES) | USE(MONITORS)},
	{"ownerless_heap"},
	{"timers", USE(TIMERS)},
	{"binaries", USE(BINARIES)},
	{"ets", USE(ETS)},
	{"persistent_terms", USE(PERSISTENT_TERMS)},
	{"atoms", USE(ATOMS)},
	{"code", USE(CODE)},
	{"vm", USE(VM) | USE(PORTS)},
	{"native", USE(NATIVE)},
	{"carrier_free"},
	{"cached_segments"},
	{"torn"},
};

static struct bh_blocks exactly(uint64_t count, uint64_t bytes)
{
	return (struct bh_blocks){
		.count = count, .documented = {bytes, bytes}, .wide = {bytes, bytes}};
}

static int compare_rows(const void *a, const void *b)
{
	const struct bh_allocation_row *left = a;
	const struct bh_allocation_row *right = b;
	int order = bh_order(right->blocks.documented.bytes, left->blocks.documented.bytes);
	order = order ? order : bh_order(right->blocks.count, left->blocks.count);
	order = order ? order : strcmp(left->type, right->type);
	return order ? order : strcmp(left->origin, right->origin);
}

static void rank_histograms(struct bh_estimate *estimate, const struct bh_pasted_result *result)
{
	BH_EACH(histogram, result->histograms) {
		BH_PUSH(estimate->rows,
			(struct bh_allocation_row){
				.origin = histogram->origin,
				.type = histogram->type,
				.meaning = bh_explain_allocation(histogram->type),
				.block_count =
					histogram->is_whole ? histogram->blocks.count : BH_UNKNOWN,
				.blocks = histogram->blocks,
				.purpose = bh_purpose_of_allocation(histogram->type),
				.has_named_origin = histogram->has_named_origin,
			});
		bh_blocks_add(&estimate->tagged, histogram->blocks);
		bh_blocks_add(&estimate->shares[BH_LAST(estimate->rows).purpose].blocks,
			      histogram->blocks);
	}
	if (!bh_result_is_whole(result))
		bh_blocks_leave_open(&estimate->tagged);
	BH_SORT(estimate->rows, compare_rows);
}

static void add_carrier(struct bh_allocator_row *row, const struct bh_pasted_carrier *carrier)
{
	row->carrier_count++;
	row->carrier_bytes += carrier->bytes;
	row->pooled_count += carrier->is_pooled;
	row->unscanned_bytes += carrier->unscanned_bytes;
	row->block_count = bh_sum(row->block_count, carrier->block_count);
	row->block_bytes = bh_sum(row->block_bytes, carrier->block_bytes);
	row->free_bytes = bh_sum(row->free_bytes, carrier->free_bytes);
	bh_blocks_add(&row->printed,
		      exactly(bh_known(carrier->block_count), bh_known(carrier->block_bytes)));
	if (bh_known(carrier->block_count) && bh_known(carrier->free_bytes) > carrier->bytes / 2) {
		row->sparse_count++;
		row->sparse_free_bytes += carrier->free_bytes;
		row->sparse_block_count += carrier->block_count;
		row->sparse_block_bytes += carrier->block_bytes;
	}
}

static int compare_carriers(const void *a, const void *b)
{
	return strcmp(((const struct bh_pasted_carrier *)a)->allocator,
		      ((const struct bh_pasted_carrier *)b)->allocator);
}

static int compare_allocators(const void *a, const void *b)
{
	const struct bh_allocator_row *left = a;
	const struct bh_allocator_row *right = b;
	int order = bh_order(right->carrier_bytes, left->carrier_bytes);
	return order ? order : strcmp(left->name, right->name);
}

static void sum_carriers(struct bh_estimate *estimate, const struct bh_pasted_result *result)
{
	BH_VEC(struct bh_pasted_carrier) sorted = {0};
	BH_EACH(carrier, result->carriers)
		BH_PUSH(sorted, *carrier);
	BH_SORT(sorted, compare_carriers);
	estimate->carrier_bytes = sorted.count ? 0 : BH_UNKNOWN;
	BH_EACH(carrier, sorted) {
		if (carrier == sorted.at || compare_carriers(carrier - 1, carrier))
			BH_PUSH(estimate->allocators,
				(struct bh_allocator_row){
					.name = carrier->allocator,
					.meaning = bh_explain_allocation(carrier->allocator)});
		add_carrier(&BH_LAST(estimate->allocators), carrier);
		estimate->carrier_bytes += carrier->bytes;
	}
	free(sorted.at);
	BH_SORT(estimate->allocators, compare_allocators);
}

struct bh_blocks bh_blocks_of_type(const struct bh_estimate *estimate, const char *type)
{
	struct bh_blocks sum = {0};
	BH_EACH(row, estimate->rows) {
		if (!strcmp(row->type, type))
			bh_blocks_add(&sum, row->blocks);
	}
	return sum;
}

static void settle_share(struct bh_estimate *estimate, enum bh_purpose purpose)
{
	const struct bh_paste *paste = estimate->paste;
	const struct coverage *coverage = &coverages[purpose];
	struct bh_pasted_share *share = &estimate->shares[purpose];
	share->is_tagged =
		coverage->witness && bh_blocks_of_type(estimate, coverage->witness).count;
	if (share->is_tagged && bh_result_is_whole(&paste->allocations))
		return;
	bh_blocks_leave_open(&share->blocks);
	BH_EACH(row, estimate->allocators) {
		// Histograms name origins, so they give way only if they have missed most of it.
		if (!coverage->allocator || strcmp(row->name, coverage->allocator) != 0 ||
		    row->printed.documented.bytes / 2 <= share->blocks.wide.bytes)
			continue;
		// Messages come from the allocator of heaps, and are not to be counted twice.
		uint64_t counted =
			purpose == BH_PURPOSE_HEAPS
				? estimate->shares[BH_PURPOSE_MESSAGES].blocks.documented.bytes
				: 0;
		share->allocator = row->name;
		share->blocks = exactly(row->printed.count,
					bh_less(row->printed.documented.bytes, counted));
		if (!bh_result_is_whole(&paste->carriers))
			bh_blocks_leave_open(&share->blocks);
	}
}

static struct bh_blocks measure_line(const struct bh_estimate *estimate, unsigned purposes)
{
	struct bh_blocks sum = {0};
	bool is_known = false;
	for (enum bh_purpose purpose = 0; purpose < BH_PURPOSES; purpose++) {
		const struct bh_pasted_share *share = &estimate->shares[purpose];
		if (!(purposes & 1U << purpose))
			continue;
		bh_blocks_add(&sum, share->blocks);
		is_known |= share->blocks.count || share->blocks.documented.bytes_max != BH_UNKNOWN;
	}
	return is_known ? sum : exactly(BH_UNKNOWN, BH_UNKNOWN);
}

static struct bh_blocks measure_free(const struct bh_estimate *estimate)
{
	const struct bh_pasted_result *result = &estimate->paste->carriers;
	if (!result->carriers.count)
		return exactly(BH_UNKNOWN, BH_UNKNOWN);
	struct bh_blocks sum = {0};
	BH_EACH(carrier, result->carriers)
		bh_blocks_add(&sum, exactly(0, bh_known(carrier->free_bytes)));
	if (!bh_result_is_whole(result))
		bh_blocks_leave_open(&sum);
	return sum;
}

static void draw_ledger(struct bh_estimate *estimate)
{
	const struct bh_paste *paste = estimate->paste;
	uint64_t sum = 0;
	for (const struct line *line = lines; line < lines + BH_COUNT(lines); line++) {
		struct bh_blocks blocks = strcmp(line->name, "carrier_free")
						  ? measure_line(estimate, line->purposes)
						  : measure_free(estimate);
		BH_PUSH(estimate->ledger,
			(struct bh_estimate_line){.name = line->name, .blocks = blocks});
		sum += bh_known(blocks.documented.bytes);
	}
	estimate->unscanned_bytes = paste->allocations.seen_count
					    ? paste->allocations.unscanned_bytes
					    : paste->carriers.unscanned_bytes;
	// The carriers may have been asked for at another time, or only those of some allocators.
	estimate->total_bytes =
		bh_max(bh_known(estimate->carrier_bytes), sum + paste->allocations.unscanned_bytes);
	estimate->unexplained_bytes = estimate->total_bytes - sum;
}

void bh_estimate_init(struct bh_estimate *estimate, const struct bh_paste *paste)
{
	*estimate = (struct bh_estimate){.paste = paste};
	rank_histograms(estimate, &paste->allocations);
	sum_carriers(estimate, &paste->carriers);
	for (enum bh_purpose purpose = 0; purpose < BH_PURPOSES; purpose++)
		settle_share(estimate, purpose);
	draw_ledger(estimate);
	uint64_t process_count = bh_blocks_of_type(estimate, "proc").count;
	estimate->process_count = process_count ? process_count : BH_UNKNOWN;
	estimate->threshold_bytes =
		bh_max(LEAST_THRESHOLD, estimate->total_bytes / THRESHOLD_SHARE);
	const struct bh_bounds unknown = {BH_UNKNOWN, BH_UNKNOWN};
	BH_EACH(row, estimate->rows)
		row->wide = bh_may_be_wide(estimate) ? row->blocks.wide : unknown;
	BH_EACH(line, estimate->ledger)
		line->wide = bh_may_be_wide(estimate) ? line->blocks.wide : unknown;
}

void bh_estimate_deinit(struct bh_estimate *estimate)
{
	free(estimate->rows.at);
	free(estimate->allocators.at);
	free(estimate->ledger.at);
	bh_findings_deinit(&estimate->findings);
}

bool bh_may_be_wide(const struct bh_estimate *estimate)
{
	return estimate->rows.count && estimate->paste->buckets != BH_BUCKETS_DOCUMENTED;
}

bool bh_has_wide_reading(const struct bh_estimate *estimate, struct bh_blocks blocks)
{
	return estimate->paste->buckets != BH_BUCKETS_DOCUMENTED &&
	       (blocks.wide.bytes != blocks.documented.bytes ||
		blocks.wide.bytes_max != blocks.documented.bytes_max);
}

struct bh_bounds_text bh_show_bounds(struct bh_bounds range)
{
	struct bh_bounds_text shown;
	struct bh_figure low = bh_show_size(range.bytes);
	struct bh_figure high = bh_show_size(range.bytes_max);
	size_t digits = strcspn(low.text, " ");
	if (!strcmp(low.text, high.text))
		snprintf(shown.text, sizeof(shown.text), "%s", low.text);
	else if (range.bytes_max == BH_UNKNOWN)
		snprintf(shown.text, sizeof(shown.text), "at least %s", low.text);
	else if (!range.bytes || !strcmp(low.text + digits, high.text + strcspn(high.text, " ")))
		snprintf(shown.text, sizeof(shown.text), "%.*s to %s", (int)digits, low.text,
			 high.text);
	else
		snprintf(shown.text, sizeof(shown.text), "%s to %s", low.text, high.text);
	return shown;
}

struct bh_bounds bh_sure_bounds(const struct bh_estimate *estimate, struct bh_blocks blocks)
{
	return (struct bh_bounds){
		blocks.documented.bytes,
		(bh_has_wide_reading(estimate, blocks) ? blocks.wide : blocks.documented)
			.bytes_max};
}
