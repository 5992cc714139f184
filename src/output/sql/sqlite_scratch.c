#include "output/sql/sqlite_scratch.h"

#include "base/alloc.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct file {
	sqlite3_file base;
	int fd;
};

static int fd_of(sqlite3_file *file)
{
	return BH_CONTAINER(file, struct file, base)->fd;
}

static int read_at(sqlite3_file *file, void *bytes, int size, sqlite3_int64 offset)
{
	ssize_t got = pread(fd_of(file), bytes, (size_t)size, offset);
	if (got < 0)
		return SQLITE_IOERR_READ;
	memset((char *)bytes + got, 0, (size_t)(size - got));
	return got < size ? SQLITE_IOERR_SHORT_READ : SQLITE_OK;
}

static int write_at(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
	for (ssize_t done = 0, put = 0; done < size; done += put) {
		put = pwrite64(fd_of(file), (const char *)bytes + done, (size_t)(size - done),
			       offset + done);
		if (put <= 0)
			return !put || errno == ENOSPC ? SQLITE_FULL : SQLITE_IOERR_WRITE;
	}
	return SQLITE_OK;
}

static int cut(sqlite3_file *file, sqlite3_int64 size)
{
	return ftruncate(fd_of(file), size) ? SQLITE_IOERR_TRUNCATE : SQLITE_OK;
}

static int measure(sqlite3_file *file, sqlite3_int64 *size)
{
	struct stat status;
	if (fstat(fd_of(file), &status))
		return SQLITE_IOERR_FSTAT;
	*size = status.st_size;
	return SQLITE_OK;
}

// Nothing else can open the file and it does not outlast us, so it needs no locks and no syncing.
static int pass(sqlite3_file *file, int level)
{
	(void)file, (void)level;
	return SQLITE_OK;
}

static int is_locked(sqlite3_file *file, int *answer)
{
	(void)file;
	*answer = false;
	return SQLITE_OK;
}

static int control(sqlite3_file *file, int request, void *argument)
{
	(void)file, (void)request, (void)argument;
	return SQLITE_NOTFOUND;
}

// This is success, the default size of a sector, and no promise about the device.
static int zero(sqlite3_file *file)
{
	(void)file;
	return 0;
}

static int open_file(sqlite3_vfs *system, const char *name, sqlite3_file *file, int flags,
		     int *given)
{
	static const sqlite3_io_methods methods = {
		.iVersion = 1,
		.xClose = zero,
		.xRead = read_at,
		.xWrite = write_at,
		.xTruncate = cut,
		.xSync = pass,
		.xFileSize = measure,
		.xLock = pass,
		.xUnlock = pass,
		.xCheckReservedLock = is_locked,
		.xFileControl = control,
		.xSectorSize = zero,
		.xDeviceCharacteristics = zero,
	};
	(void)name;
	bool is_main = flags & SQLITE_OPEN_MAIN_DB;
	*BH_CONTAINER(file, struct file, base) = (struct file){
		.base.pMethods = is_main ? &methods : NULL,
		.fd = BH_CONTAINER(system, struct bh_sqlite_scratch, system)->fd,
	};
	if (given)
		*given = flags;
	return is_main ? SQLITE_OK : SQLITE_CANTOPEN;
}

// SQLite looks for journals beside the database.
static int exists(sqlite3_vfs *system, const char *name, int flags, int *answer)
{
	(void)system, (void)name, (void)flags;
	*answer = false;
	return SQLITE_OK;
}

static int spell(sqlite3_vfs *system, const char *name, int size, char *whole)
{
	(void)system;
	snprintf(whole, (size_t)size, "%s", name);
	return SQLITE_OK;
}

int bh_sqlite_scratch_init(struct bh_sqlite_scratch *scratch, int fd, sqlite3 **handle)
{
	const sqlite3_vfs *usual = sqlite3_vfs_find(NULL);
	if (!usual)
		return SQLITE_NOMEM;
	*scratch = (struct bh_sqlite_scratch){.system = *usual, .fd = fd};
	snprintf(scratch->name, sizeof(scratch->name), "beamheap-%d", fd);
	scratch->system.zName = scratch->name;
	scratch->system.szOsFile = sizeof(struct file);
	scratch->system.xOpen = open_file;
	scratch->system.xAccess = exists;
	scratch->system.xFullPathname = spell;
	int code = sqlite3_vfs_register(&scratch->system, false);
	return code ? code
		    : sqlite3_open_v2(scratch->name, handle, SQLITE_OPEN_READWRITE, scratch->name);
}

void bh_sqlite_scratch_deinit(struct bh_sqlite_scratch *scratch)
{
	if (scratch->system.zName)
		sqlite3_vfs_unregister(&scratch->system);
}
