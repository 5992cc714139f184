// Follows a path that someone else may be able to change, such as the node's user when we are root.
// It goes one name at a time and holds on to each, so what was checked is what is then used.
//
// - In a sticky folder that all can write, a link at the end of a path is followed only if it is
//   ours or the folder owner's. This is the kernel's fs.protected_symlinks, whatever that is set
//   to.
// - To write, or to reach a device or a FIFO, root follows another user's link only to what is that
//   user's own or lies in a folder that is.
// - Past /proc/PID/root or /proc/PID/cwd, links and ".." stay within that program's root.
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <sys/stat.h>

// Where a path leads. The descriptors are O_PATH ones, so nothing has been opened for use.
struct bh_location {
	int folder;
	char *name;         // in the folder
	char *path;         // for messages: the one given, or that of a link's target
	int file;           // -1 if nothing has that name
	struct stat status; // of the file
	bool is_descriptor; // the name is a link such as /proc/self/fd/1, and `file` is its target
};

enum bh_last_link {
	BH_FOLLOW_LINK, // for a name that the user gave
	BH_KEEP_LINK,   // for a name that we chose, which is to be replaced or removed
};

// Finds a place to write. The error says only why not, for the caller to wrap.
struct bh_error *bh_location_init(struct bh_location *place, const char *path,
				  enum bh_last_link last);
void bh_location_deinit(struct bh_location *place);
// Root would give away what it writes, or wait for ever, if it opened another user's FIFO.
bool bh_location_is_foreign(const struct bh_location *place);

// Opens the very file that a descriptor is of, with other flags.
int bh_reopen(int fd, int flags);
char *bh_path_of(int fd); // as the kernel names it, or NULL

// Opens a plain file for reading, or gives -1 and sets errno. Merely opening a device or a FIFO can
// have effects, so those give EINVAL.
int bh_path_read(const char *path);
// The same for a source, which may also be a pipe or a terminal. Opening it does not block.
int bh_path_read_any(const char *path);
// Looks up a path of a program that may have ended, by descriptors of its root and working folder.
// Gives an O_PATH descriptor, or -1.
int bh_path_hold(int root, int folder, const char *path);

// These act on a name that we chose, and follow no link that has it. They set errno.
int bh_path_create(const char *path, int flags); // a plain file of mode 0600
bool bh_path_remove(const char *path);
bool bh_path_rename(const char *path, const char *name); // within its folder

// Makes a folder of mode 0700, unless there is one. `is_new` may be NULL.
struct bh_error *bh_path_make_folder(const char *path, bool *is_new);
void bh_path_remove_folder(const char *path); // if it is empty
