#include "os/core_program.h"

#include <elf.h>

#define LARGEST_DATA (16 * BH_MIB)
#define FARTHEST_BREAK (2 * BH_GIB) // from the end of the bss

void bh_core_program_data(struct bh_core *core, bh_text *data)
{
	BH_EACH(mapping, core->mappings) {
		uint64_t size = mapping->span.size;
		if (!core->program || mapping->inode != core->program->inode ||
		    mapping->permissions[1] != 'w' || data->count + size > LARGEST_DATA)
			continue;
		BH_RESERVE(*data, size);
		if (bh_read(&core->memory, mapping->span.start, size, data->at + data->count))
			data->count += size;
	}
}

// False if it was not dumped.
static bool read_first_page(struct bh_core *core, char *page)
{
	const struct bh_mapping *first = core->mappings.at;
	while (first->inode != core->program->inode)
		first++;
	return !first->offset && bh_read(&core->memory, first->span.start, BH_PAGE, page);
}

// The data that is read-only after loading has thousands of pointers to the program's own code and
// constants, and in another build they lie elsewhere. A few may have been bound at run time.
static char *compare_pointers(struct bh_core *core, const struct bh_executable *executable)
{
	uint64_t count = 0;
	uint64_t moved_count = 0;
	struct bh_range table = executable->relocated;
	uint64_t end = bh_span_end(executable->data) - executable->bias;
	for (uint64_t at = 0; at + BH_WORD <= table.span.size; at += BH_WORD) {
		uint64_t own = bh_load(table.bytes, at, BH_WORD);
		uint64_t dumped = bh_peek(&core->memory, table.span.start + at);
		if (!own || !dumped || dumped - executable->bias >= end)
			continue;
		count++;
		moved_count += dumped - executable->bias != own;
	}
	return moved_count * 100 > count
		       ? bh_format("its code and constants do not lie where the core points")
		       : NULL;
}

// The ELF header itself is passed over, since `strip` changes it.
static char *compare_contents(struct bh_core *core, const struct bh_executable *executable)
{
	char page[BH_PAGE];
	if (executable->size < BH_PAGE || !read_first_page(core, page))
		return compare_pointers(core, executable);
	BH_AUTO_FREE char *dumped = bh_build_id(page);
	BH_AUTO_FREE char *own = bh_build_id(executable->bytes);
	if (dumped || own)
		return dumped && own && !strcmp(dumped, own)
			       ? NULL
			       : bh_format("its build id is %s, and the core's is %s",
					   own ? own : "absent", dumped ? dumped : "absent");
	size_t skipped = sizeof(Elf64_Ehdr);
	return memcmp(page + skipped, executable->bytes + skipped, BH_PAGE - skipped) != 0
		       ? bh_format("its program headers differ from those in the core")
		       : compare_pointers(core, executable);
}

static bool lies_as_mapped(const struct bh_core *core, const struct bh_executable *executable,
			   bh_addr address, const char *bytes)
{
	const struct bh_mapping *mapping = bh_mappings_find(&core->mappings, address);
	return bytes && mapping && mapping->inode == core->program->inode &&
	       mapping->offset + (address - mapping->span.start) ==
		       (uint64_t)(bytes - executable->bytes);
}

char *bh_core_compare(struct bh_core *core, const struct bh_executable *executable)
{
	if (executable->processor != core->processor)
		return bh_format("it is not for %s", bh_architecture_of(core->processor)->name);
	char *difference = compare_contents(core, executable);
	const struct bh_mapping *data = bh_mappings_find(&core->mappings, executable->data.start);
	bool fits = core->is_of_emulator ? data && data->inode == core->program->inode
					 : lies_as_mapped(core, executable, executable->data.start,
							  executable->initial_data.at);
	BH_EACH(range, executable->read_only)
		fits &= lies_as_mapped(core, executable, range->span.start, range->bytes);
	return difference || fits ? difference
				  : bh_format("its segments do not lie where the core has them");
}

// qemu-user shows the bss and malloc's first heap as one mapping.
static void split_mapping(struct bh_core *core, bh_addr address)
{
	const struct bh_mapping *found = bh_mappings_find(&core->mappings, address);
	if (!found || found->span.start == address)
		return;
	size_t index = (size_t)(found - core->mappings.at);
	struct bh_mapping rest = *found;
	rest.span = (struct bh_span){address, bh_span_end(found->span) - address};
	rest.name = bh_format("%s", "");
	core->mappings.at[index].span.size -= rest.span.size;
	BH_PUSH(core->mappings, rest);
	BH_SORT(core->mappings, bh_compare_words);
}

void bh_core_adopt(struct bh_core *core, const struct bh_executable *executable)
{
	core->executable = executable;
	// malloc's first heap is the next mapping after the bss, with those that touch it.
	bh_addr end = bh_span_end(executable->data);
	if (core->is_of_emulator)
		split_mapping(core, bh_round_up(end, BH_PAGE));
	uint64_t farthest = FARTHEST_BREAK;
	for (size_t i = BH_COUNT_UP_TO(core->mappings, end - 1); i < core->mappings.count; i++) {
		struct bh_mapping *next = &core->mappings.at[i];
		if (*next->name || next->permissions[1] != 'w' || next->span.start - end > farthest)
			break;
		free(next->name);
		next->name = bh_format("[heap]");
		end = bh_span_end(next->span);
		farthest = 0;
	}
	bh_mappings_join_heap(&core->mappings);
	core->program = bh_mappings_find(&core->mappings, core->entry);
}
