#include "target/native.h"

#include "target/procfs.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <fnmatch.h>
#include <libiberty/demangle.h>
#include <limits.h>
#include <unistd.h>

#define DELETED " (deleted)"

// The memory map names a file from our root where it can, as for a program under chroot.
static int open_mapped(pid_t pid, const char *name)
{
	BH_AUTO_FREE char *link = bh_format("/proc/%d/root", pid);
	char root[PATH_MAX];
	ssize_t size = readlink(link, root, sizeof(root));
	bool is_below = size > 1 && !strncmp(name, root, (size_t)size) && name[size] == '/';
	return bh_procfs_open(pid, is_below ? name + size : name);
}

// A file that has been replaced still has its exported names in the target's memory.
static int find_elf(Dwfl_Module *module, void **symbols, const char *name, Dwarf_Addr base,
		    char **file, Elf **elf)
{
	if (strstr(name, DELETED))
		return dwfl_linux_proc_find_elf(module, symbols, name, base, file, elf);
	return *name == '/' ? open_mapped(((struct bh_native *)*symbols)->pid, name) : -1;
}

static int find_debug_file(Dwfl_Module *module, void **symbols, const char *name, Dwarf_Addr base,
			   const char *file, const char *link, GElf_Word checksum, char **found)
{
	(void)name, (void)base, (void)file, (void)checksum, (void)found;
	const unsigned char *id = NULL;
	GElf_Addr place = 0;
	// A link with a folder asks for a file that several packages share, which has another id.
	int size = link && strchr(link, '/') ? 0 : dwfl_module_build_id(module, &id, &place);
	BH_AUTO_TEXT bh_text path = {0};
	bh_text_add(&path, "/usr/lib/debug/.build-id/");
	for (int i = 0; i < size; i++)
		bh_text_printf(&path, "%s%02x", i == 1 ? "/" : "", id[i]);
	bh_text_add(&path, ".debug");
	return size > 1 ? bh_procfs_open(((struct bh_native *)*symbols)->pid, bh_text_string(&path))
			: -1;
}

static int adopt(Dwfl_Module *module, void **owner, const char *name, Dwarf_Addr base,
		 void *symbols)
{
	(void)module, (void)name, (void)base;
	*owner = symbols;
	return DWARF_CB_OK;
}

void bh_native_init(struct bh_native *symbols, pid_t pid)
{
	static const Dwfl_Callbacks callbacks = {find_elf, find_debug_file};
	*symbols = (struct bh_native){pid, dwfl_begin(&callbacks)};
	if (!symbols->modules)
		bh_out_of_memory(0);
	errno = 0;
	dwfl_linux_proc_report(symbols->modules, pid);
	bh_check_for_enomem(); // libdwfl takes a failed allocation for a file without symbols
	dwfl_report_end(symbols->modules, NULL, NULL);
	dwfl_getmodules(symbols->modules, adopt, symbols, 0);
	// This only tells the library whose memory to read. It does not use ptrace.
	dwfl_linux_proc_attach(symbols->modules, pid, true);
}

void bh_native_deinit(struct bh_native *symbols)
{
	dwfl_end(symbols->modules);
	symbols->modules = NULL;
}

static char *library_name(const char *path)
{
	const char *name = basename(path);
	const char *end = strstr(name, DELETED);
	return bh_format("%.*s", (int)(end ? (size_t)(end - name) : strlen(name)), name);
}

static char *function_name(const char *symbol)
{
	char *plain = symbol ? cplus_demangle(symbol, DMGL_AUTO) : NULL;
	// The compiler's copies of a function have endings such as ".part.0".
	return plain || !symbol ? plain : bh_format("%.*s", (int)strcspn(symbol, ".@"), symbol);
}

static void place(struct bh_native_frame *frame, const char *file, uint64_t line)
{
	frame->file = file && line ? bh_format("%s", file) : NULL;
	frame->line = file ? (unsigned)line : 0;
}

static uint64_t number_of(Dwarf_Die *entry, unsigned name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word value = 0;
	return dwarf_formudata(dwarf_attr(entry, name, &attribute), &value) ? 0 : value;
}

