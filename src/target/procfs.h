// What /proc says about a target.
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "target/memory.h"

#include <sys/types.h>

struct bh_mapping {
	struct bh_span span;
	char permissions[5]; // "rw-p"
	uint64_t offset, inode;
	char *name;
};
typedef BH_VEC(struct bh_mapping) bh_mappings;

struct bh_thread {
	pid_t id;
	char name[16];
};
typedef BH_VEC(struct bh_thread) bh_threads;

// 4, 16 or 64 KiB. BH_PAGE divides them all, and serves wherever the kernel is not asked.
uint64_t bh_kernel_page_bytes(void);

bool bh_procfs_load(pid_t pid, const char *name, bh_text *text);
// The nth number on a line of /proc/PID/status, or BH_UNKNOWN.
uint64_t bh_procfs_status(pid_t pid, const char *key, int nth, int base);
uint64_t bh_procfs_bytes(pid_t pid, const char *key); // for the lines given in kB
// A field of /proc/PID/stat as proc(5) numbers them, from 4 on; or BH_UNKNOWN.
uint64_t bh_procfs_stat(pid_t pid, int field);
uint64_t bh_procfs_started_ticks(pid_t pid); // since the machine did
uint64_t bh_procfs_now_ticks(void);
char *bh_procfs_user(pid_t pid);    // the caller frees it
bool bh_procfs_is_alive(pid_t pid); // a zombie is not
// A file of strings that end in NUL, such as "cmdline".
void bh_procfs_strings(pid_t pid, const char *name, bh_strings *strings);
// Opens a plain file by the path that the program would use, or gives -1. Pid 0 is this program.
int bh_procfs_open(pid_t pid, const char *path);
bool bh_procfs_is_ours(void); // /proc is mounted, and its pids are those of our namespace
uint64_t bh_procfs_inner_pid(pid_t pid); // what it calls itself; BH_UNKNOWN in our own namespace
void bh_procfs_pids(bh_ids *pids);
void bh_procfs_threads(pid_t pid, bh_threads *threads);

struct bh_error *bh_mappings_init(bh_mappings *mappings, pid_t pid);
void bh_mappings_deinit(bh_mappings *mappings);
// The kernel splits [heap] where malloc asks for huge pages, as glibc 2.43 does on arm64.
void bh_mappings_join_heap(bh_mappings *mappings);
const struct bh_mapping *bh_mappings_find(const bh_mappings *mappings, bh_addr address);
bool bh_mapping_is_generated(const struct bh_mapping *mapping); // it holds a JIT's code

// Appends the runs of `span` that are in memory, and those in swap. False if the kernel won't say.
// `common`, if not NULL, gets those of the first that are anonymous and mapped elsewhere too.
bool bh_procfs_residency(pid_t pid, struct bh_span span, bh_spans *resident, bh_spans *swapped,
			 bh_spans *common);

// Of the machine and a program's cgroups, the one that has least free memory. Page cache that is
// not in use counts as free.
struct bh_room {
	uint64_t limit_bytes, free_bytes;
};
struct bh_room bh_procfs_room(pid_t pid);
uint64_t bh_procfs_free_bytes(void); // what we could allocate
uint64_t bh_procfs_oom_kills(void);  // on this machine since it started, or BH_UNKNOWN
// The file in which a program's cgroup counts them, or -1. It outlives the program.
int bh_procfs_open_oom_kills(pid_t pid);
uint64_t bh_procfs_read_oom_kills(int fd); // BH_UNKNOWN once the cgroup is gone
// Asks the kernel to kill us, not the node, when memory runs out.
void bh_procfs_volunteer_for_oom(void);
