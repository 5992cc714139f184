#include "base/budget.h"
#include "base/clock.h"
#include "base/sort.h"
#include "erts/atom.h"
#include "erts/code.h"
#include "erts/code_tables.h"

#define LARGEST_DATA (64 * BH_MIB)
#define LARGEST_TABLE ((uint64_t)1 << 27)
#define SAMPLED_MODULES 8
#define SCAN_TRIES 8
#define SCAN_MARGIN 16 // words that a shape may span

struct scan {
	const struct bh_release *release;
	struct bh_memory *memory;
	const bh_mappings *mappings;
	struct bh_roots *roots;
	// From each table of modules. A module that has none may point anywhere.
	bh_addr literals[BH_CODE_INDEXES][SAMPLED_MODULES];
	bool has_code; // a core may have been written without it
	bool is_halting;
};

// Each looks at the words at `address`, and fills in its roots if they have the shape.
typedef bool shape(struct scan *scan, bh_addr address, const uint64_t *words);

static bool has_permission(const struct scan *scan, bh_addr address, char permission)
{
	const struct bh_mapping *mapping = bh_mappings_find(scan->mappings, address);
	return mapping && strchr(mapping->permissions, permission);
}

static bool is_data(const struct scan *scan, bh_addr address)
{
	return address % BH_WORD == 0 && has_permission(scan, address, 'w');
}

static bool atom_is(const struct scan *scan, bh_addr segments, uint64_t index, const char *name)
{
	BH_AUTO_TEXT bh_text text = {0};
	return bh_read_atom(scan->release, scan->memory, segments, index, &text) &&
	       !strcmp(bh_text_string(&text), name);
}

static bool is_atom_table(struct scan *scan, bh_addr address, const uint64_t *words)
{
	bh_addr segments = address + BH_WORD;
	if (words[0] >> 32 < 256 || !is_data(scan, words[1]) ||
	    !atom_is(scan, segments, 0, "false") || !atom_is(scan, segments, 1, "true"))
		return false;
	scan->roots->atom_segments = segments;
	return true;
}

// A table is its slots, a word, and their number.
static bool has_table_shape(const struct scan *scan, const uint64_t *words, uint64_t limit)
{
	uint64_t element_size = words[scan->release->table_element_size / BH_WORD];
	return limit >= 1024 && limit <= LARGEST_TABLE && !(limit & (limit - 1)) &&
	       element_size >= 64 && element_size <= BH_LARGEST_PROCESS && is_data(scan, words[0]);
}

// Returns the id of an early entry.
static bh_term table_sample(struct scan *scan, const uint64_t *words, uint64_t *limit)
{
	*limit = (uint32_t)words[2];
	*limit += *limit == LARGEST_TABLE - 1;
	if (!has_table_shape(scan, words, *limit))
		return BH_NONE;
	// The first is `init` or the port that spawns programs, and both last.
	return bh_peek(scan->memory, bh_peek(scan->memory, words[0]));
}

static bool is_process_table(struct scan *scan, bh_addr address, const uint64_t *words)
{
	(void)address;
	scan->roots->process_slots = words[0];
	scan->roots->process_size = words[scan->release->table_element_size / BH_WORD];
	return bh_is_local_pid(table_sample(scan, words, &scan->roots->process_limit));
}

// With no entry to go by: the second word points to the free numbers, which follow the slots.
static bool is_emptied_table(const struct scan *scan, const uint64_t *words)
{
	uint64_t limit = scan->roots->port_limit;
	return has_table_shape(scan, words, limit) && words[0] != scan->roots->process_slots &&
	       words[1] == words[0] + limit * BH_WORD;
}

static bool is_port_table(struct scan *scan, bh_addr address, const uint64_t *words)
{
	(void)address;
	scan->roots->port_slots = words[0];
	if (!bh_is_local_port(table_sample(scan, words, &scan->roots->port_limit)))
		return scan->is_halting && is_emptied_table(scan, words);
	// A port has one lock before its driver, so the first shows how large locks are.
	bh_addr port = bh_peek(scan->memory, words[0]);
	bh_addr driver = bh_peek(scan->memory, port + (BH_PORT_DRIVER + 1) * BH_WORD);
	bh_term name = bh_peek(scan->memory, driver + BH_DRIVER_NAME * BH_WORD);
	scan->roots->lock_excess = bh_is_atom(name) && atom_is(scan, scan->roots->atom_segments,
							       bh_atom_index(name), "spawn_forker");
	return true;
}

