// The VM has a flag for this, but no symbol or shape by which to find it. So we go by what the
// kernel shows of erl_crash_dump_v: it opens the file, and at once installs a handler for the
// signal with which it suspends the schedulers. A NIF could do either, so the file has to be the
// dump.
#include "erts/dumping.h"

#include "base/path.h"
#include "base/units.h"
#include "erts/environment.h"
#include "os/executable.h"
#include "os/procfs.h"
#include "os/whereabouts.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

// SIGRTMIN + 1, which is 35 with glibc and 36 with musl.
#define SUSPEND_SIGNALS ((uint64_t)3 << 34)
#define OPEN_FLAGS (O_WRONLY | O_CREAT | O_TRUNC)
#define OPEN_MODE 0640
// The VM keeps one descriptor from its start, and closes it to make room for the dump's.
#define MOST_DESCRIPTORS 1024
#define FIRST_LINE "=erl_crash_dump:"
#define FRESH_SECONDS 10

struct suspect {
	pid_t pid;
	struct bh_live live;
	char *name;               // of its dump, as it would open it
	struct bh_location place; // where that leads now
};

static bool catches_suspend_signal(pid_t pid)
{
	return bh_known(bh_procfs_status(pid, "SigCgt:", 0, 16)) & SUSPEND_SIGNALS;
}

// The address of the name, if a thread waits to open a file as the dump is opened. That lasts if it
// is a FIFO that nobody reads yet, or lies on a slow file system.
static bh_addr name_in_call(pid_t pid, pid_t thread)
{
	BH_AUTO_FREE char *file = bh_format("task/%d/syscall", thread);
	BH_AUTO_TEXT bh_text text = {0};
	uint64_t words[5];
	if (!bh_procfs_load(pid, file, &text))
		return 0;
	char *at = (char *)bh_text_string(&text);
	for (size_t i = 0; i < BH_COUNT(words); i++)
		words[i] = strtoull(at, &at, 0);
	const uint64_t *arguments = words[0] == SYS_openat ? &words[2] : NULL;
#ifdef SYS_open
	arguments = words[0] == SYS_open ? &words[1] : arguments;
#endif
	return arguments && (arguments[1] & (O_ACCMODE | OPEN_FLAGS)) == OPEN_FLAGS &&
			       (uint32_t)arguments[2] == OPEN_MODE
		       ? arguments[0]
		       : 0;
}

static void list_names_in_calls(pid_t pid, bh_words *names)
{
	bh_threads threads = {0};
	bh_procfs_threads(pid, &threads);
	BH_EACH(thread, threads) {
		bh_addr name = name_in_call(pid, thread->id);
		if (name)
			BH_PUSH(*names, name);
	}
	free(threads.at);
}

// Some names lead to the descriptors of whoever follows them.
static char *name_from_here(pid_t pid, const char *name)
{
	static const char *const own[][2] = {{"/dev/stdout", "1"},
					     {"/dev/stderr", "2"},
					     {"/dev/fd/", ""},
					     {"/proc/self/fd/", ""}};
	for (size_t i = 0; i < BH_COUNT(own); i++) {
		if (bh_starts_with(name, own[i][0]))
			return bh_format("/proc/%d/fd/%s%s", pid, own[i][1],
					 name + strlen(own[i][0]));
	}
	return bh_format("/proc/%d/%s%s", pid, *name == '/' ? "root" : "cwd/", name);
}

static void suspect_init(struct suspect *suspect, pid_t pid)
{
	struct bh_executable executable = {0};
	*suspect = (struct suspect){.pid = pid};
	struct bh_error *error = bh_live_init(&suspect->live, pid);
	if (!error)
		error = bh_executable_init(&executable, pid);
	if (!error)
		suspect->name = bh_environment_get(&suspect->live.memory, executable.data,
						   "ERL_CRASH_DUMP");
	if (!suspect->name)
		suspect->name = bh_format("erl_crash.dump");
	bh_error_destroy(error);
	bh_executable_deinit(&executable);
	BH_AUTO_FREE char *path = name_from_here(pid, suspect->name);
	bh_error_destroy(bh_location_init(&suspect->place, path, BH_FOLLOW_LINK));
}

