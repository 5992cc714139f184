// Copying a running node, process by process, without harming it.
//
// A process is first copied optimistically: its header is read before and after, and the copy
// counts if it did not run in between. Only one that never rests costs the node anything; see
// busy.c. With `freeze`, all memory is copied at one instant and the rest works on that image.
#pragma once

#include "erts/reader.h"
#include "erts/scheduler.h"
#include "os/cache.h"
#include "os/core.h"
#include "source/capture/copy.h"
#include "source/capture/pauses.h"
#include "source/options.h"

// A process that a probe holds inside an allocator.
struct bh_held {
	bh_addr address;
	bh_addr counter; // where it stands, if it is in its time slice
	const _Atomic uint32_t *is_released;
};

struct bh_capture {
	struct bh_options options;
	struct bh_live live;
	struct bh_core *core; // instead of `live`; see dump.h
	struct bh_executable executable;
	struct bh_version version;
	struct bh_roots roots;
	struct bh_vm *vm;
	struct bh_image *image;   // after a freeze of the whole node
	struct bh_memory *memory; // the image if there is one, else the target
	bh_spans swapped;         // what we must not touch
	const char *log_folder;   // set for a snapshot: copies are logged, and spill there
	struct bh_allowance allowance;
	struct bh_pauses pauses;
	bh_schedulers schedulers;  // found for the first parking
	bool has_run_while_frozen; // a thread that was left in its system call did
	uint64_t started_ns;
	struct bh_held held;
};

// From the executable alone. An error unless it is a VM that we can read.
struct bh_error *bh_capture_version(pid_t pid, struct bh_version *version);
// Identifies the VM and finds its roots. `vm` is not yet set.
struct bh_error *bh_capture_init(struct bh_capture *capture, pid_t pid,
				 const struct bh_options *options);
// Sets `vm`, with the first profile that passes its check.
struct bh_error *bh_capture_choose_profile(struct bh_capture *capture);
void bh_capture_deinit(struct bh_capture *capture);
// If the target has ended, that replaces `error`, even a NULL one: reads have been failing.
struct bh_error *bh_capture_explain(struct bh_capture *capture, struct bh_error *error);
char *bh_capture_profile_cache(const struct bh_capture *capture); // a path, or NULL

// A copy of one process.
struct bh_taken {
	struct bh_process process;
	struct bh_reader reader;
	struct bh_copy copy;
	uint64_t time_ns;
	bool is_late; // its lists were finished after it had run on
	char header[BH_LARGEST_PROCESS];
};

typedef struct bh_error *bh_take(void *context, struct bh_taken *taken, unsigned worker);

// Calls `take` once for each process that lasts until it is reached, from up to `jobs` threads.
struct bh_error *bh_capture_all(struct bh_capture *capture, unsigned jobs, bh_take *take,
				void *context);
// Does not call `take` if the process has ended.
struct bh_error *bh_capture_one(struct bh_capture *capture, bh_addr address, bh_term pid,
				bh_take *take, void *context);

// Reads the header, the dictionary and a short stack, and other terms only when they are opened.
// Nothing is stopped and nothing is exact; a sensitive process is passed over.
struct bh_error *bh_capture_peek(struct bh_capture *capture, bh_addr address, bh_term pid,
				 bh_take *take, void *context);

// Shared by the files of this folder.

// The header must be in place. Reads go to `memory`.
void bh_taken_begin(struct bh_taken *taken, struct bh_capture *capture, bh_addr address,
		    struct bh_memory *memory, bool sizes_only);
void bh_taken_end(struct bh_taken *taken);
bool bh_capture_header(struct bh_capture *capture, bh_addr address, char *bytes);
// Leaves `*is_taken` false if the process would not hold still, or ended.
struct bh_error *bh_capture_busy(struct bh_capture *capture, struct bh_cache *cache,
				 bh_addr address, bh_term pid, bh_take *take, void *context,
				 bool *is_taken);