static bool is_range_table(struct scan *scan, const struct bh_code_table *table)
{
	uint64_t first[2];
	return table->count >= SAMPLED_MODULES && table->count <= table->capacity &&
	       bh_code_table_looks_whole(table) && is_data(scan, table->entries) &&
	       bh_read(scan->memory, table->entries, sizeof(first), first) &&
	       first[0] <= first[1] &&
	       (has_permission(scan, first[0], 'x') || is_data(scan, first[0]));
}

// Returns whether the table stayed in place while it was read.
static bool sample_modules(struct scan *scan, bh_addr address, bh_addr modules, bh_addr *literals)
{
	for (uint64_t i = 0; i < SAMPLED_MODULES; i++) {
		bh_addr header = bh_peek(scan->memory, modules + i * 2 * BH_WORD);
		literals[i] = bh_code_literals(scan->memory, header);
	}
	return bh_peek(scan->memory, address) == modules;
}

// One of the tables may be half made (code_tables.h), and may even look whole.
static bool are_code_ranges(struct scan *scan, bh_addr address, const uint64_t *words)
{
	struct bh_code_table tables[BH_CODE_INDEXES];
	memcpy(tables, words, sizeof(tables));
	bool is_whole[BH_CODE_INDEXES];
	size_t whole_count = 0;
	for (size_t i = 0; i < BH_CODE_INDEXES; i++) {
		const struct bh_code_table *table = &tables[i];
		if (table->capacity < SAMPLED_MODULES || table->capacity > BH_MOST_MODULES ||
		    table->count > BH_MOST_MODULES)
			return false;
		is_whole[i] = is_range_table(scan, table);
		whole_count += is_whole[i];
	}
	if (whole_count < BH_CODE_INDEXES - 1)
		return false;
	size_t sampled_count = 0;
	size_t with_code = 0;
	for (size_t i = 0; i < BH_CODE_INDEXES; i++) {
		if (!is_whole[i])
			continue;
		with_code += bh_peek(scan->memory, bh_peek(scan->memory, tables[i].entries)) != 0;
		sampled_count += sample_modules(scan, address + i * sizeof(*tables),
						tables[i].entries, scan->literals[i]);
	}
	scan->roots->code_ranges = address;
	scan->has_code = with_code >= BH_CODE_INDEXES - 1;
	return sampled_count >= BH_CODE_INDEXES - 1;
}

static bool holds_literals(const struct scan *scan, struct bh_span span)
{
	for (size_t table = 0; table < BH_CODE_INDEXES; table++) {
		size_t inside = 0;
		for (size_t i = 0; i < SAMPLED_MODULES; i++)
			inside += bh_span_holds(span, scan->literals[table][i], BH_WORD);
		if (inside >= SAMPLED_MODULES / 2)
			return true;
	}
	return false;
}

// The start and the size of the range reserved for literals, in the order that the linker chose.
static bool is_literal_range(struct scan *scan, bh_addr address, const uint64_t *words)
{
	(void)address;
	struct bh_span span = {bh_max(words[0], words[1]), bh_min(words[0], words[1])};
	if (span.start % BH_PAGE || span.size % BH_PAGE || span.size < 8 * BH_MIB ||
	    span.size > 1024 * BH_GIB || (scan->has_code && !holds_literals(scan, span)) ||
	    !bh_mappings_find(scan->mappings, span.start) ||
	    !bh_mappings_find(scan->mappings, bh_span_end(span) - 1))
		return false;
	scan->roots->literal_start = span.start;
	scan->roots->literal_size = span.size;
	return true;
}

// A pointer to an ErlNode, whose connection entry repeats its name.
static bool is_this_node(struct scan *scan, bh_addr address, const uint64_t *words)
{
	(void)address;
	enum {
		REFERENCES = 2,
		NAME,
		CREATION,
		ENTRY,
		NODE_WORDS
	};
	uint64_t node[NODE_WORDS];
	uint64_t entry[32];
	BH_AUTO_TEXT bh_text name = {0};
	if (!is_data(scan, words[0]) || !bh_read(scan->memory, words[0], sizeof(node), node) ||
	    !bh_is_atom(node[NAME]) || !node[REFERENCES] || node[REFERENCES] > UINT32_MAX ||
	    !bh_read_atom(scan->release, scan->memory, scan->roots->atom_segments,
			  bh_atom_index(node[NAME]), &name) ||
	    !strchr(bh_text_string(&name), '@') ||
	    !bh_read(scan->memory, node[ENTRY], sizeof(entry), entry) ||
	    !memmem(entry, sizeof(entry), &node[NAME], BH_WORD))
		return false;
	scan->roots->node_name = node[NAME];
	scan->roots->node_creation = (uint32_t)node[CREATION];
	return true;
}

