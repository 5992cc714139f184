// The rows of a query, as a table, as CSV or as JSON.
#pragma once

#include "base/spool.h"
#include "output/sql/database.h"
#include "output/text/table.h"

enum bh_layout {
	BH_AS_TABLE,
	BH_AS_CSV,
	BH_AS_JSON
};

struct bh_results {
	enum bh_layout layout;
	struct bh_page page;
	bh_strings names; // of the columns; no two are the same
	uint64_t row_count;
	struct bh_table table;
	struct bh_spool spool; // JSON has the warnings before the rows, and they are known last
	bh_text line, scratch;
};

// The statement must have columns.
struct bh_error *bh_results_init(struct bh_results *results, enum bh_layout layout,
				 struct bh_page page, sqlite3_stmt *statement);
void bh_results_deinit(struct bh_results *results);
void bh_results_add(struct bh_results *results, sqlite3_stmt *statement);
struct bh_error *bh_results_end(struct bh_results *results, const struct bh_catalog *catalog);
