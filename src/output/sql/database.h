// SQLite over a catalog: each table of the schema is a virtual one.
//
// SQLite builds no index of its own on a virtual table, so a join would be quadratic. Here any set
// of columns that a query compares for equality gets an index when it is first used.
#pragma once

#include "output/sql/schema.h"

#include <sqlite3.h>

struct bh_database {
	sqlite3 *handle;
	struct bh_catalog *catalog;
	unsigned needs;         // of the tables in the statement
	struct bh_error *cause; // of its failure, if that was not SQLite's own
	// Of the statement. They last no longer, since the next may replace the rows.
	BH_VEC(struct bh_row_set *) selections;
	struct bh_map selection_index;
};

struct bh_error *bh_database_init(struct bh_database *database, struct bh_catalog *catalog);
void bh_database_deinit(struct bh_database *database);
void bh_database_finish(struct bh_database *database, sqlite3_stmt *statement); // which may be NULL
struct bh_error *bh_database_error(struct bh_database *database); // why the last call failed
// Text lasts until the next step, or lies in `scratch`. A blob is in hexadecimal.
struct bh_cell bh_result_cell(sqlite3_stmt *statement, int column, bh_text *scratch);

// For SQLite's progress handler, at this interval. Makes its temporary files count against the
// budget, if they are in memory.
#define BH_SQLITE_STEPS 1000
int bh_count_sqlite_files(void *unused);
