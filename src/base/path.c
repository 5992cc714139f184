#include "base/path.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#define MOST_LINKS 40           // the kernel's limit, which also bounds the recursion here
#define FOLLOWS_NO_LINKS 0x2000 // ST_NOSYMFOLLOW, of a mount
#define HOLD (O_PATH | O_CLOEXEC)

struct walk {
	bool is_writing;
	int root;                  // that of the program whose files we have entered, or -1
	char *root_path;           // and how we reach it
	unsigned link_count;       // followed so far
	unsigned foreign_count;    // of the links that are being followed now
	struct bh_error **refusal; // gets the reason if a link is not trusted; may be NULL
};

// What is done with a link.
enum position {
	IN_THE_MIDDLE,
	FOLLOWED_AT_END,
	KEPT_AT_END
};

static const struct bh_location nowhere = {.folder = -1, .file = -1};

static bool fail(int cause)
{
	errno = cause;
	return false;
}

static void release(int fd)
{
	int cause = errno;
	if (fd >= 0)
		close(fd);
	errno = cause;
}

static int duplicate(int fd)
{
	return fcntl(fd, F_DUPFD_CLOEXEC, 0);
}

void bh_location_deinit(struct bh_location *place)
{
	release(place->folder);
	release(place->file);
	free(place->name);
	free(place->path);
	*place = nowhere;
}

