#include "analysis/diagnosis/rules.h"

#define SHOWN_PINS 3
#define MAIN_SHARE 3     // an owner that pins less is not the cause
#define LEAST_CARRIERS 2 // every allocator has a newest one, which may be nearly empty

// By its share of the free space, or of the blocks where that is unknown.
static bool is_main_pin(const struct bh_usage *usage, const struct bh_pin *pin, uint64_t free_bytes)
{
	if (!usage->lacks_pages)
		return pin->free_bytes * MAIN_SHARE >= free_bytes;
	uint64_t block_count = 0;
	BH_EACH(other, usage->pins)
		block_count += other->allocator == pin->allocator ? other->block_count : 0;
	return pin->block_count * MAIN_SHARE >= block_count;
}

static void cite_pins(struct bh_verdict *verdict, struct bh_finding *finding, const char *allocator)
{
	uint64_t owner_count = 0;
	BH_EACH(pin, verdict->reading.usage.pins) {
		if (pin->allocator != allocator || owner_count++ >= SHOWN_PINS)
			continue;
		bh_text line = {0};
		bh_text_printf(&line, "%s of ",
			       bh_show_many(pin->block_count, "block", "blocks").text);
		bh_say_owner(&line, &verdict->reading, pin->owner);
		bh_text_printf(&line, " %s %s", bh_plural(pin->block_count, "pins", "pin"),
			       bh_show_many(pin->carrier_count, "carrier", "carriers").text);
		bh_cite_text(finding, &line);
		bool is_main = owner_count == 1 &&
			       is_main_pin(&verdict->reading.usage, pin, finding->bytes);
		if (is_main && pin->owner.kind == BH_OF_PROCESS)
			finding->pid = pin->owner.id;
		BH_EACH(table, verdict->reading.tables) {
			if (is_main && pin->owner.kind == BH_OF_TABLE &&
			    table->index == pin->owner.id)
				bh_name_table(verdict, finding, table);
		}
	}
	if (owner_count > finding->evidence.count)
		bh_cite(finding, "%s blocks there",
			bh_show_many(owner_count, "owner in all has", "owners in all have").text);
	if (!owner_count)
		bh_cite(finding, "no process or store refers to the blocks in them");
}

static void find(struct bh_verdict *verdict)
{
	const struct bh_ledger *ledger = &verdict->reading.ledger;
	BH_EACH(allocator, verdict->reading.usage.allocators) {
		uint64_t room = bh_less(allocator->sparse_bytes, allocator->sparse_block_bytes);
		uint64_t bytes = ledger->lacks_pages ? bh_most_resident(ledger, room)
						     : allocator->sparse_free_bytes;
		if (bytes < verdict->threshold_bytes || allocator->sparse_count < LEAST_CARRIERS)
			continue;
		struct bh_case *found = bh_open_case(
			verdict, &bh_fragmentation_kind, bytes, bh_format("%s", allocator->name),
			bh_format("has %s free in %s carriers that are mostly empty: it uses %s of "
				  "their %s",
				  bh_show_size(bytes).text,
				  bh_show_count(allocator->sparse_count).text,
				  bh_show_size(allocator->sparse_block_bytes).text,
				  bh_show_size(allocator->sparse_bytes).text));
		struct bh_finding *finding = &found->finding;
		found->what = bh_format("%s", allocator->name);
		found->evidence.are_heaps_pinning = !strcmp(allocator->name, "eheap_alloc");
		cite_pins(verdict, finding, allocator->name);
		if (ledger->lacks_pages) {
			finding->is_inferred = true;
			bh_cite(finding, BH_AT_MOST);
		}
	}
}

const struct bh_finding_kind bh_fragmentation_kind = {
	.name = "fragmentation",
	.rules = {{.apply = find, .needs = BH_HAS_BLOCKS}},
	.is_bounded = true,
	.line = BH_CARRIER_FREE,
};
