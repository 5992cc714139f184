// A core has a PT_LOAD for each mapping, with the bytes of those that coredump_filter selects, and
// notes that name the mapped files and hold each thread's registers. The kernel writes the notes
// first. gcore writes them last, has no PT_LOAD for what it leaves out, and marks every segment as
// readable. qemu-user names no files.
//
// With kernel.core_sort_vma, and always in the few releases before that setting came, the kernel
// orders the segments, their bytes and the files by how much it dumps of each, smallest first.
#include "os/core.h"

#include "base/file.h"
#include "base/map.h"
#include "base/units.h"

#include <errno.h>
#include <gelf.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#define ADDRESS_LIMIT ((bh_addr)1 << BH_ADDRESS_BITS) // only [vsyscall] lies above
#define MOST_SEGMENTS ((size_t)1 << 20)
#define LARGEST_NOTES (256 * BH_MIB)
#define LONGEST_PATH 4096
#define LARGEST_GUARD (64 * BH_KIB)
#define SCAN_BYTES (256 * BH_KIB)

// In NT_PRSTATUS and NT_PRPSINFO.
#define STATUS_REGISTERS 112
#define INFO_PID 24
#define INFO_COMMAND 40

struct parser {
	struct bh_core *core;
	Elf *elf;
	BH_VEC(GElf_Phdr) loads;
	bh_mappings files;
	bh_addr stack, vdso;   // an address in each
	bh_addr headers, path; // of the program
	uint64_t note_bytes;
};

static const struct bh_core_run *find_run(const struct bh_core *core, bh_addr address)
{
	size_t count = BH_COUNT_UP_TO(core->runs, address);
	return count && bh_span_holds(core->runs.at[count - 1].span, address, 1)
		       ? &core->runs.at[count - 1]
		       : NULL;
}

bool bh_core_holds(const struct bh_core *core, bh_addr address)
{
	return find_run(core, address);
}

bool bh_core_is_generated(const struct bh_core *core, bh_addr address)
{
	const struct bh_mapping *mapping = bh_mappings_find(&core->mappings, address);
	return mapping && bh_mapping_is_generated(mapping);
}

// Within one page.
static bool read_program(const struct bh_core *core, bh_addr address, size_t size, char *out)
{
	const struct bh_mapping *mapping = bh_mappings_find(&core->mappings, address);
	if (!core->executable || !mapping || mapping->inode != core->program->inode ||
	    mapping->permissions[1] == 'w')
		return false;
	uint64_t offset = mapping->offset + (address - mapping->span.start);
	size_t held = bh_min(size, bh_less(core->executable->size, offset));
	if (!held)
		return false;
	memcpy(out, core->executable->bytes + offset, held);
	memset(out + held, 0, size - held);
	return true;
}

static bool core_read(struct bh_memory *self, bh_addr address, size_t size, void *out)
{
	const struct bh_core *core = BH_CONTAINER(self, struct bh_core, memory);
	for (size_t done = 0, part = 0; done < size; done += part) {
		bh_addr at = address + done;
		const struct bh_core_run *run = find_run(core, at);
		char *to = (char *)out + done;
		part = bh_min(size - done,
			      run ? bh_span_end(run->span) - at : BH_PAGE - at % BH_PAGE);
		if (run ? !bh_file_read_at(core->fd, run->offset + (at - run->span.start), to, part)
			: !read_program(core, at, part, to))
			return false;
	}
	return true;
}

bool bh_core_recognise(struct bh_bytes start)
{
	if (start.size < EI_NIDENT + 2 || !bh_bytes_begin(start, ELFMAG))
		return false;
	uint64_t type = bh_load(start.at, EI_NIDENT, 2);
	return type == (start.at[EI_DATA] == ELFDATA2MSB ? ET_CORE << 8 : ET_CORE);
}

static bool is_mappable(struct bh_span span)
{
	return span.size && span.start % BH_PAGE == 0 && span.size % BH_PAGE == 0 &&
	       bh_span_holds((struct bh_span){0, ADDRESS_LIMIT}, span.start, span.size);
}

