#include "os/unit.h"

#include "base/text.h"

static bool unit_keep(struct bh_memory *self, bh_addr address, size_t size, const void **bytes)
{
	struct bh_unit *unit = BH_CONTAINER(self, struct bh_unit, memory);
	size_t at = unit->last;
	if (at >= unit->ranges.count || !bh_span_holds(unit->ranges.at[at].span, address, size)) {
		at = BH_COUNT_UP_TO(unit->ranges, address);
		if (!at-- || !bh_span_holds(unit->ranges.at[at].span, address, size))
			return false;
		if (!unit->is_shared)
			unit->last = at;
	}
	*bytes = unit->ranges.at[at].bytes + (address - unit->ranges.at[at].span.start);
	return true;
}

static bool unit_read(struct bh_memory *self, bh_addr address, size_t size, void *out)
{
	const void *bytes = NULL;
	if (!unit_keep(self, address, size, &bytes))
		return false;
	memcpy(out, bytes, size);
	return true;
}

// Of ranges that start together, the longest comes first.
static int compare_ranges(const void *a, const void *b)
{
	const struct bh_span *left = a;
	const struct bh_span *right = b;
	return left->start != right->start ? bh_order(left->start, right->start)
					   : bh_order(right->size, left->size);
}

struct bh_error *bh_unit_init(struct bh_unit *unit, const char *records, size_t size)
{
	*unit = (struct bh_unit){.memory = {.read = unit_read, .keep = unit_keep}};
	for (size_t at = 0; at < size;) {
		struct bh_span span;
		if (size - at < sizeof(span))
			return bh_error_create(BH_CORRUPT, "a unit ends inside a record");
		memcpy(&span, records + at, sizeof(span));
		at += sizeof(span);
		if (span.size > size - at || span.start % BH_WORD || bh_span_end(span) < span.start)
			return bh_error_create(BH_CORRUPT, "a unit has an impossible record");
		BH_PUSH(unit->ranges, (struct bh_range){span, records + at});
		at += bh_round_up(span.size, BH_WORD);
	}
	BH_SORT(unit->ranges, compare_ranges);
	size_t kept = 0;
	BH_EACH(range, unit->ranges) {
		if (!kept || bh_span_end(range->span) > bh_span_end(unit->ranges.at[kept - 1].span))
			unit->ranges.at[kept++] = *range;
	}
	unit->ranges.count = kept;
	return NULL;
}

void bh_unit_deinit(struct bh_unit *unit)
{
	free(unit->ranges.at);
	*unit = (struct bh_unit){0};
}