struct bh_error *bh_roots_find(const struct bh_release *release, struct bh_memory *memory,
			       struct bh_span data, const bh_mappings *mappings, bool is_halting,
			       struct bh_roots *roots)
{
	static const struct {
		shape *matches;
		const char *name;
	} shapes[] = {
		{is_atom_table, "atom table"},      {is_process_table, "process table"},
		{is_port_table, "port table"},      {are_code_ranges, "table of loaded code"},
		{is_literal_range, "literal area"}, {is_this_node, "node name"},
	};
	bh_addr start = bh_round_up(data.start, BH_WORD);
	size_t count = bh_min(bh_less(bh_span_end(data), start), LARGEST_DATA) / BH_WORD;
	BH_AUTO_FREE uint64_t *words = bh_alloc(count + SCAN_MARGIN, BH_WORD);
	struct scan scan = {.release = release,
			    .memory = memory,
			    .mappings = mappings,
			    .roots = roots,
			    .is_halting = is_halting};
	*roots = (struct bh_roots){0};
	for (size_t i = 0; i < BH_COUNT(shapes); i++) {
		// Loading code moves its tables, so a shape that is not found gets a fresh copy.
		size_t at = count;
		for (int tries = 0; tries < SCAN_TRIES && at == count; tries++) {
			if (tries)
				bh_sleep(BH_MS);
			if (!bh_read(memory, start, count * BH_WORD, words))
				return bh_error_create(BH_CORRUPT,
						       "the VM's global variables are unreadable");
			for (at = 0; at < count &&
				     !shapes[i].matches(&scan, start + at * BH_WORD, words + at);)
				at++;
		}
		if (at == count)
			return bh_error_hint(
				bh_error_create(BH_CORRUPT, "cannot find the VM's %s",
						shapes[i].name),
				"If the node is just starting or stopping, try again.");
	}
	return NULL;
}

json_t *bh_roots_to_json(const struct bh_roots *roots)
{
	json_t *json = json_object();
#define X(name) json_object_set_new(json, #name, json_integer((json_int_t)roots->name));
	BH_ROOT_FIELDS(X)
#undef X
	return json;
}

struct bh_error *bh_roots_from_json(const json_t *json, struct bh_roots *roots)
{
#define X(name) roots->name = (uint64_t)json_integer_value(json_object_get(json, #name));
	BH_ROOT_FIELDS(X)
#undef X
	if (!roots->atom_segments || roots->process_limit < 1024 || roots->port_limit < 1024 ||
	    roots->process_limit > LARGEST_TABLE || roots->port_limit > LARGEST_TABLE ||
	    roots->lock_excess > 1)
		return bh_error_create(BH_CORRUPT, "the VM's roots are missing");
	return NULL;
}

struct bh_error *bh_roots_list_processes(const struct bh_roots *roots, struct bh_memory *memory,
					 bh_words *addresses)
{
	size_t most = bh_budget_scale(BH_MIB) / BH_WORD;
	BH_AUTO_FREE uint64_t *slots = bh_alloc(most, BH_WORD);
	// In the largest table, the last slot holds a placeholder for good.
	uint64_t limit = bh_min(roots->process_limit, LARGEST_TABLE - 1);
	for (uint64_t at = 0; at < limit;) {
		size_t count = bh_min(limit - at, most);
		if (!bh_read(memory, roots->process_slots + at * BH_WORD, count * BH_WORD, slots))
			return bh_error_create(BH_CORRUPT, "the process table is unreadable");
		for (size_t i = 0; i < count; i++) {
			if (slots[i])
				BH_PUSH(*addresses, slots[i]);
		}
		at += count;
	}
	// A slot that is being filled points to a placeholder, which several may share.
	bh_sort_words(addresses->at, addresses->count);
	size_t kept = 0;
	BH_EACH(address, *addresses) {
		if (!kept || *address != addresses->at[kept - 1])
			addresses->at[kept++] = *address;
	}
	addresses->count = kept;
	return NULL;
}

// Successive pids begin successive cache lines of the table.
bh_addr bh_roots_early_process(const struct bh_roots *roots, struct bh_memory *memory, uint64_t nth)
{
	return nth < roots->process_limit / 8
		       ? bh_peek(memory, roots->process_slots + nth * 8 * BH_WORD)
		       : 0;
}
