// No library is ever pinned: a NIF that is loaded again from the same path would then be its old
// self. Instead all is done inside dl_iterate_phdr, during which the loader unmaps nothing. Nothing
// that takes the loader's other lock may be called from there, or a dlopen elsewhere deadlocks.
#include "libraries.h"

#include "imports.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#pragma weak dlsym

#define SCAN_TRIES 4

struct object {
	uint64_t base, frame_index;
	struct extent code, data, sealed; // the last is read-only once it has been relocated
	const Elf64_Dyn *dynamic;
};

// One place through which an object calls one of the imports.
struct slot {
	_Atomic uint64_t *word;
	enum import import;
	bool is_lazy;             // the loader binds it at the first call
	struct extent definition; // if the object has one itself
};

struct walk {
	void (*visit)(const struct walk *walk, const struct object *object, struct slot slot);
	unsigned imports;   // a bit for each that is to be hooked
	uint64_t changes;   // the loader's count, when it was known to be at rest
	bool is_disturbed;  // that has moved on
	bool is_past_start; // the object may have been loaded after the program started
	size_t count;
};

static uint64_t real_functions[IMPORTS];
static uint64_t scanned_changes;

static struct object describe(const struct dl_phdr_info *info)
{
	struct object object = {info->dlpi_addr};
	for (const Elf64_Phdr *part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum;
	     part++) {
		struct extent extent = {object.base + part->p_vaddr, part->p_memsz};
		uint64_t end = extent.start + extent.size;
		struct extent *whole = part->p_flags & PF_X ? &object.code : &object.data;
		if (part->p_type == PT_LOAD && part->p_flags & (PF_X | PF_W))
			*whole = whole->size ? (struct extent){whole->start, end - whole->start}
					     : extent;
		else if (part->p_type == PT_DYNAMIC)
			object.dynamic = as_pointer(extent.start);
		else if (part->p_type == PT_GNU_EH_FRAME)
			object.frame_index = extent.start;
		else if (part->p_type == PT_GNU_RELRO)
			object.sealed = (struct extent){extent.start / PAGE * PAGE,
							(end / PAGE - extent.start / PAGE) * PAGE};
	}
	return object;
}

static uint64_t dynamic_value(const struct object *object, int64_t tag)
{
	for (const Elf64_Dyn *entry = object->dynamic; entry && entry->d_tag; entry++) {
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	}
	return 0;
}

// glibc relocates these in place, and musl does not.
static const void *dynamic_table(const struct object *object, int64_t tag)
{
	uint64_t value = dynamic_value(object, tag);
	return as_pointer(value && value < object->base ? object->base + value : value);
}

static void visit_table(const struct walk *walk, const struct object *object,
			const Elf64_Rela *entries, size_t first, size_t size)
{
	const Elf64_Sym *symbols = dynamic_table(object, DT_SYMTAB);
	const char *names = dynamic_table(object, DT_STRTAB);
	for (size_t i = first; entries && symbols && names && i < size / sizeof(*entries); i++) {
		uint64_t type = ELF64_R_TYPE(entries[i].r_info);
		uint64_t address = object->base + entries[i].r_offset;
		if ((type != R_X86_64_JUMP_SLOT && type != R_X86_64_GLOB_DAT) || address % WORD ||
		    !holds(object->data, address))
			continue;
		const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(entries[i].r_info)];
		_Atomic uint64_t *word = as_pointer(address);
		for (enum import import = 0; import < IMPORTS; import++) {
			if (strcmp(names + symbol->st_name, import_hooks[import].name) != 0)
				continue;
			struct slot slot = {word, import};
			slot.definition = (struct extent){object->base + symbol->st_value,
							  symbol->st_shndx ? symbol->st_size : 0};
			slot.is_lazy = type == R_X86_64_JUMP_SLOT && holds(object->code, *word) &&
				       *word != slot.definition.start;
			walk->visit(walk, object, slot);
		}
	}
}

static void visit_slots(const struct walk *walk, const struct object *object)
{
	visit_table(walk, object, dynamic_table(object, DT_RELA),
		    dynamic_value(object, DT_RELACOUNT), dynamic_value(object, DT_RELASZ));
	visit_table(walk, object, dynamic_table(object, DT_JMPREL), 0,
		    dynamic_value(object, DT_PLTRELSZ));
}

static void store(const struct object *object, _Atomic uint64_t *word, uint64_t value)
{
	void *page = as_pointer((uintptr_t)word / PAGE * PAGE);
	bool is_sealed = holds(object->sealed, (uintptr_t)word);
	if (is_sealed && mprotect(page, PAGE, PROT_READ | PROT_WRITE))
		return;
	*word = value;
	if (is_sealed)
		mprotect(page, PAGE, PROT_READ);
}