static void read_status(struct bh_core *core, struct bh_bytes note)
{
	size_t size = bh_architecture_of(core->processor)->register_count * BH_WORD;
	if (note.size < STATUS_REGISTERS + size)
		return;
	struct bh_registers thread = {0};
	memcpy(thread.words, note.at + STATUS_REGISTERS, size);
	BH_PUSH(core->threads, thread);
}

// These names end up in messages.
static void make_printable(char *text)
{
	for (; *text; text++) {
		if ((unsigned char)*text < ' ' || *text == '\177')
			*text = '?';
	}
}

static void read_info(struct bh_core *core, struct bh_bytes note)
{
	if (note.size < INFO_COMMAND + sizeof(core->command))
		return;
	core->pid = bh_load(note.at, INFO_PID, 4);
	memcpy(core->command, note.at + INFO_COMMAND, sizeof(core->command) - 1);
	make_printable(core->command);
}

static void read_vector(struct parser *parser, struct bh_bytes note)
{
	for (size_t at = 0; at + 2 * BH_WORD <= note.size; at += 2 * BH_WORD) {
		uint64_t key = bh_load(note.at, at, BH_WORD);
		bh_addr value = bh_load(note.at, at + BH_WORD, BH_WORD);
		if (key == AT_ENTRY)
			parser->core->entry = value;
		else if (key == AT_RANDOM)
			parser->stack = value;
		else if (key == AT_SYSINFO_EHDR)
			parser->vdso = value;
		else if (key == AT_PHDR)
			parser->headers = value;
		else if (key == AT_EXECFN)
			parser->path = value;
	}
}

// A count and the unit of offsets; a start, an end and an offset for each mapping; their names.
static void read_files(struct parser *parser, struct bh_bytes note)
{
	enum {
		HEAD = 2 * BH_WORD,
		ENTRY = 3 * BH_WORD
	};
	uint64_t count = note.size < HEAD ? 0 : bh_load(note.at, 0, BH_WORD);
	if (!count || count > bh_min((note.size - HEAD) / ENTRY, MOST_SEGMENTS) ||
	    parser->files.count)
		return;
	uint64_t unit = bh_load(note.at, BH_WORD, BH_WORD);
	const char *name = note.at + HEAD + count * ENTRY;
	struct bh_map numbers = {0};
	for (uint64_t i = 0; i < count; i++) {
		uint64_t entry[3];
		memcpy(entry, note.at + HEAD + i * ENTRY, sizeof(entry));
		const char *end = memchr(name, 0, (size_t)(note.at + note.size - name));
		if (!end)
			break;
		// Without a PT_LOAD, only this much can be said of its permissions.
		struct bh_mapping file = {.span = {entry[0], entry[1] - entry[0]},
					  .permissions = "r-xp",
					  .offset = entry[2] * unit};
		if (is_mappable(file.span)) {
			uint64_t *number = bh_map_at(&numbers, bh_text_key(name));
			file.inode = *number = *number ? *number : i + 1;
			file.name = bh_format("%.*s", LONGEST_PATH, name);
			make_printable(file.name);
			BH_PUSH(parser->files, file);
		}
		name = end + 1;
	}
	bh_map_deinit(&numbers);
}

static void read_notes(struct parser *parser, const GElf_Phdr *segment)
{
	uint64_t size =
		bh_min(segment->p_filesz, bh_less(parser->core->file_bytes, segment->p_offset));
	// The least charge bounds their number, since libelf searches all that it has read.
	if (!size || (parser->note_bytes += bh_max(size, BH_MIB)) > LARGEST_NOTES)
		return;
	Elf_Data *data =
		elf_getdata_rawchunk(parser->elf, (int64_t)segment->p_offset, size, ELF_T_NHDR);
	GElf_Nhdr header;
	size_t name = 0;
	size_t body = 0;
	for (size_t at = 0; data && (at = gelf_getnote(data, at, &header, &name, &body));) {
		const char *bytes = data->d_buf;
		struct bh_bytes note = {bytes + body, header.n_descsz};
		if (header.n_namesz != sizeof("CORE") || memcmp(bytes + name, "CORE", 4) != 0)
			continue;
		if (header.n_type == NT_PRSTATUS)
			read_status(parser->core, note);
		else if (header.n_type == NT_PRPSINFO)
			read_info(parser->core, note);
		else if (header.n_type == NT_AUXV)
			read_vector(parser, note);
		else if (header.n_type == NT_FILE)
			read_files(parser, note);
	}
}