static void suspect_deinit(struct suspect *suspect)
{
	bh_location_deinit(&suspect->place);
	bh_live_deinit(&suspect->live);
	free(suspect->name);
}

static bool begins_as_dump(int file, const struct stat *status)
{
	char start[sizeof(FIRST_LINE)] = "";
	// Files that the kernel makes up have no size, and reading one can have effects.
	int fd = S_ISREG(status->st_mode) && status->st_size
			 ? bh_reopen(file, O_RDONLY | O_NONBLOCK)
			 : -1;
	if (fd < 0)
		return false;
	bool is_dump = pread(fd, start, strlen(FIRST_LINE), 0) > 0 && !strcmp(start, FIRST_LINE);
	close(fd);
	return is_dump;
}

// By its name, or by its contents if it has been moved or deleted since.
static bool is_dump(const struct suspect *suspect, int file)
{
	const struct bh_location *place = &suspect->place;
	struct stat status;
	return !fstat(file, &status) &&
	       ((place->file >= 0 && status.st_dev == place->status.st_dev &&
		 status.st_ino == place->status.st_ino) ||
		begins_as_dump(file, &status));
}

static char *find_open_dump(const struct suspect *suspect)
{
	char *path = NULL;
	for (int number = STDERR_FILENO + 1; number < MOST_DESCRIPTORS && !path; number++) {
		BH_AUTO_FREE char *link = bh_format("/proc/%d/fd/%d", suspect->pid, number);
		struct stat status;
		// The link's permissions are those with which the file was opened.
		if (lstat(link, &status) || (status.st_mode & (S_IRUSR | S_IWUSR)) != S_IWUSR)
			continue;
		int file = open(link, O_PATH | O_CLOEXEC);
		if (file < 0)
			continue;
		if (is_dump(suspect, file) && !(path = bh_whereabouts(suspect->pid, file)))
			path = bh_format("%s", link);
		close(file);
	}
	return path;
}

// The VM has closed it and is about to exit, which takes long if it writes a core too.
static bool is_just_written(const struct suspect *suspect)
{
	const struct bh_location *place = &suspect->place;
	return place->file >= 0 && place->status.st_mtime + FRESH_SECONDS >= time(NULL) &&
	       begins_as_dump(place->file, &place->status);
}

static bool is_being_opened(struct suspect *suspect, const bh_words *names)
{
	char text[PATH_MAX];
	size_t size = strlen(suspect->name) + 1;
	BH_EACH(name, *names) {
		if (bh_read(&suspect->live.memory, *name, size, text) &&
		    !memcmp(text, suspect->name, size))
			return true;
	}
	return false;
}

static char *find_named_dump(const struct suspect *suspect)
{
	char *path =
		suspect->place.file < 0 ? NULL : bh_whereabouts(suspect->pid, suspect->place.file);
	return path ? path : name_from_here(suspect->pid, suspect->name);
}

char *bh_dumping_path(pid_t pid)
{
	// In the order of the VM's steps, so that the second look sees a dump that the first has
	// missed.
	bh_words names = {0};
	list_names_in_calls(pid, &names);
	bool has_opened = catches_suspend_signal(pid);
	if (!has_opened && !names.count)
		return NULL;
	struct suspect suspect;
	suspect_init(&suspect, pid);
	char *path = has_opened ? find_open_dump(&suspect) : NULL;
	if (!path && (has_opened ? is_just_written(&suspect) : is_being_opened(&suspect, &names)))
		path = find_named_dump(&suspect);
	suspect_deinit(&suspect);
	free(names.at);
	return path;
}

struct bh_error *bh_dumping_check(pid_t pid)
{
	BH_AUTO_FREE char *path = bh_dumping_path(pid);
	if (!path)
		return NULL;
	struct bh_error *error = bh_error_create(
		BH_FAILED, "pid %d is writing its crash dump to %s, and will then exit", pid, path);
	return bh_error_hint(error, "When it has, give beamheap that file.%s",
			     bh_starts_with(path, "/proc/")
				     ? " This path ends with the node, so look for it where the "
				       "node ran, or keep it open until then."
				     : "");
}
