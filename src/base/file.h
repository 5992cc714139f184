#pragma once

#include "base/error.h"
#include "base/path.h"
#include "base/text.h"

#include <sys/types.h>

#define BH_TEMPORARY_PREFIX ".beamheap-"

// Append a whole file of at most `limit` bytes, and set errno on failure. The first is for a path
// that is the kernel's or that the user gave; the second opens any other, with bh_path_read.
bool bh_file_load(const char *path, size_t limit, bh_text *text);
bool bh_file_load_plain(const char *path, size_t limit, bh_text *text);
bool bh_file_read_at(int fd, uint64_t offset, void *bytes, size_t size);
bool bh_file_write(int fd, const void *bytes, size_t size);

const char *bh_scratch_folder(void); // $TMPDIR, or /var/tmp
char *bh_temporary_name(void);       // that nobody can guess
// A file with no name in `folder`, mode 0600. It vanishes when closed, however we end.
struct bh_error *bh_file_scratch(const char *folder, int *fd);

// Writes what lies before `end` to disk and drops it from the page cache, which is charged to a
// cgroup that the node may share. `*done` is how far earlier calls came.
void bh_file_shed(int fd, uint64_t *done, uint64_t end);

// An output that appears under its name only when whole, with mode 0600.
struct bh_output {
	int fd;
	char *path, *folder;
	struct bh_location place;
	char *temporary;  // set where the file system has no nameless files
	bool is_stream;   // a pipe, a device or an open descriptor, written directly
	bool is_fleeting; // replaced so often that it need not reach the disk
	uint64_t size_bytes, shed_bytes;
};

// For a name that the user gave. It writes to what a link names, and "-" is standard output.
struct bh_error *bh_output_init(struct bh_output *output, const char *path);
// For a name that we chose in a folder. Whatever has that name is replaced, and never opened.
struct bh_error *bh_output_init_own(struct bh_output *output, const char *path);
struct bh_error *bh_output_write(struct bh_output *output, const void *bytes, size_t size);
struct bh_error *bh_output_commit(struct bh_output *output);
void bh_output_deinit(struct bh_output *output); // discards what was not committed
bool bh_output_is_in_memory(const struct bh_output *output);
bool bh_is_standard_output(const char *path); // "-", or any other name for it

enum bh_file_flag {
	BH_FILE_PUBLIC = 1,   // mode 0644: it holds no data, and another user needs it
	BH_FILE_FLEETING = 2, // see `is_fleeting`
};

// Writes a whole file, under a name that we chose.
struct bh_error *bh_file_replace(const char *path, struct bh_bytes bytes, unsigned flags);