// Call it in order of address. A segment that overlaps the one before is damage.
static void read_load(struct bh_core *core, const GElf_Phdr *segment)
{
	struct bh_mapping mapping = {.span = {segment->p_vaddr, segment->p_memsz},
				     .permissions = {segment->p_flags & PF_R ? 'r' : '-',
						     segment->p_flags & PF_W ? 'w' : '-',
						     segment->p_flags & PF_X ? 'x' : '-', 'p'}};
	if (!is_mappable(mapping.span) ||
	    (core->mappings.count &&
	     mapping.span.start < bh_span_end(BH_LAST(core->mappings).span)))
		return;
	BH_PUSH(core->mappings, mapping);
	uint64_t dumped = bh_min(segment->p_filesz, segment->p_memsz);
	uint64_t held = bh_min(dumped, bh_less(core->file_bytes, segment->p_offset));
	held -= held % BH_PAGE;
	if (held)
		BH_PUSH(core->runs,
			(struct bh_core_run){{mapping.span.start, held}, segment->p_offset});
	if (held < dumped)
		BH_PUSH(core->cut_off, (struct bh_span){mapping.span.start + held, dumped - held});
	core->dumped_bytes += held;
}

static int compare_addresses(const void *a, const void *b)
{
	return bh_order(((const GElf_Phdr *)a)->p_vaddr, ((const GElf_Phdr *)b)->p_vaddr);
}

static void read_loads(struct parser *parser)
{
	bool is_by_address = true;
	bool is_by_size = true;
	for (size_t i = 1; i < parser->loads.count; i++) {
		const GElf_Phdr *load = &parser->loads.at[i];
		is_by_address &= load[-1].p_vaddr <= load->p_vaddr;
		is_by_size &= load[-1].p_filesz <= load->p_filesz;
	}
	parser->core->is_by_size = is_by_size && !is_by_address;
	BH_SORT(parser->loads, compare_addresses);
	BH_EACH(load, parser->loads)
		read_load(parser->core, load);
}

static void name_mapping(const struct parser *parser, struct bh_mapping *mapping)
{
	const struct bh_mapping *file = bh_mappings_find(&parser->files, mapping->span.start);
	if (file) {
		mapping->offset = file->offset + (mapping->span.start - file->span.start);
		mapping->inode = file->inode;
	} else if (mapping->span.size <= LARGEST_GUARD && !strcmp(mapping->permissions, "r--p")) {
		mapping->permissions[0] = '-'; // a stack's guard, as gcore writes it
	}
	bool is_stack = bh_span_holds(mapping->span, parser->stack, 1);
	bool is_vdso = bh_span_holds(mapping->span, parser->vdso, 1);
	// A file's name is copied once, however many segments claim to lie in it.
	mapping->name = bh_format("%s", file && file->span.start == mapping->span.start ? file->name
					: is_stack                                      ? "[stack]"
					: is_vdso                                       ? "[vdso]"
											: "");
}

static char *read_path(struct bh_core *core, bh_addr address)
{
	bh_text path = {0};
	for (char next = 0; path.count < LONGEST_PATH &&
			    bh_read(&core->memory, address + path.count, 1, &next) && next;)
		BH_PUSH(path, next);
	char *text = bh_text_take(&path);
	make_printable(text);
	return text;
}

