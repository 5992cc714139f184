#include "watch/recording/ring.h"

#include "base/file.h"
#include "base/utf8.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEGMENT_SHARE 8 // of the ring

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

static void add_line(bh_text *lines, const json_t *object)
{
	BH_AUTO_FREE char *text = json_dumps(object, JSON_COMPACT);
	if (!text)
		bh_out_of_memory(0);
	bh_line_seal(lines, text);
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
	uint64_t total_bytes = ring->most_bytes / SEGMENT_SHARE;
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
		ring->number = file->kind == BH_SEGMENT ? file->number : ring->number;
	BH_AUTO_FREE char *path = bh_folder_path(ring->folder, BH_SEGMENT, ring->number + 1);
	ring->fd = bh_path_create(path, O_WRONLY | O_EXCL | O_APPEND);
	if (ring->fd < 0)
		return bh_error_system("cannot write in %s", ring->folder);
	BH_AUTO_TEXT bh_text line = {0};
	add_line(&line, ring->start);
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
	       ring->size_bytes + lines->count <= ring->most_bytes / SEGMENT_SHARE;
}

struct bh_error *bh_ring_add_event(struct bh_ring *ring, const json_t *event)
{
	BH_AUTO_TEXT bh_text line = {0};
	add_line(&line, event);
	if (!fits(ring, &line))
		BH_TRY(rotate(ring));
	return append(ring, &line);
}

struct speller {
	struct bh_ring *ring;
	struct bh_node *node;
	bh_text *lines;
};

// What is unknown is left out.
static void set_number(json_t *object, const char *key, uint64_t number)
{
	if (number != BH_UNKNOWN)
		json_object_set_new(object, key, json_integer((json_int_t)number));
}

static json_t *atom_value(const struct speller *speller, bh_term atom)
{
	return bh_name_to_json(speller->node, (struct bh_style){0}, atom);
}

// Defines it first, unless this segment has done so.
static uint64_t stack_number(const struct speller *speller, const struct bh_site *const *sites,
			     size_t count)
{
	json_auto_t *frames = json_array();
	for (size_t i = 0; i < count; i++)
		json_array_append_new(
			frames, bh_site_to_json(speller->node, (struct bh_style){0}, sites[i]));
	BH_AUTO_FREE char *text = json_dumps(frames, JSON_COMPACT);
	if (!text)
		bh_out_of_memory(0);
	uint64_t *number = bh_map_at(&speller->ring->stacks, bh_text_key(text));
	if (!*number) {
		*number = speller->ring->stacks.count;
		json_auto_t *line = json_pack("{s:s, s:I, s:O}", "event", "stack", "id",
					      (json_int_t)*number, "frames", frames);
		add_line(speller->lines, line);
	}
	return *number;
}

static json_t *process_value(const struct speller *speller,
			     const struct bh_sampled_process *process)
{
	json_t *row = json_pack("{s:s}", "pid", bh_show_pid(speller->node, process->pid).text);
	if (process->name)
		json_object_set_new(row, "name", atom_value(speller, process->name));
	set_number(row, "heap_bytes", process->heap_bytes);
	set_number(row, "binary_bytes", process->binary_bytes);
	set_number(row, "message_count", process->message_count);
	if (process->initial_call)
		set_number(row, "initial_call", stack_number(speller, &process->initial_call, 1));
	if (process->stack)
		set_number(row, "stack",
			   stack_number(speller, process->stack->frames, process->stack->count));
	return row;
}

static void add_lists(const struct speller *speller, const struct bh_sample *sample, json_t *line)
{
	json_t *allocators = json_array();
	json_t *processes = json_array();
	json_t *tables = json_array();
	BH_EACH(allocator, sample->allocators)
		json_array_append_new(
			allocators, json_pack("{s:o, s:I, s:I}", "name",
					      bh_json_text(bh_bytes_of(allocator->name)),
					      "carrier_bytes", (json_int_t)allocator->carrier_bytes,
					      "block_bytes", (json_int_t)allocator->block_bytes));
	BH_EACH(process, sample->processes)
		json_array_append_new(processes, process_value(speller, process));
	BH_EACH(table, sample->tables)
		json_array_append_new(tables,
				      json_pack("{s:s, s:o, s:s, s:I, s:I}", "id", table->id,
						"name", atom_value(speller, table->name), "owner",
						bh_show_pid(speller->node, table->owner).text,
						"row_count", (json_int_t)table->row_count,
						"memory_bytes", (json_int_t)table->memory_bytes));
	json_object_set_new(line, "allocators", allocators);
	json_object_set_new(line, "processes", processes);
	json_object_set_new(line, "tables", tables);
}

static void add_sample(const struct speller *speller, const struct bh_sample *sample)
{
	json_auto_t *line = json_pack("{s:s}", "event", "sample");
	set_number(line, "time_ms", sample->time_ms);
	set_number(line, "rss_bytes", sample->rss_bytes);
	set_number(line, "limit_bytes", sample->limit_bytes);
	set_number(line, "room_bytes", sample->room_bytes);
	set_number(line, "process_count", sample->process_count);
	set_number(line, "heap_bytes", sample->heap_bytes);
	set_number(line, "unlisted_heap_bytes", sample->unlisted_heap_bytes);
	set_number(line, "unlisted_message_count", sample->unlisted_message_count);
	set_number(line, "unlisted_table_bytes", sample->unlisted_table_bytes);
	if (bh_sample_is_full(sample))
		add_lists(speller, sample, line);
	add_line(speller->lines, line);
}

struct bh_error *bh_ring_add_sample(struct bh_ring *ring, struct bh_node *node,
				    const struct bh_sample *sample)
{
	BH_AUTO_TEXT bh_text lines = {0};
	const struct speller speller = {.ring = ring, .node = node, .lines = &lines};
	add_sample(&speller, sample);
	if (!fits(ring, &lines)) {
		// A segment stands alone, so its stacks are defined anew.
		BH_TRY(rotate(ring));
		lines.count = 0;
		add_sample(&speller, sample);
	}
	return append(ring, &lines);
}
