#include "source/capture/freeze.h"

#include "base/budget.h"
#include "base/clock.h"
#include "os/procfs.h"

#include <sys/mman.h>

#define CHUNK_BYTES (256 * BH_KIB)
#define SCAN_BATCH 256
#define MOST_WATCHED 256
#define SETTLE_ROUNDS 6
#define SCHEDULER_PATIENCE (100 * BH_MS) // for the end of a time slice
#define NUDGE_TIME (15 * BH_US)
#define LOOK_INTERVAL (2 * BH_MS) // for threads that have left their system calls
#define UNSHED_BYTES BH_GIB       // waiting for the disk lengthens the freeze

uint64_t bh_freeze_announce(struct bh_capture *capture, uint64_t bytes)
{
	uint64_t expected_ns = 10 * BH_MS + bytes * (capture->log_folder ? 3 : 2) / 2;
	double cores = bh_pace_quota_cores();
	if (cores > 0 && cores < 1)
		expected_ns = (uint64_t)((double)expected_ns / cores);
	BH_AUTO_FREE char *notice =
		bh_format("freezing the node for about %s to copy %s",
			  bh_show_time(expected_ns).text, bh_show_size(bytes).text);
	capture->options.observer->notice(capture->options.observer, notice);
	return 5 * BH_SECOND + 10 * expected_ns;
}

// Counts those of the processes that are not still. If asked, lists those that may run soon.
static size_t count_moving(struct bh_capture *capture, const bh_words *addresses, bh_words *active)
{
	size_t size = capture->vm->profile.process_size;
	BH_AUTO_FREE char *headers = bh_resize(NULL, SCAN_BATCH, size);
	size_t moving = 0;
	for (size_t first = 0; first < addresses->count; first += SCAN_BATCH) {
		size_t count = bh_min(addresses->count - first, SCAN_BATCH);
		bh_pause_has_time(&capture->pauses, BH_FREEZE);
		bh_gather(capture->memory, addresses->at + first, count, size, headers);
		for (size_t i = 0; i < count; i++) {
			struct bh_header header = {.vm = capture->vm,
						   .address = addresses->at[first + i],
						   .bytes = headers + i * size};
			if (!bh_header_pid(&header))
				continue;
			bool is_moving = !bh_header_is_still(&header);
			moving += is_moving;
			if (active && (is_moving || (bh_header_is_active(&header) &&
						     active->count < MOST_WATCHED)))
				BH_PUSH(*active, header.address);
		}
	}
	return moving;
}

// Runs one thread alone until a process has come off it.
static void settle_thread(struct bh_capture *capture, uint32_t thread, const bh_words *watched,
			  uint64_t deadline_ns)
{
	struct bh_pauses *pauses = &capture->pauses;
	bool is_dirty =
		bh_thread_role(pauses->stop.threads.at[thread].name) == BH_DIRTY_CPU_SCHEDULER;
	if (!is_dirty)
		deadline_ns = bh_min(deadline_ns, bh_now_ns() + SCHEDULER_PATIENCE);
	size_t before = count_moving(capture, watched, NULL);
	const bh_ids only = {&thread, 1, 1};
	while (before && bh_now_ns() < deadline_ns && bh_pause_has_time(pauses, BH_FREEZE) &&
	       bh_hold_step(&pauses->stop.hold, &only, is_dirty ? BH_MS : NUDGE_TIME) &&
	       count_moving(capture, watched, NULL) >= before &&
	       bh_thread_stands(bh_hold_state(&pauses->stop.hold, thread)) &&
	       bh_hold_state(&pauses->stop.hold, thread) != BH_THREAD_ASLEEP)
		;
}

// A process that is running or collecting has part of its state in registers, or its heap in two
// places. One that cannot be brought to rest in time is reported with its sizes only.
static struct bh_error *settle(struct bh_capture *capture, uint64_t deadline_ns)
{
	bh_words addresses = {0};
	bh_words watched = {0};
	bh_ids awake = {0};
	struct bh_error *error = NULL;
	for (int round = 0; round < SETTLE_ROUNDS && !error && bh_now_ns() < deadline_ns; round++) {
		addresses.count = watched.count = 0;
		bh_hold_stop(&capture->pauses.stop.hold, NULL); // some may have left their calls
		error = bh_roots_list_processes(&capture->roots, capture->memory, &addresses);
		if (!count_moving(capture, &addresses, &watched))
			break;
		bh_pause_awake(&capture->pauses, true, true, &awake);
		BH_EACH(thread, awake)
			settle_thread(capture, *thread, &watched, deadline_ns);
	}
	free(addresses.at);
	free(watched.at);
	free(awake.at);
	return error;
}

