#include "erts/code.h"

#include "base/clock.h"
#include "erts/code_tables.h"
#include "term/object.h"

#define HEADER_ATTRIBUTES 8 // then their size
#define HEADER_LITERALS 56
#define CHECKSUM_REACH 12 // words
#define FUNCTION_MFA 16
#define MOST_FUNCTIONS ((uint64_t)1 << 22)
#define LONGEST_FILE_NAME 4096
#define MOST_OVERLAPS ((size_t)2 * BH_CODE_INDEXES) // of entries, some out of date
#define REREAD_INTERVAL (50 * BH_MS)

// All three tables are read. An entry that is out of date fails the checks in find_function.
static void read_modules(struct bh_vm *vm)
{
	bh_spans ranges = {0};
	vm->modules.count = 0;
	vm->modules_read_ns = bh_now_ns();
	for (size_t i = 0; i < BH_CODE_INDEXES; i++)
		bh_code_ranges(vm, i, &ranges);
	BH_EACH(range, ranges) {
		if (range->size)
			BH_PUSH(vm->modules, *range);
	}
	free(ranges.at);
	BH_SORT(vm->modules, bh_compare_words);
}

// How many of `count` ascending pointers at `table` are at or below `address`.
static uint64_t search(struct bh_vm *vm, bh_addr table, uint64_t count, bh_addr address)
{
	uint64_t low = 0;
	while (low < count) {
		uint64_t middle = low + (count - low) / 2;
		if (bh_peek(vm->node.memory, table + middle * BH_WORD) <= address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

static bool parse_mfa(const uint64_t mfa[3], struct bh_site *site)
{
	*site = (struct bh_site){.module = mfa[0], .function = mfa[1], .arity = (uint32_t)mfa[2]};
	return bh_is_atom(mfa[0]) && bh_is_atom(mfa[1]) && site->arity <= 255;
}

static bool find_function(struct bh_vm *vm, struct bh_span module, bh_addr address, uint64_t *index,
			  struct bh_site *site)
{
	struct bh_memory *memory = vm->node.memory;
	uint64_t count = bh_peek(memory, module.start);
	bh_addr functions = module.start + vm->profile.code_functions;
	if (!bh_span_holds(module, address, 1) || count > MOST_FUNCTIONS)
		return false;
	// One more pointer marks the end of the last function.
	*index = search(vm, functions, count + 1, address) - 1;
	bh_addr function = *index < count ? bh_peek(memory, functions + *index * BH_WORD) : 0;
	uint64_t mfa[3];
	return bh_span_holds(module, function, 1) &&
	       bh_read(memory, function + FUNCTION_MFA, sizeof(mfa), mfa) && parse_mfa(mfa, site);
}

static bool file_name(struct bh_vm *vm, bh_addr names, uint64_t index, bh_term module,
		      bh_text *name)
{
	if (!vm->release->has_file_terms) {
		bh_term atom =
			index ? bh_peek(vm->node.memory, names + (index - 1) * BH_WORD) : module;
		struct bh_bytes text = bh_atom_text(&vm->node, atom);
		bh_text_append(name, text.at, text.size);
		bh_text_add(name, index ? "" : ".erl");
		return text.at;
	}
	struct bh_process literals;
	bh_process_init(&literals, &vm->node);
	bool is_read = bh_list_string(&literals, bh_peek(vm->node.memory, names + index * BH_WORD),
				      LONGEST_FILE_NAME, name);
	bh_process_deinit(&literals);
	return is_read;
}

// The table is: file names, the width of a location, locations, then for each function a pointer
// into one list of addresses that runs parallel to the locations.
static void find_line(struct bh_vm *vm, bh_addr header, uint64_t function, bh_addr address,
		      struct bh_site *site)
{
	struct bh_memory *memory = vm->node.memory;
	bh_addr table = bh_peek(memory, header + vm->profile.code_lines);
	uint64_t head[4];
	uint64_t bounds[2];
	if (!table || !bh_read(memory, table, sizeof(head), head) ||
	    !bh_read(memory, table + (3 + function) * BH_WORD, sizeof(bounds), bounds) ||
	    bounds[0] > bounds[1] || bounds[0] < head[3])
		return;
	uint64_t before = search(vm, bounds[0], (bounds[1] - bounds[0]) / BH_WORD, address);
	uint64_t index = (bounds[0] - head[3]) / BH_WORD + before - 1;
	size_t width = (uint32_t)head[1];
	uint32_t location = 0;
	if (!before || (width != 2 && width != 4) ||
	    !bh_read(memory, head[2] + index * width, width, &location) || !location)
		return;
	site->line = location & 0xffffff;
	BH_AUTO_TEXT bh_text name = {0};
	if (file_name(vm, head[0], location >> 24, site->module, &name))
		site->file = (struct bh_bytes){
			bh_arena_copy(&vm->arena, bh_text_string(&name), name.count + 1),
			name.count};
}

static bool find_site(struct bh_vm *vm, bh_addr address, struct bh_site *site)
{
	size_t at = BH_COUNT_UP_TO(vm->modules, address);
	for (size_t tries = 0; at && tries < MOST_OVERLAPS; tries++) {
		struct bh_span module = vm->modules.at[--at];
		uint64_t function = 0;
		if (find_function(vm, module, address, &function, site)) {
			find_line(vm, module.start, function, address, site);
			return true;
		}
	}
	return false;
}

static bool decode_site(struct bh_vm *vm, uint64_t address, const void *unused, void *site)
{
	(void)unused;
	if (find_site(vm, address, site))
		return true;
	if (vm->modules_read_ns &&
	    (!vm->is_moving || bh_now_ns() < vm->modules_read_ns + REREAD_INTERVAL))
		return false;
	read_modules(vm);
	return find_site(vm, address, site);
}

const struct bh_site *bh_code_site(struct bh_vm *vm, bh_addr address)
{
	return bh_vm_recall(vm, &vm->sites, address, sizeof(struct bh_site), decode_site, NULL);
}

bool bh_code_is_near(struct bh_vm *vm, bh_addr address)
{
	pthread_mutex_lock(&vm->lock);
	if (!vm->modules_read_ns)
		read_modules(vm);
	bool is_near = false;
	size_t at = BH_COUNT_UP_TO(vm->modules, address);
	for (size_t tries = 0; at && tries < MOST_OVERLAPS && !is_near; tries++)
		is_near = bh_span_holds(vm->modules.at[--at], address, 0);
	pthread_mutex_unlock(&vm->lock);
	return is_near;
}

static bool decode_call(struct bh_vm *vm, uint64_t key, const void *mfa, void *site)
{
	(void)vm;
	(void)key;
	return parse_mfa(mfa, site);
}

const struct bh_site *bh_code_call(struct bh_vm *vm, const uint64_t mfa[3])
{
	uint64_t key = bh_mix(bh_mix(bh_mix(0, mfa[0]), mfa[1]), (uint32_t)mfa[2]);
	return bh_vm_recall(vm, &vm->calls, key, sizeof(struct bh_site), decode_call, mfa);
}

bh_addr bh_code_literals(struct bh_memory *memory, bh_addr header)
{
	return bh_peek(memory, header + HEADER_LITERALS);
}

bh_term bh_code_module(struct bh_vm *vm, bh_addr header)
{
	bh_addr function = bh_peek(vm->node.memory, header + vm->profile.code_functions);
	bh_term module = bh_peek(vm->node.memory, function + FUNCTION_MFA);
	return bh_is_atom(module) ? module : BH_NONE;
}

bool bh_code_attributes(struct bh_vm *vm, bh_addr header, bh_text *chunk)
{
	uint64_t place[2];
	if (!bh_read(vm->node.memory, header + HEADER_ATTRIBUTES, sizeof(place), place) ||
	    !place[1] || place[1] > 16 * BH_MIB)
		return false;
	chunk->count = 0;
	BH_RESERVE(*chunk, place[1]);
	chunk->count = place[1];
	return bh_read(vm->node.memory, place[0], place[1], chunk->at);
}

// The pointer to it comes a few words after that to the literals; how many depends on the release.
bool bh_code_has_checksum(struct bh_vm *vm, bh_addr header, struct bh_bytes checksum)
{
	BH_AUTO_FREE char *own = bh_alloc(checksum.size, 1);
	for (size_t i = 1; i <= CHECKSUM_REACH; i++) {
		bh_addr place = bh_peek(vm->node.memory, header + HEADER_LITERALS + i * BH_WORD);
		if (bh_read(vm->node.memory, place, checksum.size, own) &&
		    !memcmp(own, checksum.at, checksum.size))
			return true;
	}
	return false;
}

// See find_line for the table.
bool bh_code_lines(struct bh_vm *vm, bh_addr header, bh_ids *lines)
{
	struct bh_memory *memory = vm->node.memory;
	bh_addr table = bh_peek(memory, header + vm->profile.code_lines);
	uint64_t function_count = bh_peek(memory, header);
	uint64_t head[4];
	if (!table)
		return true;
	if (function_count > MOST_FUNCTIONS || !bh_read(memory, table, sizeof(head), head))
		return false;
	uint64_t count =
		(bh_peek(memory, table + (3 + function_count) * BH_WORD) - head[3]) / BH_WORD;
	size_t width = (uint32_t)head[1];
	if (count > MOST_FUNCTIONS || (width != 2 && width != 4))
		return false;
	BH_AUTO_FREE char *locations = bh_alloc(count, width);
	if (!bh_read(memory, head[2], count * width, locations))
		return false;
	for (uint64_t i = 0; i < count; i++)
		BH_PUSH(*lines, (uint32_t)bh_load(locations, i * width, width) & 0xffffff);
	return true;
}

void bh_code_headers(struct bh_vm *vm, bh_words *headers)
{
	pthread_mutex_lock(&vm->lock);
	if (!vm->modules_read_ns)
		read_modules(vm);
	BH_EACH(module, vm->modules) {
		if (!headers->count || BH_LAST(*headers) != module->start)
			BH_PUSH(*headers, module->start);
	}
	pthread_mutex_unlock(&vm->lock);
}
