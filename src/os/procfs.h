// What /proc says about a target.
#pragma once

#include "base/text.h"

#include <sys/types.h>

struct bh_thread {
	pid_t id;
	char name[16];
};
typedef BH_VEC(struct bh_thread) bh_threads;

bool bh_procfs_load(pid_t pid, const char *name, bh_text *text);
// The nth number on the line of a file that begins with `key`, or BH_UNKNOWN. The path may lead
// through /proc/PID/root, to a file that the target controls.
uint64_t bh_procfs_number(const char *path, const char *key, int nth, int base);
// The same for /proc/PID/status.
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
uint64_t bh_procfs_auxiliary(pid_t pid, uint64_t type); // as getauxval gives it there, or 0
// Opens a plain file by the path that the program would use, or gives -1. Pid 0 is this program.
int bh_procfs_open(pid_t pid, const char *path);
bool bh_procfs_is_ours(void); // /proc is mounted, and its pids are those of our namespace
uint64_t bh_procfs_inner_pid(pid_t pid); // what it calls itself; BH_UNKNOWN in our own namespace
void bh_procfs_pids(bh_ids *pids);
void bh_procfs_threads(pid_t pid, bh_threads *threads);
