// The output may be a pipe, so the database is built in a scratch file and copied when it is whole.
#include "output/sql/sheets.h"
#include "output/sql/sqlite_scratch.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#define BLOCK_BYTES BH_MIB
#define SCHEMA_VERSION "1"

struct sqlite_writer {
	struct bh_sheet_writer writer;
	struct bh_output output;
	struct bh_sqlite_scratch scratch;
	sqlite3 *handle;
	int fd;
};

static struct sqlite_writer *own(struct bh_sheet_writer *writer)
{
	return BH_CONTAINER(writer, struct sqlite_writer, writer);
}

static struct bh_error *failure(const struct sqlite_writer *self)
{
	return bh_error_create(BH_FAILED, "cannot write %s: %s", self->output.path,
			       sqlite3_errmsg(self->handle));
}

static struct bh_error *execute(const struct sqlite_writer *self, const char *script)
{
	return sqlite3_exec(self->handle, script, NULL, NULL, NULL) ? failure(self) : NULL;
}

static struct bh_error *begin(struct bh_sheet_writer *writer, struct bh_sheet *sheet)
{
	BH_AUTO_FREE char *declaration = bh_declare_relation(sheet->relation);
	BH_TRY(execute(own(writer), declaration));
	BH_AUTO_TEXT bh_text text = {0};
	bh_text_printf(&text, "INSERT INTO \"%s\" VALUES (", sheet->relation->name);
	for (size_t i = 1; i <= sheet->fields.count; i++)
		bh_text_add(&text, i < sheet->fields.count ? "?," : "?)");
	sqlite3_stmt *insert = NULL;
	if (sqlite3_prepare_v2(own(writer)->handle, bh_text_string(&text), -1, &insert, NULL))
		return failure(own(writer));
	sheet->state = insert;
	return NULL;
}

static void put(struct bh_sheet_writer *writer, struct bh_sheet *sheet, size_t field,
		struct bh_cell cell)
{
	(void)writer;
	int number = (int)field + 1;
	if (cell.kind == BH_NULL_CELL)
		sqlite3_bind_null(sheet->state, number);
	else if (cell.kind == BH_REAL_CELL)
		sqlite3_bind_double(sheet->state, number, cell.real);
	else if (cell.kind != BH_TEXT_CELL)
		sqlite3_bind_int64(sheet->state, number, cell.integer);
	// NOLINTNEXTLINE(performance-no-int-to-ptr): SQLite's constant
	else if (sqlite3_bind_text(sheet->state, number, cell.text.at, (int)cell.text.size,
				   SQLITE_TRANSIENT))
		bh_out_of_memory(cell.text.size);
}

static struct bh_error *end_row(struct bh_sheet_writer *writer, struct bh_sheet *sheet)
{
	sqlite3_step(sheet->state);
	return sqlite3_reset(sheet->state) ? failure(own(writer)) : NULL;
}

static struct bh_error *commit(struct bh_sheet_writer *writer, bh_sheets *sheets)
{
	(void)sheets;
	struct sqlite_writer *self = own(writer);
	BH_TRY(execute(self, "COMMIT"));
	BH_AUTO_FREE char *block = bh_alloc(BLOCK_BYTES, 1);
	for (ssize_t got = 1; got;) {
		off_t offset = (off_t)self->output.size_bytes;
		if ((got = pread(self->fd, block, BLOCK_BYTES, offset)) < 0)
			return bh_error_system("cannot write %s", self->output.path);
		BH_TRY(bh_output_write(&self->output, block, (size_t)got));
		// Where the file system allows it, the two files are never there in full together.
		fallocate(self->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, got);
	}
	writer->size_bytes = self->output.size_bytes;
	return bh_output_commit(&self->output);
}

static void destroy(struct bh_sheet_writer *writer, bh_sheets *sheets)
{
	struct sqlite_writer *self = own(writer);
	BH_EACH(sheet, *sheets)
		sqlite3_finalize(sheet->state);
	sqlite3_close(self->handle);
	bh_sqlite_scratch_deinit(&self->scratch);
	if (self->fd >= 0)
		close(self->fd);
	bh_output_deinit(&self->output);
	free(self);
}

struct bh_error *bh_sqlite_writer_create(const char *path, struct bh_sheet_writer **writer)
{
	struct sqlite_writer *self = bh_alloc(1, sizeof(*self));
	*self = (struct sqlite_writer){.writer = {.begin = begin,
						  .put = put,
						  .end_row = end_row,
						  .commit = commit,
						  .destroy = destroy},
				       .fd = -1};
	*writer = &self->writer;
	BH_TRY(bh_output_init(&self->output, path));
	BH_TRY(bh_file_scratch(self->output.folder, &self->fd));
	if (bh_sqlite_scratch_init(&self->scratch, self->fd, &self->handle))
		return failure(self);
	return execute(self, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN;PRAGMA "
			     "user_version = " SCHEMA_VERSION);
}
