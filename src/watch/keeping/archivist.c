#include "watch/keeping/archivist.h"

#include "base/file.h"
#include "os/room.h"
#include "watch/keeping/history.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define WAITING_SHARE 3           // of the ring, that is not in the history when work begins
#define ROOM_BYTES (128 * BH_MIB) // of free memory, to begin

// The history, and then the closed segments that it lacks, until they come to `most_bytes`. Returns
// their size.
static uint64_t list_work(const struct bh_archivist *archivist, uint64_t most_bytes,
			  bh_folder_files *work)
{
	bh_folder_files files = {0};
	uint64_t bytes = 0;
	bh_error_destroy(bh_folder_list(archivist->ring->folder, &files));
	work->count = 0;
	BH_EACH(file, files) {
		if (file->kind == BH_HISTORY)
			BH_PUSH(*work, *file);
	}
	uint64_t done = work->count ? BH_LAST(*work).number : 0;
	BH_EACH(file, files) {
		uint64_t size = bh_round_up(bh_max(file->size_bytes, 1), 4 * BH_KIB);
		if (file->kind != BH_SEGMENT || file->number <= done ||
		    file->number >= archivist->segment)
			continue;
		if (bytes && bytes + size > most_bytes)
			break;
		BH_PUSH(*work, *file);
		bytes += size;
	}
	free(files.at);
	return bytes;
}

static struct bh_error *absorb(const struct bh_archivist *archivist, const bh_folder_files *work)
{
	const char *folder = archivist->ring->folder;
	struct bh_recording *recording = NULL;
	BH_AUTO_TEXT bh_text lines = {0};
	struct bh_error *error = bh_recording_read_files(folder, work, &recording);
	if (!error)
		bh_write_history(&lines, recording, archivist->most_bytes);
	bh_recording_destroy(recording);
	BH_TRY(error);
	BH_AUTO_FREE char *path = bh_folder_path(folder, BH_HISTORY, BH_LAST(*work).number);
	BH_TRY(bh_file_replace(path, (struct bh_bytes){lines.at, lines.count}, 0));
	BH_EACH(file, *work) {
		BH_AUTO_FREE char *old = bh_folder_path(folder, file->kind, file->number);
		if (file->kind == BH_HISTORY)
			bh_path_remove(old);
	}
	return NULL;
}

// It must not outlive the recorder, whose lock keeps others out of the folder.
static _Noreturn void run_child(const struct bh_archivist *archivist, pid_t parent)
{
	bh_folder_files work = {0};
	archivist->enter_child();
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	(void)!nice(19);
	while (getppid() == parent &&
	       list_work(archivist, archivist->ring->most_bytes / BH_SEGMENT_SHARE, &work)) {
		if (absorb(archivist, &work))
			_exit(1);
	}
	_exit(0);
}

void bh_archivist_tend(struct bh_archivist *archivist, bool may_begin)
{
	if (archivist->child && waitpid(archivist->child, NULL, WNOHANG))
		archivist->child = 0;
	if (archivist->child || !may_begin || archivist->segment == archivist->ring->number)
		return;
	archivist->segment = archivist->ring->number;
	bh_folder_files work = {0};
	uint64_t waiting_bytes = list_work(archivist, UINT64_MAX, &work);
	free(work.at);
	if (waiting_bytes < archivist->ring->most_bytes / WAITING_SHARE ||
	    bh_room_free_bytes() < ROOM_BYTES)
		return;
	pid_t parent = getpid();
	pid_t child = fork();
	if (!child)
		run_child(archivist, parent);
	archivist->child = child < 0 ? 0 : child;
}

void bh_archivist_deinit(struct bh_archivist *archivist)
{
	while (archivist->child && waitpid(archivist->child, NULL, 0) < 0 && errno == EINTR)
		;
}
