#include "target/core_program.h"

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

// Linkers put the note just after the program headers. NULL if there is none.
static char *find_build_id(const char *page)
{
	static const char mark[] = {NT_GNU_BUILD_ID, 0, 0, 0, 'G', 'N', 'U', 0};
	const char *type = memmem(page + 8, BH_PAGE - 8, mark, sizeof(mark));
	size_t start = type ? (size_t)(type - page) + sizeof(mark) : 0;
	uint64_t size = type ? bh_load(type - 4, 0, 4) : 0;
	if (!size || size > bh_min(64, BH_PAGE - start))
		return NULL;
	bh_text text = {0};
	for (size_t i = 0; i < size; i++)
		bh_text_printf(&text, "%02x", (unsigned char)page[start + i]);
	return bh_text_take(&text);
}

// The ELF header itself is passed over, since `strip` changes it.
static char *compare_first_page(struct bh_core *core, const struct bh_executable *executable)
{
	char page[BH_PAGE];
	const struct bh_mapping *first = core->mappings.at;
	while (first->inode != core->program->inode)
		first++;
	if (first->offset || executable->size < BH_PAGE ||
	    !bh_read(&core->memory, first->span.start, sizeof(page), page))
		return NULL;
	BH_AUTO_FREE char *dumped = find_build_id(page);
	BH_AUTO_FREE char *own = find_build_id(executable->bytes);
	if (dumped || own)
		return dumped && own && !strcmp(dumped, own)
			       ? NULL
			       : bh_format("its build id is %s, and the core's is %s",
					   own ? own : "absent", dumped ? dumped : "absent");
	size_t skipped = sizeof(Elf64_Ehdr);
	return memcmp(page + skipped, executable->bytes + skipped, BH_PAGE - skipped) != 0
		       ? bh_format("its program headers differ from those in the core")
		       : NULL;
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
	char *difference = compare_first_page(core, executable);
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
