#include "watch/saver.h"

#include "base/budget.h"
#include "base/clock.h"
#include "os/room.h"
#include "redact/redact.h"
#include "source/live/save.h"
#include "source/open.h"
#include "watch/keeping/snapshots.h"

#include <errno.h>
#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

// Of free memory: to begin a save, and to go on with one.
#define ROOM_FOR_PROCESS (32 * BH_MIB)
#define ROOM_FOR_NODE (128 * BH_MIB)
#define ROOM_TO_GO_ON (16 * BH_MIB)
#define MEMORY_SHARE 4 // of what is free, for a folder that is itself in memory

#define KEPT_FOR_SAMPLES (4 * BH_MIB) // of the disk

static void set_problem(struct bh_save_result *result, const char *problem)
{
	snprintf(result->problem, sizeof(result->problem), "%s", problem);
}

static uint64_t disk_room(const char *folder, uint64_t free_memory)
{
	struct statfs system;
	if (statfs(folder, &system) || !system.f_blocks)
		return UINT64_MAX;
	uint64_t room = bh_less(system.f_bavail * (uint64_t)system.f_bsize, KEPT_FOR_SAMPLES);
	return system.f_type == TMPFS_MAGIC ? bh_min(room, free_memory / MEMORY_SHARE) : room;
}

static struct bh_error *find_room(const struct bh_saver *saver, uint64_t free_memory,
				  uint64_t *room_bytes)
{
	if (free_memory <
	    (saver->order.kind == BH_NODE_SNAPSHOT ? ROOM_FOR_NODE : ROOM_FOR_PROCESS))
		return bh_error_create(BH_FAILED,
				       "only %s of memory is free, and the node needs it",
				       bh_show_size(free_memory).text);
	const struct bh_save_order *order = &saver->order;
	return bh_make_room(
		&(struct bh_room_order){.folder = saver->ring->folder,
					.quota_bytes = saver->quota_bytes,
					.disk_bytes = disk_room(saver->ring->folder, free_memory),
					.kind = order->kind,
					.size_bytes = order->size_bytes,
					.time_ms = order->time_ms,
					.since_ms = order->since_ms},
		room_bytes);
}

// A save draws no progress bar.
struct relay {
	struct bh_observer observer;
	struct bh_observer *user;
};

static void relay_notice(struct bh_observer *self, const char *text)
{
	struct bh_observer *user = BH_CONTAINER(self, struct relay, observer)->user;
	user->notice(user, text);
}

static void ignore_progress(struct bh_observer *self, const char *what, uint64_t done,
			    uint64_t total)
{
	(void)self, (void)what, (void)done, (void)total;
}

static struct bh_error *write_snapshot(const struct bh_saver *saver, struct bh_source *source)
{
	const struct bh_save_order *order = &saver->order;
	const struct bh_listing *only = order->kind == BH_PROCESS_SNAPSHOT ? &order->process : NULL;
	BH_AUTO_FREE char *path = bh_folder_path(saver->ring->folder, order->kind, order->time_ms);
	struct bh_saved saved;
	// A save follows a link, and someone else who can write here could foresee the final name.
	BH_AUTO_FREE char *name = bh_temporary_name();
	BH_AUTO_FREE char *unfinished = bh_format("%s/%s", saver->ring->folder, name);
	BH_TRY(saver->redacts ? bh_redact(source, only, unfinished, &saved)
			      : bh_save(source, only, unfinished, &saved));
	if (!bh_path_rename(unfinished, strrchr(path, '/') + 1))
		return bh_error_system("cannot write %s", path);
	BH_EACH(warning, *bh_source_warnings(source)) {
		BH_AUTO_FREE char *text = bh_format("warning: %s: %s", path, *warning);
		saver->options.observer->notice(saver->options.observer, text);
	}
	struct bh_save_result *result = saver->result;
	*result = (struct bh_save_result){.is_saved = true,
					  .has_terms = true,
					  .file_bytes = saved.file_bytes,
					  .pause_ns = bh_source_facts(source)->pause_ns};
	for (enum bh_gap gap = BH_GAP_SENSITIVE; only && gap < BH_GAP_KINDS; gap++) {
		if (bh_source_gap_count(source, gap)) {
			result->has_terms = false;
			set_problem(result, bh_source_gap_reason(source, gap));
		}
	}
	return NULL;
}