static bool are_same(int a, int b)
{
	struct stat first;
	struct stat second;
	return !fstat(a, &first) && !fstat(b, &second) && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

static bool is_in_proc(int fd)
{
	struct statfs system;
	return !fstatfs(fd, &system) && system.f_type == PROC_SUPER_MAGIC;
}

// A folder can be moved out of the root while we stand in it.
static bool is_within(int folder, int root)
{
	int at = duplicate(folder);
	for (int depth = 0; at >= 0 && depth < PATH_MAX && !are_same(at, root); depth++) {
		int above = openat(at, "..", HOLD);
		bool is_top = are_same(at, above);
		release(at);
		at = above;
		if (is_top)
			break;
	}
	bool is_found = are_same(at, root);
	release(at);
	return is_found;
}

// In a user namespace the machine's root has another number, which is that of the owner of "/".
static bool is_stranger_to_root(uid_t owner)
{
	struct stat top;
	return !geteuid() && owner && (stat("/", &top) || owner != top.st_uid);
}

static bool is_protected(const struct bh_location *place)
{
	struct stat folder;
	uid_t owner = place->status.st_uid;
	return fstat(place->folder, &folder) ||
	       (folder.st_mode & S_ISVTX && folder.st_mode & S_IWOTH && owner != geteuid() &&
		owner != folder.st_uid);
}

bool bh_location_is_foreign(const struct bh_location *place)
{
	return !place->is_descriptor && S_ISFIFO(place->status.st_mode) &&
	       (is_stranger_to_root(place->status.st_uid) || is_protected(place));
}

static bool belongs_to(const struct bh_location *place, uid_t user)
{
	struct stat folder;
	return (place->file >= 0 && place->status.st_uid == user) ||
	       (strcmp(place->name, "..") != 0 && !fstat(place->folder, &folder) &&
		folder.st_uid == user);
}

static bool is_special(const struct bh_location *place)
{
	return place->file >= 0 && !S_ISREG(place->status.st_mode) &&
	       !S_ISDIR(place->status.st_mode);
}

static bool refuse(struct walk *walk, const struct bh_location *link, const char *why)
{
	if (walk->refusal)
		*walk->refusal = bh_error_hint(
			bh_error_create(BH_FAILED,
					"permission denied (%s is a link of user #%u %s)",
					link->path, link->status.st_uid, why),
			"If you trust the link, give the path that it leads to.");
	return fail(EACCES);
}

// Such a link leads to a thing and not to a name, so only the kernel can follow it.
static bool follow_in_proc(struct walk *walk, struct bh_location *place)
{
	if (walk->foreign_count)
		return fail(EACCES);
	if (!strcmp(place->name, "root") || !strcmp(place->name, "cwd")) {
		walk->root = openat(place->folder, "root", HOLD);
		if (walk->root < 0)
			return false;
		walk->root_path = bh_format(
			"%.*sroot", (int)(strlen(place->path) - strlen(place->name)), place->path);
	}
	release(place->file);
	place->file = openat(place->folder, place->name, HOLD);
	place->is_descriptor = true;
	return place->file >= 0 && !fstat(place->file, &place->status);
}

static bool walk_path(struct walk *walk, const struct bh_location *link, const char *path,
		      enum position end, struct bh_location *place);

// NOLINTNEXTLINE(misc-no-recursion)
static bool follow(struct walk *walk, enum position position, struct bh_location *place)
{
	struct statfs system;
	if (fstatfs(place->file, &system))
		return false;
	if (++walk->link_count > MOST_LINKS || system.f_flags & FOLLOWS_NO_LINKS)
		return fail(ELOOP);
	if (system.f_type == PROC_SUPER_MAGIC && walk->root < 0)
		return follow_in_proc(walk, place);
	if (position == FOLLOWED_AT_END && is_protected(place))
		return refuse(walk, place, "in a folder that all users share");
	BH_AUTO_FREE char *target = bh_alloc(PATH_MAX + 1, 1);
	if (readlinkat(place->file, "", target, PATH_MAX) < 0)
		return false;
	struct bh_location link = *place;
	*place = nowhere;
	bool is_foreign = is_stranger_to_root(link.status.st_uid);
	walk->foreign_count += is_foreign;
	bool is_found = walk_path(walk, &link, target, position, place);
	walk->foreign_count -= is_foreign;
	if (is_found && is_foreign && (walk->is_writing || is_special(place)) &&
	    !belongs_to(place, link.status.st_uid))
		is_found = refuse(walk, &link, "to a place that is not that user's");
	bh_location_deinit(&link);
	return is_found;
}

// Fills in the file of a place that has a folder and a name.
static bool look_up(const struct walk *walk, struct bh_location *place)
{
	bool is_up = walk->root >= 0 && !strcmp(place->name, "..");
	const char *name = is_up && are_same(place->folder, walk->root) ? "." : place->name;
	// Without O_DIRECTORY, a folder that is mounted on demand would not be.
	place->file = openat(place->folder, name, HOLD | O_NOFOLLOW | O_DIRECTORY);
	if (place->file < 0 && errno == ENOTDIR)
		place->file = openat(place->folder, name, HOLD | O_NOFOLLOW);
	if (place->file < 0)
		return errno == ENOENT;
	if (is_up && !is_within(place->file, walk->root))
		return fail(EXDEV);
	return !fstat(place->file, &place->status);
}

static int open_start(const struct walk *walk, const struct bh_location *link, const char *path)
{
	if (*path == '/')
		return walk->root >= 0 ? duplicate(walk->root) : open("/", HOLD);
	return link ? duplicate(link->folder) : open(".", HOLD);
}

// What comes before `path` when it is spelled from where we stand. `link` is NULL or holds it.
static char *spell_start(const struct walk *walk, const struct bh_location *link, const char *path)
{
	if (*path == '/' && walk->root >= 0)
		return bh_format("%s", walk->root_path);
	const char *slash = link && *path != '/' ? strrchr(link->path, '/') : NULL;
	return bh_format("%.*s", slash ? (int)(slash + 1 - link->path) : 0,
			 slash ? link->path : "");
}

// NOLINTNEXTLINE(misc-no-recursion)
static bool walk_path(struct walk *walk, const struct bh_location *link, const char *path,
		      enum position end, struct bh_location *place)
{
	BH_AUTO_FREE char *start = spell_start(walk, link, path);
	place->file = *path ? open_start(walk, link, path) : -1;
	if (place->file < 0)
		return *path ? false : fail(ENOENT);
	for (const char *at = path; *at;) {
		if (place->file < 0)
			return fail(ENOENT);
		at += strspn(at, "/");
		int size = (int)strcspn(at, "/");
		int folder = place->file;
		place->file = -1;
		bh_location_deinit(place);
		place->folder = folder;
		place->name = size ? bh_format("%.*s", size, at) : bh_format(".");
		at += size;
		place->path = bh_format("%s%.*s", start, (int)(at - path), path);
		enum position position = *at ? IN_THE_MIDDLE : end;
		if (!look_up(walk, place) ||
		    (S_ISLNK(place->status.st_mode) && position != KEPT_AT_END &&
		     !follow(walk, position, place)))
			return false;
	}
	return true;
}

static bool find(struct walk *walk, const char *path, enum position end, struct bh_location *place)
{
	walk->root = -1;
	*place = nowhere;
	bool is_found = walk_path(walk, NULL, path, end, place);
	// Some of the kernel's files look plain, but reading them takes what they hold.
	if (is_found && walk->root >= 0 && is_in_proc(place->file))
		is_found = fail(EACCES);
	release(walk->root);
	free(walk->root_path);
	if (!is_found)
		bh_location_deinit(place);
	return is_found;
}

struct bh_error *bh_location_init(struct bh_location *place, const char *path,
				  enum bh_last_link last)
{
	struct bh_error *refusal = NULL;
	if (find(&(struct walk){.is_writing = true, .refusal = &refusal}, path,
		 last == BH_FOLLOW_LINK ? FOLLOWED_AT_END : KEPT_AT_END, place))
		return NULL;
	return refusal ? refusal : bh_error_create(BH_FAILED, "%s", strerror(errno));
}

static bool find_to_read(const char *path, struct bh_location *place)
{
	return find(&(struct walk){0}, path, FOLLOWED_AT_END, place);
}

static bool find_own(const char *path, struct bh_location *place)
{
	return find(&(struct walk){.is_writing = true}, path, KEPT_AT_END, place);
}

int bh_reopen(int fd, int flags)
{
	char path[32];
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	return open(path, flags | O_CLOEXEC | O_NOCTTY);
}

char *bh_path_of(int fd)
{
	BH_AUTO_FREE char *link = bh_format("/proc/self/fd/%d", fd);
	char path[PATH_MAX];
	ssize_t size = readlink(link, path, sizeof(path));
	return size > 0 ? bh_format("%.*s", (int)size, path) : NULL;
}

static int open_plain(const struct bh_location *place, int flags)
{
	if (place->file >= 0 && S_ISREG(place->status.st_mode))
		return bh_reopen(place->file, flags);
	errno = place->file < 0 ? ENOENT : S_ISDIR(place->status.st_mode) ? EISDIR : EINVAL;
	return -1;
}

int bh_path_read(const char *path)
{
	struct bh_location place;
	int fd = find_to_read(path, &place) ? open_plain(&place, O_RDONLY | O_NONBLOCK) : -1;
	bh_location_deinit(&place);
	return fd;
}

int bh_path_read_any(const char *path)
{
	struct bh_location place;
	int flags = O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
	if (!find_to_read(path, &place))
		return -1;
	int fd = place.is_descriptor ? bh_reopen(place.file, flags)
				     : openat(place.folder, place.name, flags | O_NOFOLLOW);
	bh_location_deinit(&place);
	return fd;
}

int bh_path_hold(int root, int folder, const char *path)
{
	struct bh_location place = nowhere;
	char none[] = "";
	bool is_found = root >= 0 &&
			walk_path(&(struct walk){.root = root, .root_path = none},
				  &(struct bh_location){.folder = folder, .path = none}, path,
				  FOLLOWED_AT_END, &place) &&
			place.file >= 0;
	int file = is_found ? duplicate(place.file) : -1;
	bh_location_deinit(&place);
	return file;
}

int bh_path_create(const char *path, int flags)
{
	struct bh_location place;
	if (!find_own(path, &place))
		return -1;
	int fd = openat(place.folder, place.name, flags | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0 && errno == EEXIST && !(flags & O_EXCL)) {
		release(place.file);
		fd = look_up(&(struct walk){.root = -1}, &place) ? open_plain(&place, flags) : -1;
	}
	bh_location_deinit(&place);
	return fd;
}

bool bh_path_remove(const char *path)
{
	struct bh_location place;
	bool is_done = find_own(path, &place) && !unlinkat(place.folder, place.name, 0);
	bh_location_deinit(&place);
	return is_done;
}

bool bh_path_rename(const char *path, const char *name)
{
	struct bh_location place;
	bool is_done =
		find_own(path, &place) && !renameat(place.folder, place.name, place.folder, name);
	bh_location_deinit(&place);
	return is_done;
}

static struct bh_error *find_folder(struct bh_location *place, const char *path)
{
	BH_AUTO_FREE char *bare = bh_format("%s", path);
	for (size_t size = strlen(bare); size > 1 && bare[size - 1] == '/'; size--)
		bare[size - 1] = '\0';
	return bh_location_init(place, bare, BH_FOLLOW_LINK);
}

struct bh_error *bh_path_make_folder(const char *path, bool *is_new)
{
	struct bh_location place;
	struct bh_error *error = find_folder(&place, path);
	bool is_made = place.name && place.file < 0 && !mkdirat(place.folder, place.name, 0700);
	if (error)
		bh_error_wrap(error, "cannot create the folder %s", path);
	else if (place.file < 0 && !is_made && errno != EEXIST)
		error = bh_error_system("cannot create the folder %s", path);
	else if (place.file >= 0 && !S_ISDIR(place.status.st_mode))
		error = bh_error_create(BH_FAILED, "%s is not a folder", path);
	if (is_new)
		*is_new = is_made;
	bh_location_deinit(&place);
	return error;
}

void bh_path_remove_folder(const char *path)
{
	struct bh_location place;
	bh_error_destroy(find_folder(&place, path));
	if (place.name)
		unlinkat(place.folder, place.name, AT_REMOVEDIR);
	bh_location_deinit(&place);
}
