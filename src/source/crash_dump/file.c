#include "source/crash_dump/file.h"

#include "source/crash_dump/open.h"
#include "source/file/copy_file.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <unistd.h>

#define BLOCK_BYTES (256 * BH_KIB)
#define LONGEST_PREFIX 1024
#define TIME_MARKS "0123456789:.,/T+-"

// Where the first line is, in either encoding, or BH_UNKNOWN.
static uint64_t find_first_line(int fd, const char *line, size_t size)
{
	BH_AUTO_FREE char *block = bh_alloc(BLOCK_BYTES, 1);
	ssize_t got = 0;
	for (uint64_t at = 0;
	     at <= BH_LONGEST_LOG && (got = pread(fd, block, BLOCK_BYTES, (off_t)at)) > 0;
	     at += BLOCK_BYTES - size) {
		const char *found = memmem(block, (size_t)got, line, size);
		if (found)
			return at + (uint64_t)(found - block);
	}
	return BH_UNKNOWN;
}

// The C library of a static executable converts only from UCS-2, which lacks the pairs of UTF-16.
// Each half of a pair becomes two question marks, so that an atom keeps its length in bytes.
static struct bh_error *narrow(int fd, const char *encoding, struct bh_copy_file *copy)
{
	iconv_t converter = iconv_open("UTF-8", encoding);
	if ((intptr_t)converter == -1)
		return bh_error_system("cannot convert it from UTF-16");
	BH_AUTO_FREE char *wide = bh_alloc(BLOCK_BYTES, 1);
	BH_AUTO_FREE char *text = bh_alloc(BLOCK_BYTES / 2, 3);
	struct bh_error *error = NULL;
	ssize_t got = 0;
	for (off_t at = 2; !error && (got = pread(fd, wide, BLOCK_BYTES, at)) > 1; at += got) {
		char *from = wide;
		char *to = text;
		size_t left = (size_t)got;
		size_t room = BLOCK_BYTES / 2 * 3;
		while (iconv(converter, &from, &left, &to, &room) == (size_t)-1 &&
		       errno == EILSEQ) {
			to = mempcpy(to, "??", 2);
			from += 2;
			left -= 2;
			room -= 2;
		}
		error = bh_copy_file_write(copy, text, (size_t)(to - text));
	}
	iconv_close(converter);
	return error || got >= 0 ? error : bh_error_system("cannot read it");
}

// The digits and marks of a date or a time, if such begin here.
static size_t time_length(const char *at)
{
	size_t size = isdigit((unsigned char)*at) ? strspn(at, TIME_MARKS) : 0;
	while (size && !isdigit((unsigned char)at[size - 1]))
		size--;
	return size;
}

// The length of what stands before the dump's own text in a line, or -1 if it is not like `model`.
// Dates and times may differ, and so may the spaces that pad them. A number in a name may not.
static ssize_t match_prefix(const char *model, const char *line)
{
	const char *at = line;
	for (const char *start = model; *model;) {
		size_t size = time_length(model);
		bool is_time = size && (model == start || model[-1] == ' ' ||
					(model[-1] == '[' && size > strspn(model, "0123456789")));
		if (is_time && time_length(at)) {
			model += size;
			at += time_length(at);
		} else if (*model == ' ' && *at == ' ' && model[strspn(model, " ")]) {
			model += strspn(model, " ");
			at += strspn(at, " ");
		} else if (*model == *at) {
			model++, at++;
		} else if (*model == ' ' && strchr("\r\n", *at)) { // an empty line, trimmed
			model++;
		} else {
			return -1;
		}
	}
	return at - line;
}

struct stripper {
	const char *prefix;
	struct bh_copy_file *copy;
	bh_text out;
	bool is_in_line, is_stray;
	uint64_t stray_count;
	uint64_t inner_stray_count; // before the last heading; the log may go on after the dump
};

// Returns how much it has taken of the text, which ends in a NUL. It leaves a prefix that may be
// cut.
static size_t strip_block(struct stripper *stripper, const char *text, size_t size, bool is_last)
{
	size_t at = 0;
	while (at < size && (stripper->is_in_line || is_last || size - at >= 2 * LONGEST_PREFIX)) {
		if (!stripper->is_in_line) {
			ssize_t length = match_prefix(stripper->prefix, text + at);
			stripper->is_stray = length < 0;
			stripper->stray_count += stripper->is_stray;
			at += stripper->is_stray ? 0 : (size_t)length;
			if (!stripper->is_stray && text[at] == '=')
				stripper->inner_stray_count = stripper->stray_count;
		}
		const char *end = memchr(text + at, '\n', size - at);
		size_t length = end ? (size_t)(end + 1 - text) - at : size - at;
		if (!stripper->is_stray)
			bh_text_append(&stripper->out, text + at, length);
		stripper->is_in_line = !end;
		at += length;
	}
	return at;
}

