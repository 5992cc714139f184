// The tables of the schema as files: one SQLite database, or a folder with a file of JSON lines for
// each.
#pragma once

#include "base/file.h"
#include "output/sql/schema.h"

struct bh_sheet {
	const struct bh_relation *relation;
	bh_fields fields;
	uint64_t row_count;
	void *state; // the writer's
};
typedef BH_VEC(struct bh_sheet) bh_sheets;

// Rows come for the sheets in any order. Nothing appears under its name before `commit`.
struct bh_sheet_writer {
	struct bh_error *(*begin)(struct bh_sheet_writer *self, struct bh_sheet *sheet);
	// A row is a `put` for each field, and then `end_row`.
	void (*put)(struct bh_sheet_writer *self, struct bh_sheet *sheet, size_t field,
		    struct bh_cell cell);
	struct bh_error *(*end_row)(struct bh_sheet_writer *self, struct bh_sheet *sheet);
	struct bh_error *(*commit)(struct bh_sheet_writer *self, bh_sheets *sheets);
	void (*destroy)(struct bh_sheet_writer *self, bh_sheets *sheets);
	uint64_t size_bytes; // once committed
};

// `*writer` is set even after an error.
struct bh_error *bh_sqlite_writer_create(const char *path, struct bh_sheet_writer **writer);
// Each row begins with `node` and `time`.
struct bh_error *bh_ndjson_writer_create(const char *folder, const char *node, uint64_t time,
					 struct bh_sheet_writer **writer);

// `names` has commas between them. With NULL, all that the source has.
struct bh_error *bh_sheets_init(bh_sheets *sheets, const struct bh_catalog *catalog,
				const char *names);
void bh_sheets_deinit(bh_sheets *sheets);
// All come from one reading, and the rows of each process are written as it is read.
struct bh_error *bh_write_sheets(bh_sheets *sheets, struct bh_catalog *catalog,
				 struct bh_sheet_writer *writer);
