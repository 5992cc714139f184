// Persistent terms and the constants of modules. Each lies in a literal area of its own: a list of
// off-heap terms, the address of its end, and the terms.
#include "erts/code.h"
#include "erts/stores/part.h"

#define AREA_HEADER (2 * BH_WORD)
#define MOST_SLOTS ((uint64_t)1 << 26)

// In words of the table of persistent terms.
enum {
	CAPACITY,
	COUNT,
	MASK,
	SLOTS = 12
};

// Its size is 0 if no area is there.
static struct bh_span area_span(struct bh_depot *depot, bh_addr area)
{
	struct bh_span span = {area, bh_peek(depot->memory, area + BH_WORD) - area};
	return span.size >= AREA_HEADER && span.size % BH_WORD == 0 &&
			       bh_span_holds(depot->vm->node.literals, area, span.size)
		       ? span
		       : (struct bh_span){area, 0};
}

static bool list_slots(struct bh_depot *depot, const struct bh_glimpse *table)
{
	BH_AUTO_FREE bh_term *slots = bh_alloc(table->words[CAPACITY], BH_WORD);
	depot->stores.terms.count = 0;
	if (!bh_read(depot->memory, table->address + SLOTS * BH_WORD,
		     table->words[CAPACITY] * BH_WORD, slots))
		return false;
	for (const bh_term *slot = slots; slot < slots + table->words[CAPACITY]; slot++) {
		if (*slot == BH_NIL_TERM)
			continue;
		struct bh_span span = area_span(depot, bh_address_of(*slot) - AREA_HEADER);
		if ((*slot & 3) != 2 || !span.size)
			return false;
		BH_PUSH(depot->stores.terms, (struct bh_persistent_term){span.start, span.size});
	}
	bh_depot_claim(depot, table->address, BH_USE_PERSISTENT_TERM, (struct bh_owner){BH_OF_VM});
	return depot->stores.terms.count == table->words[COUNT];
}

bool bh_list_persistent_terms(struct bh_depot *depot)
{
	BH_EACH(glimpse, depot->globals.glimpses) {
		const uint64_t *words = glimpse->words;
		if (words[CAPACITY] >= 8 && words[CAPACITY] <= MOST_SLOTS &&
		    words[MASK] == words[CAPACITY] - 1 && !(words[CAPACITY] & words[MASK]) &&
		    words[COUNT] <= words[CAPACITY] &&
		    (words[SLOTS] == BH_NIL_TERM ||
		     bh_is_literal(&depot->vm->node, words[SLOTS])) &&
		    list_slots(depot, glimpse))
			return true;
	}
	depot->stores.terms.count = 0;
	return false;
}

struct bh_error *bh_read_persistent_term(const struct bh_errand *errand)
{
	struct bh_bench *bench = errand->benches;
	const struct bh_persistent_term *term = &bench->depot->stores.terms.at[errand->owner.id];
	struct bh_span span = {term->address, term->size_bytes};
	bh_part_begin(bench, errand->owner);
	bh_depot_claim(bench->depot, span.start, BH_USE_PERSISTENT_TERM, errand->owner);
	const uint64_t *words = bh_part_copy(bench, span);
	if (words && words[1] == bh_span_end(span) &&
	    bh_part_off_heap(bench, words[0], span, words)) {
		bench->part.foreign.size = 0;
		bh_process_add_area(&bench->part, span.start, span.size / BH_WORD, words);
		BH_PUSH(bench->part.rows,
			(struct bh_row){bh_make_boxed(span.start + AREA_HEADER), span.size});
	}
	return bh_part_end(bench, errand);
}

// The VM keeps three tables of where modules lie, and which is in use cannot be told by shape. A
// module that is loaded is added to the next table, and one that is purged is emptied in the
// present one. So the present one is the longest, or as long.
static void list_ranges(struct bh_depot *depot, bh_spans *ranges)
{
	bh_spans tables[BH_CODE_INDEXES] = {0};
	size_t longest = 0;
	for (size_t i = 0; i < BH_CODE_INDEXES; i++) {
		bh_code_ranges(depot->vm, i, &tables[i]);
		longest = tables[i].count > tables[longest].count ? i : longest;
	}
	BH_EACH(range, tables[longest]) {
		bool is_purged = false;
		for (size_t i = 0; i < BH_CODE_INDEXES; i++) {
			size_t count = BH_COUNT_UP_TO(tables[i], range->start);
			is_purged |= tables[i].count == tables[longest].count && count &&
				     tables[i].at[count - 1].start == range->start &&
				     !tables[i].at[count - 1].size;
		}
		if (!is_purged)
			BH_PUSH(*ranges, *range);
	}
	for (size_t i = 0; i < BH_CODE_INDEXES; i++)
		free(tables[i].at);
}

bool bh_list_modules(struct bh_depot *depot)
{
	bh_spans ranges = {0};
	list_ranges(depot, &ranges);
	depot->stores.modules.count = 0;
	BH_EACH(range, ranges) {
		struct bh_span area =
			area_span(depot, bh_code_literals(depot->memory, range->start));
		struct bh_module module = {area.start, bh_code_module(depot->vm, range->start),
					   range->size, area.size};
		if (module.name)
			BH_PUSH(depot->stores.modules, module);
		if (module.name && depot->vm->profile.flavor == BH_INTERPRETER)
			bh_depot_claim(depot, range->start, BH_USE_CODE,
				       (struct bh_owner){BH_OF_VM});
	}
	free(ranges.at);
	return depot->stores.modules.count;
}

struct bh_error *bh_read_module(const struct bh_errand *errand)
{
	struct bh_bench *bench = errand->benches;
	const struct bh_module *module = &bench->depot->stores.modules.at[errand->owner.id];
	if (!module->literal_bytes)
		return NULL;
	bh_part_begin(bench, errand->owner);
	bh_depot_claim(bench->depot, module->literal_area, BH_USE_CODE, errand->owner);
	bh_part_off_heap(bench, bh_peek(bench->depot->memory, module->literal_area),
			 (struct bh_span){module->literal_area, module->literal_bytes}, NULL);
	BH_EACH(binary, bench->part.binaries)
		BH_PUSH(bench->part.loans,
			(struct bh_loan){binary->address, 0, binary->size_bytes});
	return bh_part_end(bench, errand);
}
