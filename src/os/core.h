// An ELF core of a Linux program, from the kernel, gcore or qemu-user. Every byte is untrusted.
#pragma once

#include "base/observer.h"
#include "os/executable.h"

// The part of a segment that the file holds.
struct bh_core_run {
	struct bh_span span;
	uint64_t offset;
};

struct bh_core {
	struct bh_memory memory; // for any number of threads
	int fd;
	uint64_t file_bytes, whole_bytes; // the second is larger if the file is cut off
	uint64_t dumped_bytes;            // of the runs
	uint64_t written_at;              // Unix time
	BH_VEC(struct bh_core_run) runs;  // by address
	bh_spans cut_off;                 // what lay beyond the end of the file; merged
	bool is_by_size;                  // the file has the largest segments last

	// A core does not say which mappings were shared, and gives no inodes. Here all are
	// private, and files are numbered from 1.
	bh_mappings mappings;
	enum bh_processor processor;
	bh_register_sets threads;
	bool is_of_emulator; // whose other threads may have run on while it was written
	uint64_t pid;        // or BH_UNKNOWN
	char command[17];
	bh_addr entry;
	const struct bh_mapping *program;       // the one that holds `entry`, if it is of a file
	const struct bh_executable *executable; // once adopted
};

bool bh_core_recognise(struct bh_bytes start); // needs 18 bytes

// Takes the file, even on failure. The caller always calls bh_core_deinit.
struct bh_error *bh_core_init(struct bh_core *core, int fd);
void bh_core_deinit(struct bh_core *core);

bool bh_core_holds(const struct bh_core *core, bh_addr address);
bool bh_core_is_generated(const struct bh_core *core, bh_addr address); // by a JIT
// gcore gives up on a mapping at the first page that it cannot read, and leaves the rest as zeros.
// From glibc 2.42, the mapping of a thread's stack begins with such a page: its guard.
bool bh_core_lacks_stacks(struct bh_core *core);
// "the core is cut off after 10 MiB of 200 MiB", or NULL if it is whole. The caller frees it.
char *bh_core_describe_cut(const struct bh_core *core);

// Lists the pages that are not all zeros, which is the nearest that a core has to resident ones.
struct bh_error *bh_core_list_used(struct bh_core *core, struct bh_observer *observer,
				   bh_spans *used);