static struct bh_error *strip(int fd, uint64_t offset, struct stripper *stripper)
{
	BH_AUTO_FREE char *block = bh_alloc(BLOCK_BYTES + 1, 1);
	struct bh_error *error = NULL;
	ssize_t got = 0;
	while (!error && (got = pread(fd, block, BLOCK_BYTES, (off_t)offset)) > 0) {
		block[got] = '\0';
		offset += strip_block(stripper, block, (size_t)got, got < (ssize_t)BLOCK_BYTES);
		error = bh_copy_file_write(stripper->copy, stripper->out.at, stripper->out.count);
		stripper->out.count = 0;
	}
	bh_text_deinit(&stripper->out);
	return error || got >= 0 ? error : bh_error_system("cannot read it");
}

// What stands before the first line, on that line.
static char *read_prefix(int fd, uint64_t offset)
{
	char before[LONGEST_PREFIX + 1] = "";
	size_t size = bh_min(offset, LONGEST_PREFIX);
	size_t start = size;
	if (!bh_file_read_at(fd, offset - size, before, size))
		return bh_format("%s", "");
	while (start && !strchr("\r\n", before[start - 1]))
		start--;
	start += bh_starts_with(before + start, "\xef\xbb\xbf") ? 3 : 0;
	return bh_format("%s", before + start);
}

// Output that lacked its last newline may stand before the first line too, and before no other.
static bool has_prefixes(int fd, uint64_t offset, const char *prefix)
{
	char text[2 * LONGEST_PREFIX] = "";
	const char *end =
		pread(fd, text, sizeof(text) - 1, (off_t)offset) > 0 ? strchr(text, '\n') : NULL;
	return *prefix && end && match_prefix(prefix, end + 1) >= 0;
}

static void replace(struct bh_dump_file *file, struct bh_copy_file *copy)
{
	close(file->fd);
	file->fd = copy->fd;
	file->offset = 0;
}

static struct bh_error *find_in_text(struct bh_dump_file *file, uint64_t memory_bytes)
{
	file->offset = find_first_line(file->fd, BH_DUMP_MARK, sizeof(BH_DUMP_MARK) - 1);
	if (file->offset == BH_UNKNOWN)
		return NULL;
	BH_AUTO_FREE char *prefix = read_prefix(file->fd, file->offset);
	if (!has_prefixes(file->fd, file->offset, prefix))
		return NULL;
	struct bh_copy_file copy;
	BH_TRY(bh_copy_file_init(&copy, memory_bytes));
	struct stripper stripper = {.prefix = prefix, .copy = &copy};
	struct bh_error *error = strip(file->fd, file->offset - strlen(prefix), &stripper);
	file->stray_count = stripper.inner_stray_count;
	replace(file, &copy);
	return error;
}

static struct bh_error *find(struct bh_dump_file *file, const struct bh_input *input)
{
	const char *encoding = bh_bytes_begin(input->start, "\xff\xfe")   ? "UCS-2LE"
			       : bh_bytes_begin(input->start, "\xfe\xff") ? "UCS-2BE"
									  : NULL;
	if (!encoding && bh_dump_recognise(input->start))
		return NULL;
	if (encoding && find_first_line(file->fd, BH_WIDE_DUMP_MARK,
					sizeof(BH_WIDE_DUMP_MARK) - 1) != BH_UNKNOWN) {
		struct bh_copy_file copy;
		BH_TRY(bh_copy_file_init(&copy, input->memory_bytes));
		struct bh_error *error = narrow(file->fd, encoding, &copy);
		replace(file, &copy);
		BH_TRY(error);
	}
	return find_in_text(file, input->memory_bytes);
}

struct bh_error *bh_dump_file_find(struct bh_dump_file *file, const struct bh_input *input)
{
	*file = (struct bh_dump_file){.fd = dup(input->fd)};
	if (file->fd < 0)
		return bh_error_system("cannot read it");
	struct bh_error *error = find(file, input);
	if (error || file->offset == BH_UNKNOWN) {
		close(file->fd);
		file->fd = -1;
	}
	return error;
}
