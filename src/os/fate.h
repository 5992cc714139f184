// A target that is followed until it ends: its resident size meanwhile, and then why it ended. It
// is no child of ours, so the kernel may not say.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/types.h>

struct bh_oom_kills {
	uint64_t machine, cgroup; // each may be BH_UNKNOWN
};

struct bh_fate {
	pid_t pid;
	int sizes, handle;                // its statm, and its pidfd or -1
	int root, folder;                 // its root, and the folder of its dump; each may be -1
	char *dump_name, *dump_path;      // of its crash dump: from that folder, and in full
	struct stat first_dump;           // what had that name when we began; zero if nothing
	int cgroup_kills;                 // a file, or -1
	struct bh_oom_kills oom_kills[2]; // at the last two looks
	uint64_t looked_ns;
};

struct bh_ending {
	const char *cause;     // "oom", "signal", "exit" or "unknown"
	int signal, status;    // each -1 unless it applies and is known
	const char *dump_path; // of a crash dump that it has just written, or NULL
};

struct bh_error *bh_fate_init(struct bh_fate *fate, pid_t pid);
void bh_fate_deinit(struct bh_fate *fate);

uint64_t bh_fate_rss_bytes(struct bh_fate *fate);            // 0 once it has ended
void bh_fate_sleep(const struct bh_fate *fate, uint64_t ns); // less, if it ends or on a signal
struct bh_ending bh_fate_ending(const struct bh_fate *fate); // which may take a second
