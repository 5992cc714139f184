#include "os/executable.h"

#include "base/path.h"
#include "os/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

static void find_segments(struct bh_executable *executable, Elf *elf, bh_addr bias)
{
	GElf_Phdr segment;
	executable->bias = bias;
	for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
		struct bh_span span = {bias + segment.p_vaddr, segment.p_memsz};
		if (!bh_span_holds((struct bh_span){0, executable->size}, segment.p_offset,
				   segment.p_filesz))
			continue;
		const char *bytes = executable->bytes + segment.p_offset;
		if (segment.p_type == PT_GNU_RELRO)
			executable->relocated =
				(struct bh_range){{span.start, segment.p_filesz}, bytes};
		// Code is of no use to us, unless the linker has put the constants with it, in the
		// first segment, as it does on arm64.
		if (segment.p_type != PT_LOAD || (segment.p_flags & PF_X && segment.p_offset))
			continue;
		// Linkers that split the writable segment put the larger part, with the bss, last.
		if (segment.p_flags & PF_W) {
			executable->data = span;
			executable->initial_data = (struct bh_bytes){bytes, segment.p_filesz};
		} else {
			BH_PUSH(executable->read_only,
				(struct bh_range){{span.start, segment.p_filesz}, bytes});
		}
	}
}

// Takes the file.
static struct bh_error *load(struct bh_executable *executable, int fd, const char *path,
			     bh_addr entry)
{
	struct stat status;
	void *bytes = fstat(fd, &status)
			      ? MAP_FAILED
			      : mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (bytes == MAP_FAILED) {
		struct bh_error *error = bh_error_system("cannot read %s", path);
		close(fd);
		return error;
	}
	executable->bytes = bytes;
	executable->size = (size_t)status.st_size;

	elf_version(EV_CURRENT);
	errno = 0;
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	GElf_Ehdr header;
	if (elf && gelf_getehdr(elf, &header)) {
		executable->processor = bh_processor_of_elf(header.e_ident, header.e_machine);
		find_segments(executable, elf, entry - header.e_entry);
	}
	bh_check_for_enomem();
	elf_end(elf);
	close(fd);
	return NULL;
}

struct bh_error *bh_executable_init(struct bh_executable *executable, pid_t pid)
{
	*executable = (struct bh_executable){0};
	// The link itself opens even when the file is deleted or in another mount namespace.
	BH_AUTO_FREE char *path = bh_format("/proc/%d/exe", pid);
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	return fd < 0 ? bh_error_system("cannot open the executable of pid %d", pid)
		      : load(executable, fd, path, bh_procfs_auxiliary(pid, AT_ENTRY));
}

struct bh_error *bh_executable_open(struct bh_executable *executable, const char *path,
				    bh_addr entry)
{
	*executable = (struct bh_executable){0};
	// The path may come from a core.
	int fd = bh_path_read(path);
	struct stat status;
	if (fd < 0 ? errno == EINVAL || errno == EISDIR : !fstat(fd, &status) && !status.st_size) {
		close(fd);
		return bh_error_create(BH_FAILED, "%s is not a program", path);
	}
	return fd < 0 ? bh_error_system("cannot open %s", path) : load(executable, fd, path, entry);
}

void bh_executable_deinit(struct bh_executable *executable)
{
	if (executable->bytes)
		munmap((void *)executable->bytes, executable->size);
	free(executable->read_only.at);
	*executable = (struct bh_executable){0};
}

void bh_executable_constants(const struct bh_executable *executable, struct bh_unit *unit)
{
	bh_error_destroy(bh_unit_init(unit, NULL, 0));
	unit->is_shared = true;
	BH_EACH(range, executable->read_only)
		BH_PUSH(unit->ranges, *range);
}

char *bh_executable_hash(const struct bh_executable *executable)
{
	XXH3_state_t *state = XXH3_createState();
	if (!state)
		bh_out_of_memory(0);
	XXH3_128bits_reset(state);
	for (size_t at = 0; at < executable->size; at += BH_MIB) {
		size_t size = bh_min(BH_MIB, executable->size - at);
		XXH3_128bits_update(state, executable->bytes + at, size);
		// With debug information the file is 50 MB, which need not stay resident.
		madvise((void *)(executable->bytes + at), size, MADV_DONTNEED);
	}
	XXH128_hash_t hash = XXH3_128bits_digest(state);
	XXH3_freeState(state);
	return bh_format("%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

// Linkers put the note just after the program headers.
char *bh_build_id(const char *page)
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
