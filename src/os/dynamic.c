#include "os/dynamic.h"

#include "os/native.h"
#include "os/procfs.h"

#include <elf.h>
#include <link.h>

#define MOST_HEADERS 256
#define MOST_ENTRIES 1024 // of a dynamic section
#define MOST_LIBRARIES 4096
#define LONGEST_CHAIN 4096
#define LONGEST_NAME 64

// As in struct link_map, which musl's record of a library also begins with.
struct library {
	bh_addr bias, name, dynamic, next;
};

struct search {
	struct bh_memory *memory;
	const char *name;
	bh_addr symbols, names;
	Elf64_Sym found;
};

static uint64_t dynamic_value(struct bh_memory *memory, bh_addr dynamic, int64_t tag)
{
	Elf64_Dyn entry;
	for (size_t i = 0;
	     i < MOST_ENTRIES &&
	     bh_read(memory, dynamic + i * sizeof(entry), sizeof(entry), &entry) && entry.d_tag;
	     i++) {
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	}
	return 0;
}

// glibc relocates these in place, and musl does not.
static bh_addr find_table(struct bh_memory *memory, const struct library *library, int64_t tag)
{
	uint64_t value = dynamic_value(memory, library->dynamic, tag);
	return value && value < library->bias ? library->bias + value : value;
}

// The loader leaves the head of its list in the program's dynamic section, for debuggers.
static bh_addr find_first_library(struct bh_live *live)
{
	bh_addr headers = bh_procfs_auxiliary(live->pid, AT_PHDR);
	uint64_t count = bh_min(bh_procfs_auxiliary(live->pid, AT_PHNUM), MOST_HEADERS);
	bh_addr bias = 0;
	bh_addr dynamic = 0;
	Elf64_Phdr header;
	for (size_t i = 0; i < count && bh_read(&live->memory, headers + i * sizeof(header),
						sizeof(header), &header);
	     i++) {
		if (header.p_type == PT_PHDR)
			bias = headers - header.p_vaddr;
		else if (header.p_type == PT_DYNAMIC)
			dynamic = header.p_vaddr;
	}
	bh_addr debug = dynamic ? dynamic_value(&live->memory, bias + dynamic, DT_DEBUG) : 0;
	return debug ? bh_peek(&live->memory, debug + offsetof(struct r_debug, r_map)) : 0;
}

static uint32_t table_word(const struct search *search, bh_addr table, uint64_t index)
{
	uint32_t word = 0;
	return bh_read(search->memory, table + index * sizeof(word), sizeof(word), &word) ? word
											  : 0;
}

// An indirect function does not count: its address is that of code that only chooses another.
static bool try_symbol(struct search *search, uint64_t index)
{
	Elf64_Sym *symbol = &search->found;
	char name[LONGEST_NAME];
	size_t size = strlen(search->name) + 1;
	return size <= sizeof(name) &&
	       bh_read(search->memory, search->symbols + index * sizeof(*symbol), sizeof(*symbol),
		       symbol) &&
	       symbol->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
	       bh_read(search->memory, search->names + symbol->st_name, size, name) &&
	       !memcmp(name, search->name, size);
}

// Four words, a filter, the buckets, and a hash for each symbol, whose lowest bit ends a chain.
static bool search_gnu_table(struct search *search, bh_addr table)
{
	uint32_t hash = 5381;
	for (const char *at = search->name; *at; at++)
		hash = hash * 33 + (unsigned char)*at;
	uint64_t bucket_count = table_word(search, table, 0);
	uint64_t first_hashed = table_word(search, table, 1);
	uint64_t buckets = 4 + 2 * (uint64_t)table_word(search, table, 2);
	uint64_t first =
		bucket_count ? table_word(search, table, buckets + hash % bucket_count) : 0;
	for (uint64_t i = first; first && i < first + LONGEST_CHAIN; i++) {
		if (try_symbol(search, i))
			return true;
		if (table_word(search, table, buckets + bucket_count + i - first_hashed) & 1)
			break;
	}
	return false;
}

// Two counts, the buckets, and for each symbol the next of its chain.
static bool search_old_table(struct search *search, bh_addr table)
{
	uint32_t hash = 0;
	for (const char *at = search->name; *at; at++) {
		hash = (hash << 4) + (unsigned char)*at;
		hash = (hash ^ (hash >> 24 & 0xf0)) & 0xfffffff;
	}
	uint64_t bucket_count = table_word(search, table, 0);
	uint64_t index = bucket_count ? table_word(search, table, 2 + hash % bucket_count) : 0;
	for (size_t steps = 0; index && steps < LONGEST_CHAIN; steps++) {
		if (try_symbol(search, index))
			return true;
		index = table_word(search, table, 2 + bucket_count + index);
	}
	return false;
}

static bh_addr search_library(struct bh_live *live, const struct library *library, const char *name)
{
	struct bh_memory *memory = &live->memory;
	const struct bh_mapping *data = bh_mappings_find(&live->mappings, library->dynamic);
	if (!data || !bh_is_c_library(basename(data->name)))
		return 0;
	struct search search = {
		.memory = memory,
		.name = name,
		.symbols = find_table(memory, library, DT_SYMTAB),
		.names = find_table(memory, library, DT_STRTAB),
	};
	bh_addr gnu_table = find_table(memory, library, DT_GNU_HASH);
	if (gnu_table ? !search_gnu_table(&search, gnu_table)
		      : !search_old_table(&search, find_table(memory, library, DT_HASH)))
		return 0;
	bh_addr address = library->bias + search.found.st_value;
	const struct bh_mapping *code = bh_mappings_find(&live->mappings, address);
	return code && code->permissions[2] == 'x' && code->inode == data->inode ? address : 0;
}

bh_addr bh_dynamic_find(struct bh_live *live, const char *name)
{
	struct library library = {.next = find_first_library(live)};
	bh_addr found = 0;
	for (size_t i = 0; !found && i < MOST_LIBRARIES &&
			   bh_read(&live->memory, library.next, sizeof(library), &library);
	     i++)
		found = search_library(live, &library, name);
	return found;
}
