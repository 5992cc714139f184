#pragma once

#include "base/error.h"
#include "base/text.h"

#include <sys/types.h>

// Appends a whole file of at most `limit` bytes. Sets errno on failure.
bool bh_file_load(const char *path, size_t limit, bh_text *text);
bool bh_file_read_at(int fd, uint64_t offset, void *bytes, size_t size);
bool bh_file_write(int fd, const void *bytes, size_t size);

const char *bh_scratch_folder(void); // $TMPDIR, or /var/tmp
// A file with no name in `folder`, mode 0600. It vanishes when closed, however we end.
struct bh_error *bh_file_scratch(const char *folder, int *fd);

// Writes what lies before `end` to disk and drops it from the page cache, which is charged to a
// cgroup that the node may share. `*done` is how far earlier calls came.
void bh_file_shed(int fd, uint64_t *done, uint64_t end);

// An output that appears under its name only when whole. "-" is standard output.
struct bh_output {
	int fd;
	char *path, *folder;
	char *temporary;  // set where the file system has no nameless files
	bool is_stream;   // a pipe or a device, written directly
	bool is_fleeting; // replaced so often that it need not reach the disk
	uint64_t size_bytes, shed_bytes;
};

struct bh_error *bh_output_init(struct bh_output *output, const char *path);
struct bh_error *bh_output_write(struct bh_output *output, const void *bytes, size_t size);
struct bh_error *bh_output_commit(struct bh_output *output);
void bh_output_deinit(struct bh_output *output); // discards what was not committed
bool bh_output_is_in_memory(const struct bh_output *output);