// A file begins with the program's headers, or with code that was left out, and ends with the first
// of its neighbours that is writable. Offsets hold only for what comes before its data.
static void guess_files(struct parser *parser)
{
	struct bh_core *core = parser->core;
	const struct bh_mapping *first = NULL;
	bool has_program = false;
	BH_EACH(mapping, core->mappings) {
		struct bh_span span = mapping->span;
		bool is_program = bh_span_holds(span, parser->headers, 1);
		if (first && (is_program || span.start != bh_span_end(mapping[-1].span) ||
			      mapping[-1].permissions[1] == 'w'))
			first = NULL;
		if (!first && (is_program || (mapping->permissions[2] == 'x' &&
					      !bh_core_holds(core, span.start)))) {
			first = mapping;
			has_program = is_program;
		}
		if (!first)
			continue;
		// A name for each of a million mappings would be 4 GB.
		char *name = has_program && bh_span_holds(span, core->entry, 1)
				     ? read_path(core, parser->path)
				     : bh_format("library.so");
		BH_PUSH(parser->files, (struct bh_mapping){.span = span,
							   .permissions = "",
							   .offset = span.start - first->span.start,
							   .inode = has_program ? 1 : 2,
							   .name = name});
	}
	// It stops only the thread that took the signal, and lists that one first.
	core->threads.count = bh_min(core->threads.count, 1);
	core->is_of_emulator = true;
}

static void join_files(struct parser *parser)
{
	bh_mappings *mappings = &parser->core->mappings;
	BH_SORT(parser->files, bh_compare_words);
	BH_EACH(mapping, *mappings)
		name_mapping(parser, mapping);
	const bh_mappings loaded = *mappings;
	bh_mappings joined = {0};
	size_t next = 0;
	BH_EACH(file, parser->files) {
		while (next < loaded.count && loaded.at[next].span.start < bh_span_end(file->span))
			BH_PUSH(joined, loaded.at[next++]);
		if (!joined.count || bh_span_end(BH_LAST(joined).span) <= file->span.start) {
			BH_PUSH(joined, *file);
			file->name = NULL;
		}
	}
	while (next < loaded.count)
		BH_PUSH(joined, loaded.at[next++]);
	free(loaded.at);
	*mappings = joined;
}

static struct bh_error *malformed(const char *what)
{
	return bh_error_create(BH_CORRUPT, "the core is damaged: %s", what);
}

static struct bh_error *read_segments(struct parser *parser, size_t expected)
{
	struct bh_core *core = parser->core;
	size_t count = 0;
	if (!parser->elf || elf_getphdrnum(parser->elf, &count) || !count || count < expected)
		return malformed("its list of segments is cut off or malformed");
	if (count > MOST_SEGMENTS)
		return malformed("it has too many segments");
	GElf_Phdr segment;
	for (size_t i = 0; i < count && gelf_getphdr(parser->elf, (int)i, &segment); i++) {
		if (segment.p_offset >= ADDRESS_LIMIT || segment.p_filesz >= ADDRESS_LIMIT)
			continue;
		if (segment.p_filesz)
			core->whole_bytes =
				bh_max(core->whole_bytes, segment.p_offset + segment.p_filesz);
		if (segment.p_type == PT_LOAD)
			BH_PUSH(parser->loads, segment);
		else if (segment.p_type == PT_NOTE)
			read_notes(parser, &segment);
	}
	read_loads(parser);
	return core->dumped_bytes > core->file_bytes ? malformed("its segments overlap") : NULL;
}

// libelf allocates for every section that a file claims to have, before anything can be asked.
static struct bh_error *check_header(int fd, Elf64_Ehdr *header)
{
	Elf64_Shdr first;
	if (!bh_file_read_at(fd, 0, header, sizeof(*header)))
		return malformed("its header is cut off");
	if (!bh_core_recognise((struct bh_bytes){(const char *)header, sizeof(*header)}))
		return bh_error_create(BH_FAILED, "it is not a core");
	if (bh_processor_of_elf(header->e_ident, header->e_machine) == BH_OTHER_PROCESSOR)
		return bh_error_create(BH_FAILED, "it is a core of another architecture, and only "
						  "x86-64 and arm64 are supported");
	if (!header->e_shnum && header->e_shoff &&
	    bh_file_read_at(fd, header->e_shoff, &first, sizeof(first)) &&
	    first.sh_size > MOST_SEGMENTS)
		return malformed("it has too many sections");
	return NULL;
}

