#include "watch/recording/ring.h"

#include "base/file.h"
#include "watch/recording/lines.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

// Unlike flock, this kind is not handed down to a child, and it tells who has it.
static struct bh_error *take_lock(struct bh_ring *ring)
{
	BH_AUTO_FREE char *path = bh_format("%s/" BH_LOCK_NAME, ring->folder);
	struct flock lock = {.l_type = F_WRLCK};
	ring->lock = bh_path_create(path, O_RDWR);
	if (ring->lock < 0)
		return bh_error_system("cannot write in %s", ring->folder);
	if (!fcntl(ring->lock, F_SETLK, &lock))
		return NULL;
	if ((errno != EAGAIN && errno != EACCES) || fcntl(ring->lock, F_GETLK, &lock))
		return bh_error_system("cannot lock %s", path);
	BH_AUTO_FREE char *who = lock.l_pid > 0 ? bh_format(" (pid %d)", lock.l_pid) : NULL;
	return bh_error_hint(bh_error_create(BH_FAILED, "another recorder%s is writing in %s",
					     who ? who : "", ring->folder),
			     "Give each recorder a folder of its own.");
}

struct bh_error *bh_ring_init(struct bh_ring *ring, const char *folder, uint64_t most_bytes)
{
	*ring = (struct bh_ring){.folder = folder, .most_bytes = most_bytes, .lock = -1, .fd = -1};
	BH_TRY(bh_path_make_folder(folder, NULL));
	return take_lock(ring);
}

// The page cache is charged to a cgroup that the node may share.
static void close_segment(struct bh_ring *ring)
{
	if (ring->fd >= 0) {
		posix_fadvise(ring->fd, 0, 0, POSIX_FADV_DONTNEED);
		close(ring->fd);
	}
	ring->fd = -1;
	bh_map_deinit(&ring->stacks);
}

void bh_ring_flush(const struct bh_ring *ring)
{
	if (ring->fd >= 0)
		fdatasync(ring->fd);
}

void bh_ring_deinit(struct bh_ring *ring)
{
	close_segment(ring);
	if (ring->lock >= 0)
		close(ring->lock);
	json_decref(ring->start);
}

static struct bh_error *append(struct bh_ring *ring, const bh_text *lines)
{
	if (bh_file_write(ring->fd, lines->at, lines->count)) {
		ring->size_bytes += lines->count;
		return NULL;
	}
	struct bh_error *error = bh_error_system("cannot write in %s", ring->folder);
	// Whichever stacks those lines defined are lost with them.
	bh_map_deinit(&ring->stacks);
	if (ftruncate(ring->fd, (off_t)ring->size_bytes))
		close_segment(ring);
	return error;
}

// Leaves room for the open segment to fill up.
static void drop_oldest(const struct bh_ring *ring, const bh_folder_files *files)
{
	uint64_t total_bytes = ring->most_bytes / BH_SEGMENT_SHARE;
	for (size_t i = files->count; i--;) {
		const struct bh_folder_file *file = &files->at[i];
		if (file->kind != BH_SEGMENT)
			continue;
		total_bytes += bh_round_up(file->size_bytes, 4 * BH_KIB);
		BH_AUTO_FREE char *path = bh_folder_path(ring->folder, file->kind, file->number);
		if (total_bytes > ring->most_bytes)
			bh_path_remove(path);
	}
}

static struct bh_error *open_segment(struct bh_ring *ring, const bh_folder_files *files)
{
	BH_EACH(file, *files)
		ring->number = bh_is_snapshot(file) ? ring->number : file->number;
	BH_AUTO_FREE char *path = bh_folder_path(ring->folder, BH_SEGMENT, ++ring->number);
	ring->fd = bh_path_create(path, O_WRONLY | O_EXCL | O_APPEND);
	if (ring->fd < 0)
		return bh_error_system("cannot write in %s", ring->folder);
	BH_AUTO_TEXT bh_text line = {0};
	bh_lines_add(&line, ring->start);
	ring->size_bytes = 0;
	struct bh_error *error = append(ring, &line);
	if (error) {
		close_segment(ring);
		bh_path_remove(path);
	} else {
		drop_oldest(ring, files);
	}
	return error;
}

static struct bh_error *rotate(struct bh_ring *ring)
{
	bh_folder_files files = {0};
	close_segment(ring);
	struct bh_error *error = bh_folder_list(ring->folder, &files);
	error = error ? bh_error_wrap(error, "%s", ring->folder) : open_segment(ring, &files);
	free(files.at);
	return error;
}

struct bh_error *bh_ring_begin(struct bh_ring *ring, json_t *start)
{
	json_decref(ring->start);
	ring->start = json_incref(start);
	return rotate(ring);
}

// Someone who clears the folder out would otherwise have us write to a file that has no name.
static bool fits(const struct bh_ring *ring, const bh_text *lines)
{
	struct stat status;
	return ring->fd >= 0 && !fstat(ring->fd, &status) && status.st_nlink &&
	       ring->size_bytes + lines->count <= ring->most_bytes / BH_SEGMENT_SHARE;
}

struct bh_error *bh_ring_add_event(struct bh_ring *ring, const json_t *event)
{
	BH_AUTO_TEXT bh_text line = {0};
	bh_lines_add(&line, event);
	if (!fits(ring, &line))
		BH_TRY(rotate(ring));
	return append(ring, &line);
}

struct bh_error *bh_ring_add_sample(struct bh_ring *ring, struct bh_node *node,
				    const struct bh_sample *sample)
{
	BH_AUTO_TEXT bh_text lines = {0};
	bh_lines_add_sample(&lines, &ring->stacks, node, sample);
	if (!fits(ring, &lines)) {
		// A segment stands alone, so its stacks are defined anew.
		BH_TRY(rotate(ring));
		lines.count = 0;
		bh_lines_add_sample(&lines, &ring->stacks, node, sample);
	}
	return append(ring, &lines);
}
