#include "graph/holdings.h"

struct lister {
	struct bh_marks *marks;
	bh_holdings *holdings;
	struct bh_pool *paths;
	struct bh_graph graph;
	struct bh_map holders; // term to 1 + its holder
	struct bh_map names;   // holder to its path
};

static void note_holder(void *context, bh_term term, bh_term dominator, uint32_t holder,
			uint64_t retained_bytes)
{
	(void)dominator;
	(void)retained_bytes;
	struct lister *lister = context;
	if (!bh_is_cons(term) && bh_open(lister->marks->process, term).kind >= BH_HANDLE)
		*bh_map_at(&lister->holders, term) = holder + 1;
}

static const char *path_of(struct lister *lister, bh_term term)
{
	uint64_t number = bh_map_get(&lister->holders, term);
	if (!number)
		return NULL;
	if (!bh_map_get(&lister->names, number)) {
		BH_AUTO_TEXT bh_text text = {0};
		bh_put_path(&text, &lister->graph.holders, (uint32_t)number - 1);
		*bh_map_at(&lister->names, number) =
			(uintptr_t)bh_pool_keep(lister->paths, bh_text_string(&text));
	}
	return bh_map_pointer(&lister->names, number);
}

// A range that makes no sense, as that of a NIF's resource seen as a binary, stands for all of it.
static struct bh_holding *add(struct lister *lister, const struct bh_binary *binary, uint64_t from,
			      uint64_t to)
{
	bool is_sound = from <= to && to <= binary->size_bytes;
	BH_PUSH(*lister->holdings, (struct bh_holding){.binary = binary->address,
						       .size_bytes = binary->size_bytes,
						       .from = is_sound ? from : 0,
						       .to = is_sound ? to : binary->size_bytes,
						       .owner = lister->marks->process->owner,
						       .references = binary->references,
						       .is_live = true});
	return &BH_LAST(*lister->holdings);
}

static void add_term(struct lister *lister, const struct bh_object *object, size_t index)
{
	struct bh_process *process = lister->marks->process;
	struct bh_bits bits = {0};
	bool is_open = bh_open_bits(process, object, &bits);
	const struct bh_binary *binary =
		bits.binary ? bh_process_binary(process, bits.binary) : NULL;
	if (!binary)
		return;
	uint64_t start = bits.address - binary->contents;
	struct bh_holding *holding =
		add(lister, binary, start + bits.offset / 8,
		    is_open ? start + (bits.offset + bits.size + 7) / 8 : UINT64_MAX);
	holding->path = path_of(lister, object->term);
	holding->is_queued = index >= lister->marks->root_binary_terms;
	holding->may_grow = bits.may_grow;
}

struct handle {
	bh_term term;
	size_t index; // among the binary terms
};

static struct bh_sort_key key_of_handle(const void *handle)
{
	return (struct bh_sort_key){.first = ((const struct handle *)handle)->term};
}

// A handle uses all of its bytes only if something other than a slice refers to it.
static void add_terms(struct lister *lister)
{
	struct bh_marks *marks = lister->marks;
	bh_words sliced = {0}; // a handle for each slice of it
	BH_VEC(struct handle) handles = {0};
	size_t next = 0;
	for (size_t i = 0; i < marks->binary_terms.count; i++) {
		struct bh_object object = bh_open(marks->process, marks->binary_terms.at[i]);
		if (object.child_count) {
			BH_PUSH(sliced, object.children[0]);
			add_term(lister, &object, i);
		} else {
			BH_PUSH(handles, (struct handle){.term = object.term, .index = i});
		}
	}
	bh_sort_words(sliced.at, sliced.count);
	BH_SORT_BY_KEY(handles, key_of_handle);
	BH_EACH(handle, handles) {
		uint64_t slice_count = 0;
		struct bh_place place;
		for (; next < sliced.count && sliced.at[next] <= handle->term; next++)
			slice_count += sliced.at[next] == handle->term;
		if (bh_locate(marks->process, handle->term, &place) &&
		    bh_marks_referrers(marks, place.index) > slice_count) {
			struct bh_object object = bh_open(marks->process, handle->term);
			add_term(lister, &object, handle->index);
		}
	}
	free(sliced.at);
	free(handles.at);
}

// A dead holding comes last.
static struct bh_sort_key key_of_holding(const void *element)
{
	const struct bh_holding *holding = element;
	return (struct bh_sort_key){.first = holding->binary,
				    .second = holding->is_live ? holding->from : UINT64_MAX};
}

// Joins stretches that touch, and drops the dead holding of a binary that has a live one.
static void merge(struct bh_process *process, bh_holdings *holdings)
{
	BH_SORT_BY_KEY(*holdings, key_of_holding);
	size_t kept = 0;
	BH_EACH(holding, *holdings) {
		struct bh_holding *last = kept ? &holdings->at[kept - 1] : NULL;
		if (!last || last->binary != holding->binary) {
			holding->handles = bh_process_binary(process, holding->binary)->handles;
			holdings->at[kept++] = *holding;
		} else if (holding->is_live && holding->from <= last->to &&
			   holding->path == last->path) {
			last->to = bh_max(last->to, holding->to);
			last->is_queued &= holding->is_queued;
			last->may_grow |= holding->may_grow;
		} else if (holding->is_live) {
			holdings->at[kept++] = *holding;
		}
	}
	holdings->count = kept;
}

void bh_list_holdings(struct bh_marks *marks, struct bh_style style, struct bh_pool *paths,
		      bh_holdings *holdings)
{
	struct bh_process *process = marks->process;
	struct lister lister = {.marks = marks, .holdings = holdings, .paths = paths};
	bool has_graph = paths && marks->binary_terms.count;
	holdings->count = 0;
	if (has_graph) {
		bh_graph_init(&lister.graph, marks, style);
		bh_graph_walk(&lister.graph, note_holder, &lister);
	}
	add_terms(&lister);
	BH_EACH(loan, process->loans) {
		const struct bh_binary *binary = bh_process_binary(process, loan->binary);
		if (binary)
			add(&lister, binary, loan->from, loan->to);
	}
	// All that a store refers to is in use, whether or not a term was found for it.
	bool is_store = process->owner.kind != BH_OF_PROCESS;
	bool is_doubtful =
		process->vitals.has_hidden_roots || process->vitals.gap || bh_has_faults(marks);
	for (size_t i = 0; i < process->binaries.count; i++) {
		if (marks->live_handles[i] || process->loans.count)
			continue;
		const struct bh_binary *binary = &process->binaries.at[i];
		struct bh_holding *holding =
			add(&lister, binary, 0, is_store ? binary->size_bytes : 0);
		holding->is_live = is_store;
		holding->is_doubtful = is_doubtful && !is_store;
	}
	merge(process, holdings);
	if (has_graph)
		bh_graph_deinit(&lister.graph);
	bh_map_deinit(&lister.holders);
	bh_map_deinit(&lister.names);
}