struct bh_error *bh_core_init(struct bh_core *core, int fd)
{
	*core = (struct bh_core){.memory = {.read = core_read}, .fd = fd, .pid = BH_UNKNOWN};
	struct stat status;
	Elf64_Ehdr header;
	if (fstat(fd, &status))
		return bh_error_system("cannot read the core");
	core->file_bytes = core->whole_bytes = (uint64_t)status.st_size;
	core->written_at = (uint64_t)status.st_mtime;
	BH_TRY(check_header(fd, &header));
	core->processor = bh_processor_of_elf(header.e_ident, header.e_machine);
	elf_version(EV_CURRENT);
	struct parser parser = {.core = core, .elf = elf_begin(fd, ELF_C_READ, NULL)};
	struct bh_error *error = read_segments(&parser, header.e_phnum);
	elf_end(parser.elf);
	free(parser.loads.at);
	bh_spans_merge(&core->cut_off);
	if (!parser.files.count && parser.path && core->whole_bytes == core->file_bytes)
		guess_files(&parser);
	join_files(&parser);
	bh_mappings_deinit(&parser.files);
	const struct bh_mapping *program = bh_mappings_find(&core->mappings, core->entry);
	core->program = program && program->inode ? program : NULL;
	return error;
}

void bh_core_deinit(struct bh_core *core)
{
	close(core->fd);
	free(core->runs.at);
	free(core->cut_off.at);
	free(core->threads.at);
	bh_mappings_deinit(&core->mappings);
}

char *bh_core_describe_cut(const struct bh_core *core)
{
	if (core->whole_bytes == core->file_bytes)
		return NULL;
	return bh_format("the core is cut off after %s of %s%s",
			 bh_show_size(core->file_bytes).text, bh_show_size(core->whole_bytes).text,
			 core->is_by_size ? " (the kernel wrote the largest mappings last)" : "");
}

bool bh_core_lacks_stacks(struct bh_core *core)
{
	static const char zeros[256];
	char top[sizeof(zeros)];
	BH_EACH(thread, core->threads) {
		if (bh_read(&core->memory,
			    thread->words[bh_architecture_of(core->processor)->stack], sizeof(top),
			    top) &&
		    !memcmp(top, zeros, sizeof(top)))
			return true;
	}
	return false;
}

// How much of a run, from `done` on, is a hole in the file.
static uint64_t hole_bytes(const struct bh_core *core, const struct bh_core_run *run, uint64_t done)
{
	off_t data = lseek(core->fd, (off_t)(run->offset + done), SEEK_DATA);
	if (data < 0)
		return errno == ENXIO ? run->span.size - done : 0;
	return bh_less((uint64_t)data, run->offset + done) / BH_PAGE * BH_PAGE;
}

static void add_used(bh_spans *used, struct bh_span span, const char *bytes)
{
	static const char zeros[BH_PAGE];
	for (uint64_t at = 0; at < span.size; at += BH_PAGE) {
		if (!memcmp(bytes + at, zeros, BH_PAGE))
			continue;
		if (used->count && bh_span_end(BH_LAST(*used)) == span.start + at)
			BH_LAST(*used).size += BH_PAGE;
		else
			BH_PUSH(*used, (struct bh_span){span.start + at, BH_PAGE});
	}
}

struct bh_error *bh_core_list_used(struct bh_core *core, struct bh_observer *observer,
				   bh_spans *used)
{
	BH_AUTO_FREE char *bytes = bh_alloc(SCAN_BYTES, 1);
	uint64_t before = 0;
	BH_EACH(run, core->runs) {
		// What the kernel would not count: guards, and pages that it keeps for itself.
		const struct bh_mapping *mapping =
			bh_mappings_find(&core->mappings, run->span.start);
		uint64_t size = mapping && mapping->permissions[0] == 'r' ? run->span.size : 0;
		for (uint64_t done = 0; done < size && (done += hole_bytes(core, run, done)) < size;
		     done += SCAN_BYTES) {
			struct bh_span span = {run->span.start + done,
					       bh_min(size - done, SCAN_BYTES)};
			if (!bh_file_read_at(core->fd, run->offset + done, bytes, span.size))
				return bh_error_system("cannot read the core");
			add_used(used, span, bytes);
			observer->progress(observer, "reading the core", (before + done) / BH_MIB,
					   core->dumped_bytes / BH_MIB + 1);
		}
		before += run->span.size;
	}
	return NULL;
}