// A library that has an allocator of its own is left alone. One that was loaded late may be about
// to bind to such an allocator, so it is hooked only when it has bound.
static void hook_slot(const struct walk *walk, const struct object *object, struct slot slot)
{
	uint64_t real = real_functions[slot.import];
	// musl makes its other aligned allocations through aligned_alloc, and they would count
	// twice.
	bool is_own = holds(slot.definition, real);
	if (is_own && slot.import == IMPORT_ALIGNED_ALLOC)
		return;
	if (is_own && slot.import == IMPORT_CALLOC)
		probe.calloc_code = slot.definition;
	if (walk->imports >> slot.import & 1 && real &&
	    (slot.import != IMPORT_DLSYM || object->code.start == probe.vm_code.start) &&
	    (*slot.word == real || (slot.is_lazy && !walk->is_past_start)))
		store(object, slot.word, (uintptr_t)import_hooks[slot.import].hook);
}

static void unhook_slot(const struct walk *walk, const struct object *object, struct slot slot)
{
	(void)walk;
	if (*slot.word == (uintptr_t)import_hooks[slot.import].hook)
		store(object, slot.word, real_functions[slot.import]);
}

static void note_real(const struct walk *walk, const struct object *object, struct slot slot)
{
	(void)walk;
	(void)object;
	real_functions[slot.import] = *slot.word;
}

static int find_places(struct dl_phdr_info *info, size_t size, void *unused)
{
	(void)size;
	(void)unused;
	struct object object = describe(info);
	if (!probe.vm_code.size) { // the program comes first
		probe.vm_code = object.code;
		probe.vm_data = object.data;
	}
	if (!holds(object.code, (uintptr_t)find_places))
		return 0;
	probe.own_code = object.code;
	visit_slots(&(struct walk){note_real}, &object);
	return 1;
}

bool find_own_places(void)
{
	return dl_iterate_phdr(find_places, NULL);
}

static int count_changes(struct dl_phdr_info *info, size_t size, void *changes)
{
	(void)size;
	*(uint64_t *)changes = info->dlpi_adds + info->dlpi_subs;
	return 1;
}

static int visit_object(struct dl_phdr_info *info, size_t size, void *context)
{
	(void)size;
	struct walk *walk = context;
	walk->is_disturbed =
		walk->visit == hook_slot && walk->changes != info->dlpi_adds + info->dlpi_subs;
	if (walk->is_disturbed)
		return 1;
	struct object object = describe(info);
	if (walk->visit == hook_slot && object.code.size && walk->count < MOST_LIBRARIES - 1)
		probe.session->libraries[walk->count++] =
			(struct library){object.code, object.frame_index};
	if (object.base == getauxval(AT_BASE))
		walk->is_past_start = true;
	else if (object.code.start != probe.own_code.start)
		visit_slots(walk, &object);
	return 0;
}

static unsigned wanted_imports(void)
{
	const struct bh_order *order = &probe.session->order;
	unsigned all = (1U << IMPORTS) - 1;
	return !(order->allocators & 1 << BH_MALLOC) ? 1U << IMPORT_DLSYM
	       : order->wants_samples                ? all
						     : all & ~(1U << IMPORT_FREE);
}

// A library is listed before it has been relocated. dlsym waits for the load that is under way, so
// if the count is the same afterwards, every library is whole.
static bool walk_at_rest(uint64_t changes, unsigned imports)
{
	struct walk walk = {hook_slot, imports, changes};
	if (!dlsym(RTLD_DEFAULT, "enif_alloc"))
		return false;
	dl_iterate_phdr(visit_object, &walk);
	if (!walk.is_disturbed)
		probe.session->libraries[walk.count] = (struct library){0};
	return !walk.is_disturbed;
}

void scan_libraries(bool is_thorough)
{
	unsigned imports = wanted_imports();
	unsigned releases = imports & (1U << IMPORT_FREE | 1U << IMPORT_REALLOC);
	for (int tries = 0; tries < SCAN_TRIES; tries++) {
		uint64_t changes = 0;
		dl_iterate_phdr(count_changes, &changes);
		bool is_new = changes != scanned_changes;
		if (!is_new && !is_thorough)
			return;
		// No block is sampled before its release can be seen.
		if ((is_new && !walk_at_rest(changes, releases)) || !walk_at_rest(changes, imports))
			continue;
		for (size_t i = 0; is_new && i < COUNT(probe.session->rules); i++)
			probe.session->rules[i][0] = 0;
		probe.channel->library_changes += is_new;
		scanned_changes = changes;
		return;
	}
}

// A slot that holds a hook is in a library that is whole.
void unhook_libraries(void)
{
	dl_iterate_phdr(visit_object, &(struct walk){unhook_slot});
	scanned_changes = 0;
}
