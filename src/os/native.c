#include "os/native.h"

#include "os/executable.h"
#include "os/procfs.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <fnmatch.h>
#include <libiberty/demangle.h>
#include <limits.h>
#include <sys/stat.h>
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

// The name may now be another file's: after a mount, a change of root or an upgrade. Without a
// build id it takes the inode, and the first page since other file systems have that number too.
static bool is_mapped(const struct bh_native *symbols, int fd, bh_addr base)
{
	const struct bh_mapping *mapping = bh_mappings_find(&symbols->mappings, base);
	char loaded[BH_PAGE];
	char stored[BH_PAGE] = {0};
	struct stat status;
	if (!mapping || mapping->offset || fstat(fd, &status) ||
	    pread(fd, stored, sizeof(stored), 0) <= 0 ||
	    !bh_read(symbols->memory, base, sizeof(loaded), loaded))
		return false;
	BH_AUTO_FREE char *loaded_id = bh_build_id(loaded);
	BH_AUTO_FREE char *stored_id = bh_build_id(stored);
	return loaded_id
		       ? stored_id && !strcmp(loaded_id, stored_id)
		       : status.st_ino == mapping->inode && !memcmp(loaded, stored, sizeof(loaded));
}

static int find_elf(Dwfl_Module *module, void **owner, const char *name, Dwarf_Addr base,
		    char **file, Elf **elf)
{
	const struct bh_native *symbols = *owner;
	if (*name != '/')
		return -1;
	int fd = open_mapped(symbols->pid, name);
	if (fd >= 0 && is_mapped(symbols, fd, base))
		return fd;
	if (fd >= 0)
		close(fd);
	// Only a name of this form has libdwfl read the target's memory and try no file.
	BH_AUTO_FREE char *in_memory = bh_format("[vdso: %d]", symbols->pid);
	return dwfl_linux_proc_find_elf(module, owner, in_memory, base, file, elf);
}

// Gives -1 unless the file has debug information and this build id.
static int open_debug_file(pid_t pid, const char *path, struct bh_bytes id)
{
	int fd = bh_procfs_open(pid, path);
	Dwarf *debug = fd < 0 ? NULL : dwarf_begin(fd, DWARF_C_READ);
	const void *own = NULL;
	bool is_right = debug &&
			dwelf_elf_gnu_build_id(dwarf_getelf(debug), &own) == (ssize_t)id.size &&
			!memcmp(own, id.at, id.size);
	dwarf_end(debug);
	if (!is_right && fd >= 0)
		close(fd);
	return is_right ? fd : -1;
}

static int open_by_build_id(pid_t pid, struct bh_bytes id)
{
	BH_AUTO_TEXT bh_text path = {0};
	bh_text_add(&path, "/usr/lib/debug/.build-id/");
	for (size_t i = 0; i < id.size; i++)
		bh_text_printf(&path, "%s%02x", i == 1 ? "/" : "", (unsigned char)id.at[i]);
	bh_text_add(&path, ".debug");
	return id.size > 1 ? open_debug_file(pid, bh_text_string(&path), id) : -1;
}

// Debug information may keep a part in a file that several libraries share. If it does not get that
// from us, libdw opens the name by itself when it is read: in our root, whatever is there.
static int open_shared_part(struct bh_native *symbols, Dwfl_Module *module)
{
	const char *name = NULL;
	const void *bits = NULL;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(dwfl_module_getdwarf(module, &(Dwarf_Addr){0}),
						    &name, &bits);
	struct bh_bytes id = {.at = bits, .size = size > 0 ? (size_t)size : 0};
	int fd = open_by_build_id(symbols->pid, id);
	if (fd < 0 && id.size && *name == '/')
		fd = open_debug_file(symbols->pid, name, id);
	if (fd < 0)
		*bh_map_at(&symbols->lacking, (uintptr_t)module) = true;
	return fd;
}

static int find_debug_file(Dwfl_Module *module, void **owner, const char *name, Dwarf_Addr base,
			   const char *file, const char *link, GElf_Word checksum, char **found)
{
	(void)name, (void)base, (void)file, (void)link, (void)checksum, (void)found;
	struct bh_native *symbols = *owner;
	// Once the module has debug information, it is the shared part that is asked for.
	Dwarf_Addr debug_bias = 0;
	dwfl_module_info(module, NULL, NULL, NULL, &debug_bias, NULL, NULL, NULL);
	if (debug_bias != (Dwarf_Addr)-1)
		return open_shared_part(symbols, module);
	const unsigned char *id = NULL;
	int size = dwfl_module_build_id(module, &id, &(GElf_Addr){0});
	return open_by_build_id(
		symbols->pid,
		(struct bh_bytes){.at = (const char *)id, .size = size > 0 ? (size_t)size : 0});
}

static bool has_lines(struct bh_native *symbols, Dwfl_Module *module)
{
	return dwfl_module_getdwarf(module, &(Dwarf_Addr){0}) &&
	       !bh_map_get(&symbols->lacking, (uintptr_t)module);
}

static int adopt(Dwfl_Module *module, void **owner, const char *name, Dwarf_Addr base,
		 void *symbols)
{
	(void)module, (void)name, (void)base;
	*owner = symbols;
	return DWARF_CB_OK;
}

void bh_native_init(struct bh_native *symbols, pid_t pid, struct bh_memory *memory)
{
	static const Dwfl_Callbacks callbacks = {find_elf, find_debug_file};
	*symbols =
		(struct bh_native){.pid = pid, .memory = memory, .modules = dwfl_begin(&callbacks)};
	if (!symbols->modules)
		bh_out_of_memory(0);
	bh_error_destroy(bh_mappings_init(&symbols->mappings, pid));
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
	bh_mappings_deinit(&symbols->mappings);
	bh_map_deinit(&symbols->lacking);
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
	// This lists the module's sections. Without memory libdwfl leaves half a list, and the
	// search for a symbol would go on to use that.
	dwfl_module_address_section(module, &(Dwarf_Addr){address}, &(Dwarf_Addr){0});
	bh_check_for_enomem();
	struct bh_native_frame frame = {.library = library_name(path), .offset = address - start};
	frame.is_program = bh_starts_with(frame.library, "beam.");
	// In a stripped file the nearest name is usually another function's.
	GElf_Off offset = 0;
	GElf_Sym symbol;
	const char *name =
		dwfl_module_addrinfo(module, address, &offset, &symbol, NULL, NULL, NULL);
	frame.function = function_name(name && offset < symbol.st_size ? name : NULL);
	// The VM's own debug information is large, and its lines are of no use to those who run it.
	Dwfl_Line *row =
		frame.is_program || bh_is_c_library(frame.library) || !has_lines(symbols, module)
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
