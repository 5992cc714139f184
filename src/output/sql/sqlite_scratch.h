// A database in a file that has no name. SQLite itself opens files only by name, and in a folder
// that others can write, a name may become a link to something else before it does.
#pragma once

#include <sqlite3.h>

struct bh_sqlite_scratch {
	sqlite3_vfs system;
	char name[32]; // of the system
	int fd;
};

// Opens the file as a database, and returns SQLite's code. It can have no journal. The descriptor
// stays the caller's, and the handle is to be closed before `_deinit`.
int bh_sqlite_scratch_init(struct bh_sqlite_scratch *scratch, int fd, sqlite3 **handle);
void bh_sqlite_scratch_deinit(struct bh_sqlite_scratch *scratch);