// A sum over the threads that were left in their system calls. It changes if one of them goes to
// sleep again, or leaves its call and is stopped.
static uint64_t count_free_switches(const struct bh_pause *freeze)
{
	uint64_t count = 0;
	for (size_t i = 0; i < freeze->threads.count; i++) {
		if (bh_hold_state(&freeze->hold, i) == BH_THREAD_SPARED)
			count += 1 + bh_known(bh_procfs_status(freeze->threads.at[i].id,
							       "voluntary_ctxt_switches:", 0, 10));
	}
	return count;
}

// `*is_whole` stays false if the time runs out.
static struct bh_error *copy_pages(struct bh_capture *capture, struct bh_image *image,
				   bool *is_whole)
{
	struct bh_pause *freeze = &capture->pauses.stop;
	uint64_t next_look_ns = 0;
	BH_TRY(bh_pages_init_to_copy(&image->pages, capture->live.pid, capture->vm,
				     &capture->executable, capture->options.read_swapped));
	BH_AUTO_FREE char *chunk = bh_alloc(CHUNK_BYTES, 1);
	uint64_t offset = 0;
	uint64_t shed = 0;
	BH_EACH(run, image->pages.runs) {
		BH_PUSH(image->offsets, offset);
		for (uint64_t done = 0; done < run->source.size; done += CHUNK_BYTES) {
			size_t size = bh_min(run->source.size - done, CHUNK_BYTES);
			// A device's memory cannot be read this way, and is no part of the VM's.
			if (!bh_read(capture->memory, run->source.start + done, size, chunk))
				memset(chunk, 0, size);
			if (!bh_file_write(image->fd, chunk, size))
				return bh_error_system("cannot store the frozen memory");
			offset += size;
			if (capture->log_folder)
				bh_file_shed(image->fd, &shed,
					     bh_less(offset,
						     bh_min(UNSHED_BYTES, bh_budget_bytes() / 2)));
			if (!bh_pause_has_time(&capture->pauses, BH_FREEZE))
				return NULL;
			if (bh_now_ns() > next_look_ns) {
				bh_hold_stop(&freeze->hold, NULL);
				next_look_ns = bh_now_ns() + LOOK_INTERVAL;
			}
		}
	}
	*is_whole = true;
	return NULL;
}

static struct bh_error *open_store(struct bh_capture *capture, uint64_t bytes, int *fd)
{
	if (capture->log_folder)
		return bh_file_scratch(capture->log_folder, fd);
	uint64_t room = bh_min(capture->allowance.limit, bh_budget_room());
	if (bytes > room)
		return bh_error_hint(
			bh_error_create(BH_TOO_LARGE,
					"freezing needs %s of memory, and --max-memory leaves %s",
					bh_show_size(bytes).text, bh_show_size(room).text),
			"Raise --max-memory, or run `beamheap snap %d --freeze -o FILE` and read "
			"the snapshot elsewhere.",
			capture->live.pid);
	*fd = memfd_create("beamheap-image", MFD_CLOEXEC);
	return *fd < 0 ? bh_error_system("cannot store the frozen memory") : NULL;
}

struct bh_error *bh_capture_freeze(struct bh_capture *capture)
{
	struct bh_image *image = bh_image_create(capture->memory);
	capture->image = image;
	uint64_t bytes = bh_known(bh_procfs_bytes(capture->live.pid, "VmRSS:"));
	BH_TRY(open_store(capture, bytes, &image->fd));
	uint64_t limit_ns = bh_freeze_announce(capture, bytes);
	// Nothing may be printed until the end: whoever reads our output may be inside the node.
	BH_TRY(bh_freeze_begin(&capture->pauses, limit_ns));
	struct bh_error *error = settle(capture, bh_now_ns() + limit_ns / 3);
	bool is_whole = false;
	uint64_t switches = count_free_switches(&capture->pauses.stop);
	if (!error)
		error = copy_pages(capture, image, &is_whole);
	bh_hold_stop(&capture->pauses.stop.hold, NULL);
	capture->has_run_while_frozen = count_free_switches(&capture->pauses.stop) != switches;
	if (!(bh_pause_end(&capture->pauses, BH_FREEZE) && is_whole) && !error)
		error = bh_error_hint(
			bh_error_create(
				BH_FAILED,
				"the freeze was ended before the copy was whole: it took too long, "
				"beamheap was suspended, or its CPU quota ran out"),
			"The node is running. Try again, or without --freeze.");
	BH_TRY(bh_capture_explain(capture, error));
	capture->memory = capture->vm->node.memory = &image->memory;
	return NULL;
}
