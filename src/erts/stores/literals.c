// Persistent terms and the constants of modules. Each lies in a literal area of its own: a list of
// off-heap terms, the address of its end, and the terms.
#include "erts/code.h"
#include "erts/code_tables.h"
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
static struct bh_span area_span(struct bh_store_reader *reader, bh_addr area)
{
	struct bh_span span = {area, bh_peek(reader->memory, area + BH_WORD) - area};
	return span.size >= AREA_HEADER && span.size % BH_WORD == 0 &&
			       bh_span_holds(reader->vm->node.literals, area, span.size)
		       ? span
		       : (struct bh_span){area, 0};
}

static bool list_slots(struct bh_store_reader *reader, const struct bh_glimpse *table)
{
	BH_AUTO_FREE bh_term *slots = bh_alloc(table->words[CAPACITY], BH_WORD);
	reader->stores.terms.count = 0;
	if (!bh_read(reader->memory, table->address + SLOTS * BH_WORD,
		     table->words[CAPACITY] * BH_WORD, slots))
		return false;
	for (const bh_term *slot = slots; slot < slots + table->words[CAPACITY]; slot++) {
		if (*slot == BH_NIL_TERM)
			continue;
		struct bh_span span = area_span(reader, bh_address_of(*slot) - AREA_HEADER);
		if ((*slot & 3) != 2 || !span.size)
			return false;
		BH_PUSH(reader->stores.terms, (struct bh_persistent_term){span.start, span.size});
	}
	bh_store_claim(reader, table->address, BH_USE_PERSISTENT_TERM, (struct bh_owner){BH_OF_VM});
	return reader->stores.terms.count == table->words[COUNT];
}

bool bh_list_persistent_terms(struct bh_store_reader *reader)
{
	BH_EACH(glimpse, reader->globals.glimpses) {
		const uint64_t *words = glimpse->words;
		if (words[CAPACITY] >= 8 && words[CAPACITY] <= MOST_SLOTS &&
		    words[MASK] == words[CAPACITY] - 1 && !(words[CAPACITY] & words[MASK]) &&
		    words[COUNT] <= words[CAPACITY] &&
		    (words[SLOTS] == BH_NIL_TERM ||
		     bh_is_literal(&reader->vm->node, words[SLOTS])) &&
		    list_slots(reader, glimpse))
			return true;
	}
	reader->stores.terms.count = 0;
	return false;
}

struct bh_error *bh_read_persistent_term(const struct bh_store_task *task)
{
	struct bh_store_worker *worker = task->workers;
	const struct bh_persistent_term *term = &worker->reader->stores.terms.at[task->owner.id];
	struct bh_span span = {term->address, term->size_bytes};
	bh_part_begin(worker, task->owner);
	bh_store_claim(worker->reader, span.start, BH_USE_PERSISTENT_TERM, task->owner);
	const uint64_t *words = bh_part_copy(worker, span);
	if (words && words[1] == bh_span_end(span) &&
	    bh_part_off_heap(worker, words[0], span, words)) {
		worker->part.foreign.size = 0;
		bh_process_add_area(&worker->part, span.start, span.size / BH_WORD, words);
		BH_PUSH(worker->part.rows,
			(struct bh_row){bh_make_boxed(span.start + AREA_HEADER), span.size});
	}
	return bh_part_end(worker, task);
}

bool bh_list_modules(struct bh_store_reader *reader)
{
	bh_spans ranges = {0};
	bh_present_code_ranges(reader->vm, &ranges);
	reader->stores.modules.count = 0;
	BH_EACH(range, ranges) {
		if (!range->size)
			continue;
		struct bh_span area =
			area_span(reader, bh_code_literals(reader->memory, range->start));
		struct bh_module module = {.literal_area = area.start,
					   .name = bh_code_module(reader->vm, range->start),
					   .code_bytes = range->size,
					   .literal_bytes = area.size};
		if (module.name)
			BH_PUSH(reader->stores.modules, module);
		if (module.name && reader->vm->profile.flavor == BH_INTERPRETER)
			bh_store_claim(reader, range->start, BH_USE_CODE,
				       (struct bh_owner){BH_OF_VM});
	}
	free(ranges.at);
	return reader->stores.modules.count;
}

// Only the code refers to a module's constants. They lie end to end, so they are the terms that no
// other in the area refers to.
static bool add_constants(struct bh_process *part, struct bh_span span, const uint64_t *words)
{
	uint64_t count = span.size / BH_WORD;
	BH_AUTO_FREE bool *is_inner = bh_alloc(count, sizeof(*is_inner));
	bh_words terms = {0};
	uint64_t at = AREA_HEADER / BH_WORD;
	while (at < count) {
		bh_addr address = span.start + at * BH_WORD;
		bh_term term = words[at] & 3 ? bh_make_cons(address) : bh_make_boxed(address);
		struct bh_box box = bh_measure(&part->node->encoding, term, words + at, count - at);
		if (!box.kind || box.words > count - at)
			break;
		for (const bh_term *child = words + at + box.first;
		     child < words + at + box.first + box.count; child++) {
			if (bh_is_pointer(*child) &&
			    bh_span_holds(span, bh_address_of(*child), BH_WORD))
				is_inner[(bh_address_of(*child) - span.start) / BH_WORD] = true;
		}
		BH_PUSH(terms, term);
		at += box.words;
	}
	BH_EACH(term, terms) {
		if (at == count && !is_inner[(bh_address_of(*term) - span.start) / BH_WORD])
			BH_PUSH(part->rows, (struct bh_row){*term, 0});
	}
	free(terms.at);
	return at == count;
}

static bool read_constants(struct bh_store_worker *worker, struct bh_span span)
{
	const uint64_t *words = bh_part_copy(worker, span);
	if (!words || words[1] != bh_span_end(span) || !add_constants(&worker->part, span, words))
		return false;
	worker->part.foreign.size = 0;
	bh_process_add_area(&worker->part, span.start, span.size / BH_WORD, words);
	return true;
}

struct bh_error *bh_read_module(const struct bh_store_task *task)
{
	struct bh_store_worker *worker = task->workers;
	struct bh_module *module = &worker->reader->stores.modules.at[task->owner.id];
	if (!module->literal_bytes)
		return NULL;
	bh_part_begin(worker, task->owner);
	bh_store_claim(worker->reader, module->literal_area, BH_USE_CODE, task->owner);
	bh_part_off_heap(worker, bh_peek(worker->reader->memory, module->literal_area),
			 (struct bh_span){module->literal_area, module->literal_bytes}, NULL);
	BH_EACH(binary, worker->part.binaries)
		BH_PUSH(worker->part.loans, (struct bh_loan){.binary = binary->address,
							     .from = 0,
							     .to = binary->size_bytes});
	if (worker->reader->stores.with_literals)
		module->lacks_literals = !read_constants(
			worker, (struct bh_span){module->literal_area, module->literal_bytes});
	return bh_part_end(worker, task);
}