// The frame has the innermost line. It leaves with the line in the function that is not inlined.
static void add_inlined(Dwfl_Module *module, bh_addr address, struct bh_native_frame *frame,
			bh_native_frames *frames)
{
	Dwarf_Addr bias = 0;
	Dwarf_Die *unit = dwfl_module_addrdie(module, address, &bias);
	BH_AUTO_FREE Dwarf_Die *innermost = NULL;
	BH_AUTO_FREE Dwarf_Die *scopes = NULL;
	Dwarf_Files *files = NULL;
	if (!unit || dwarf_getscopes(unit, address - bias, &innermost) < 1 ||
	    dwarf_getsrcfiles(unit, &files, NULL))
		return;
	int count = dwarf_getscopes_die(innermost, &scopes);
	for (int i = 0; i < count && dwarf_tag(&scopes[i]) != DW_TAG_subprogram; i++) {
		if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
			continue;
		BH_PUSH(*frames, *frame);
		BH_LAST(*frames).library = bh_format("%s", frame->library);
		BH_LAST(*frames).function = function_name(dwarf_diename(&scopes[i]));
		place(frame,
		      dwarf_filesrc(files, number_of(&scopes[i], DW_AT_call_file), NULL, NULL),
		      number_of(&scopes[i], DW_AT_call_line));
	}
}

bool bh_is_c_library(const char *library)
{
	static const char *const patterns[] = {"libc[.-]*", "libdl[.-]*",  "libpthread[.-]*",
					       "ld-*",      "libstdc++.*", "libc++*",
					       "libgcc_s.*"};
	for (size_t i = 0; i < BH_COUNT(patterns); i++) {
		if (!fnmatch(patterns[i], library, 0))
			return true;
	}
	return false;
}

void bh_native_describe(struct bh_native *symbols, bh_addr address, bh_native_frames *frames)
{
	errno = 0;
	Dwfl_Module *module = dwfl_addrmodule(symbols->modules, address);
	bh_check_for_enomem(); // after which libdwfl returns a wild pointer
	Dwarf_Addr start = 0;
	Dwarf_Addr end = 0;
	const char *path =
		module ? dwfl_module_info(module, NULL, &start, &end, NULL, NULL, NULL, NULL)
		       : NULL;
	if (!path || address < start || address >= end || bh_starts_with(path, "/memfd:") ||
	    bh_starts_with(path, "/dev/shm/"))
		return;
	struct bh_native_frame frame = {library_name(path), .offset = address - start};
	frame.is_program = bh_starts_with(frame.library, "beam.");
	// In a stripped file the nearest name is usually another function's.
	GElf_Off offset = 0;
	GElf_Sym symbol;
	const char *name =
		dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL);
	frame.function = function_name(name && offset < symbol.st_size ? name : NULL);
	// The VM's own debug information is large, and its lines are of no use to those who run it.
	Dwfl_Line *row = frame.is_program || bh_is_c_library(frame.library)
				 ? NULL
				 : dwfl_module_getsrc(module, address);
	int line = 0;
	const char *file = row ? dwfl_lineinfo(row, NULL, &line, NULL, NULL, NULL) : NULL;
	place(&frame, file, (uint64_t)line);
	if (file)
		add_inlined(module, address, &frame, frames);
	BH_PUSH(*frames, frame);
}

void bh_native_frames_deinit(bh_native_frames *frames)
{
	BH_EACH(frame, *frames) {
		free(frame->library);
		free(frame->function);
		free(frame->file);
	}
	free(frames->at);
}

struct search {
	const char *name;
	bh_addr found;
};

static int search_module(Dwfl_Module *module, void **owner, const char *path, Dwarf_Addr base,
			 void *context)
{
	(void)owner, (void)base;
	struct search *search = context;
	errno = 0;
	int count = bh_is_c_library(basename(path)) ? dwfl_module_getsymtab(module) : 0;
	if (count < 0)
		bh_check_for_enomem();
	for (int i = 0; i < count; i++) {
		GElf_Sym symbol;
		GElf_Addr address = 0;
		const char *name =
			dwfl_module_getsym_info(module, i, &symbol, &address, NULL, NULL, NULL);
		if (name && symbol.st_shndx != SHN_UNDEF &&
		    GELF_ST_TYPE(symbol.st_info) == STT_FUNC &&
		    GELF_ST_BIND(symbol.st_info) != STB_LOCAL &&
		    bh_bytes_are((struct bh_bytes){name, strcspn(name, "@")}, search->name)) {
			search->found = address;
			return DWARF_CB_ABORT;
		}
	}
	return DWARF_CB_OK;
}

bh_addr bh_native_find(struct bh_native *symbols, const char *name)
{
	struct search search = {name};
	dwfl_getmodules(symbols->modules, search_module, &search, 0);
	return search.found;
}