// The limit on the size of a file enforces the quota. It holds for scratch files too.
static struct bh_error *save(const struct bh_saver *saver, pid_t target, struct bh_source **source)
{
	uint64_t free_memory = bh_room_free_bytes();
	uint64_t room_bytes = 0;
	struct rlimit limit;
	BH_TRY(find_room(saver, free_memory, &room_bytes));
	if (!getrlimit(RLIMIT_FSIZE, &limit)) {
		limit.rlim_cur = bh_min(limit.rlim_cur, room_bytes);
		setrlimit(RLIMIT_FSIZE, &limit);
	}
	struct bh_options options = saver->options;
	options.max_memory_bytes = bh_min(options.max_memory_bytes, free_memory / 2);
	bh_budget_set(options.max_memory_bytes);
	options.jobs = bh_budget_jobs(options.jobs);
	BH_TRY(bh_source_open_pid(target, "the node", &options, source));
	struct bh_error *error = write_snapshot(saver, *source);
	if (!error || !strstr(error->message, strerror(EFBIG)))
		return error;
	bh_error_destroy(error);
	return bh_error_create(BH_FAILED,
			       "it does not fit in the %s that --quota and the disk leave",
			       bh_show_size(room_bytes).text);
}

static _Noreturn void run_child(struct bh_saver *saver, pid_t target)
{
	struct relay relay = {{ignore_progress, relay_notice}, saver->options.observer};
	struct bh_source *source = NULL;
	saver->enter_child();
	saver->options.observer = &relay.observer;
	struct bh_error *error = save(saver, target, &source);
	if (error && bh_live_check(&(struct bh_live){.pid = target}))
		set_problem(saver->result, "the node ended first");
	else if (error)
		set_problem(saver->result, error->message);
	// Waiting for the disk is ours to do, so that the samples of a trigger outlive the machine.
	bh_ring_flush(saver->ring);
	// The next save knows nothing of our holds, so the node gets its rest from them here.
	if (source)
		bh_sleep(bh_less(bh_pause_budget_rested_ns(&bh_live_capture(source)->pauses.budget),
				 bh_now_ns()));
	_exit(0);
}

void bh_saver_start(struct bh_saver *saver, pid_t target, struct bh_save_order order)
{
	if (!saver->result)
		saver->result = mmap(NULL, sizeof(*saver->result), PROT_READ | PROT_WRITE,
				     MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (saver->result == MAP_FAILED)
		bh_out_of_memory(sizeof(*saver->result));
	*saver->result = (struct bh_save_result){0};
	saver->order = order;
	saver->is_busy = true;
	bh_folder_drop_unfinished(saver->ring->folder);
	pid_t child = fork();
	if (!child)
		run_child(saver, target);
	if (child < 0)
		set_problem(saver->result, "no process could be started for it");
	saver->child = child < 0 ? 0 : child;
}

static void reap(struct bh_saver *saver, int flags, const char *reason)
{
	int status = 0;
	if (!saver->child || !waitpid(saver->child, &status, flags))
		return;
	saver->child = 0;
	if (saver->result->is_saved || *saver->result->problem)
		return;
	BH_AUTO_FREE char *failure =
		bh_format("the save ended with %s %d", WIFEXITED(status) ? "status" : "signal",
			  WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status));
	set_problem(saver->result,
		    WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL ? reason : failure);
}

void bh_saver_cancel(struct bh_saver *saver, const char *reason)
{
	if (saver->child)
		kill(saver->child, SIGKILL);
	reap(saver, 0, reason);
}

const struct bh_save_result *bh_saver_collect(struct bh_saver *saver)
{
	reap(saver, WNOHANG, "the save was killed, perhaps for want of memory");
	if (saver->child && bh_room_free_bytes() < ROOM_TO_GO_ON)
		bh_saver_cancel(saver, "memory ran short, and the node needs it");
	if (!saver->is_busy || saver->child)
		return NULL;
	saver->is_busy = false;
	return saver->result;
}

void bh_saver_deinit(struct bh_saver *saver)
{
	bh_saver_cancel(saver, "");
	if (saver->result)
		munmap(saver->result, sizeof(*saver->result));
}
