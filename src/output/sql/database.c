#include "output/sql/database.h"

#include "base/budget.h"
#include "base/sort.h"

#include <xxhash.h>

#define BYTES_PER_STEP 32 // that SQLite may write
#define FEWEST_INDEXED 64 // rows of one process; SQLite checks the constraints itself in any case
#define NUMBER_BITS 32    // of an entry of an index, below the hash
#define MOST_COLUMNS 29   // that the number of a plan can name
#define MATCHES_NULL (1 << MOST_COLUMNS) // in that number: some comparison is IS, rather than =
#define IS_CONSTANT (MATCHES_NULL << 1)  // likewise: the query spells out the first column

// What the planner is told.
#define ROWS_OF_A_NODE 1e5
#define ROWS_OF_ONE 1e2 // process or ETS table
#define ROWS_OF_ALL 1e8 // of them, which all have to be read
#define COST_OF_REFUSAL 1e30

// The rows of one table, or those of them that belong to one process or ETS table.
struct bh_row_set {
	bh_slices slices;
	BH_VEC(struct index {
		int columns; // a bit for each
		bh_words entries;
	}) indexes;
};

struct table {
	sqlite3_vtab base;
	struct bh_database *database;
	const struct bh_relation *relation;
	bh_fields fields;
};

struct cursor {
	sqlite3_vtab_cursor base;
	struct bh_spelling spelling;
	bool is_subject_constant;
	struct bh_row_set small; // not worth keeping
	const struct bh_row_set *selection;
	const uint64_t *entries; // of an index; without one, rows go by their numbers
	size_t at, end;
	const struct bh_slice *slice;
	size_t row; // in that
	bh_text scratch;
};

static struct table *table_of(sqlite3_vtab *base)
{
	return BH_CONTAINER(base, struct table, base);
}

static struct cursor *cursor_of(sqlite3_vtab_cursor *base)
{
	return BH_CONTAINER(base, struct cursor, base);
}

static int fail(struct table *table, struct bh_error *error)
{
	bh_error_destroy(table->database->cause);
	table->database->cause = error;
	return SQLITE_ERROR;
}

static int connect_table(sqlite3 *handle, void *database, int count, const char *const *arguments,
			 sqlite3_vtab **base, char **message)
{
	(void)count;
	const struct bh_relation *relation = bh_find_relation(bh_bytes_of(arguments[2]));
	if (!relation) {
		*message = sqlite3_mprintf("beamheap has no table %s", arguments[2]);
		return SQLITE_ERROR;
	}
	BH_AUTO_FREE char *declaration = bh_declare_relation(relation);
	int status = sqlite3_declare_vtab(handle, declaration);
	if (status)
		return status;
	struct table *table = bh_alloc(1, sizeof(*table));
	*table = (struct table){.base = {0},
				.database = database,
				.relation = relation,
				.fields = bh_fields_of(relation)};
	*base = &table->base;
	return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *base)
{
	free(table_of(base)->fields.at);
	free(table_of(base));
	return SQLITE_OK;
}

static bool is_constant(sqlite3_index_info *plan, int constraint)
{
	sqlite3_value *value = NULL;
	return sqlite3_vtab_rhs_value(plan, constraint, &value) == SQLITE_OK;
}

static int find_equality(sqlite3_index_info *plan, int column)
{
	int found = -1;
	for (int i = 0; i < plan->nConstraint; i++) {
		const struct sqlite3_index_constraint *constraint = &plan->aConstraint[i];
		// What a join gives is likely to say more than a constant.
		if (constraint->usable && constraint->iColumn == column &&
		    (constraint->op == SQLITE_INDEX_CONSTRAINT_EQ ||
		     constraint->op == SQLITE_INDEX_CONSTRAINT_IS) &&
		    !sqlite3_stricmp(sqlite3_vtab_collation(plan, i), "BINARY") &&
		    (found < 0 || !is_constant(plan, i)))
			found = i;
	}
	return found;
}

// The share of the rows that is left. Taking `status = 'waiting'` for selective would make a
// product of two tables look cheap.
static double selectivity(sqlite3_index_info *plan, int constraint, const char *column)
{
	if (!strcmp(column, "pid") || !strcmp(column, "id") || !strcmp(column, "name"))
		return 1 / ROWS_OF_A_NODE;
	return is_constant(plan, constraint) ? 0.5 : 1e-3;
}

// The plan's number has a bit for each column that is compared, and their values come in order.
static int choose_plan(sqlite3_vtab *base, sqlite3_index_info *plan)
{
	struct table *table = table_of(base);
	const struct bh_relation *relation = table->relation;
	struct bh_error *error = bh_check_relation(table->database->catalog, relation);
	if (error)
		return fail(table, error);
	table->database->needs |= relation->needs;
	bool is_scoped = relation->scope != BH_IN_CATALOG;
	bool is_named = is_scoped && find_equality(plan, 0) >= 0;
	double rows = is_named ? ROWS_OF_ONE : is_scoped ? ROWS_OF_ALL : ROWS_OF_A_NODE;
	int count = 0;
	for (int column = 0; column < (int)bh_min(table->fields.count, MOST_COLUMNS); column++) {
		int constraint = find_equality(plan, column);
		if (constraint < 0)
			continue;
		plan->idxNum |= 1 << column;
		if (plan->aConstraint[constraint].op == SQLITE_INDEX_CONSTRAINT_IS)
			plan->idxNum |= MATCHES_NULL;
		if (!column && is_constant(plan, constraint))
			plan->idxNum |= IS_CONSTANT;
		plan->aConstraintUsage[constraint].argvIndex = ++count;
		if (column || !is_scoped)
			rows *= selectivity(plan, constraint, table->fields.at[column].column.key);
	}
	plan->estimatedRows = (sqlite3_int64)rows + 1;
	plan->estimatedCost = rows + 10.0 / (count + 1);
	if (is_scoped && !is_named)
		plan->estimatedCost +=
			relation->scope == BH_IN_ANATOMY ? COST_OF_REFUSAL : ROWS_OF_A_NODE;
	return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **opened)
{
	struct cursor *cursor = bh_alloc(1, sizeof(*cursor));
	cursor->spelling = bh_catalog_spelling(table_of(base)->database->catalog);
	*opened = &cursor->base;
	return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
	struct cursor *cursor = cursor_of(base);
	free(cursor->small.slices.at);
	bh_text_deinit(&cursor->scratch);
	free(cursor);
	return SQLITE_OK;
}

static size_t row_count(const struct bh_row_set *selection)
{
	const bh_slices *slices = &selection->slices;
	return slices->count ? BH_LAST(*slices).first + BH_LAST(*slices).count : 0;
}

static uint64_t mix_cell(uint64_t hash, struct bh_cell cell)
{
	return bh_mix(hash, cell.kind == BH_TEXT_CELL   ? XXH3_64bits(cell.text.at, cell.text.size)
			    : cell.kind == BH_NULL_CELL ? UINT64_MAX
							: (uint64_t)cell.integer);
}

static const bh_words *index_of(struct cursor *cursor, const struct bh_relation *relation,
				struct bh_row_set *selection, int columns)
{
	BH_EACH(index, selection->indexes) {
		if (index->columns == columns)
			return &index->entries;
	}
	bh_fields fields = bh_fields_of(relation);
	bh_words entries = {0};
	BH_RESERVE(entries, row_count(selection));
	BH_EACH(slice, selection->slices) {
		for (size_t row = 0; row < slice->count; row++) {
			uint64_t hash = 0;
			for (unsigned rest = (unsigned)columns; rest; rest &= rest - 1)
				hash = mix_cell(hash, bh_read_field(&cursor->spelling, relation,
								    &fields.at[__builtin_ctz(rest)],
								    slice, row, &cursor->scratch));
			BH_PUSH(entries, hash << NUMBER_BITS | (slice->first + row));
		}
	}
	bh_sort_words(entries.at, entries.count);
	free(fields.at);
	BH_PUSH(selection->indexes, (struct index){columns, entries});
	return &BH_LAST(selection->indexes).entries;
}

// Narrows the cursor to the rows whose columns have this hash.
static void seek(struct cursor *cursor, const bh_words *entries, uint64_t hash)
{
	uint64_t least = hash << NUMBER_BITS;
	cursor->entries = entries->at;
	cursor->at = least ? BH_COUNT_UP_TO(*entries, least - 1) : 0;
	cursor->end = BH_COUNT_UP_TO(*entries, least | UINT32_MAX);
}

static uint64_t selection_key(const struct bh_relation *relation, struct bh_bytes subject)
{
	uint64_t number = (uint64_t)(relation - bh_relations);
	return subject.at ? bh_mix(XXH3_64bits(subject.at, subject.size), number) : number + 1;
}

// Takes the slices.
static struct bh_row_set *keep(struct bh_database *database, uint64_t key, bh_slices *slices)
{
	struct bh_row_set *selection = bh_alloc(1, sizeof(*selection));
	selection->slices = *slices;
	*slices = (bh_slices){0};
	BH_PUSH(database->selections, selection);
	*bh_map_at(&database->selection_index, key) = (uintptr_t)selection;
	return selection;
}

// ETS tables are found through an index on the table that lists them.
static struct bh_error *list_named_contents(struct cursor *cursor, struct bh_bytes name,
					    bh_slices *slices)
{
	struct table *table = table_of(cursor->base.pVtab);
	struct bh_database *database = table->database;
	const struct bh_relation *tables = bh_find_relation(bh_bytes_of("tables"));
	uint64_t key = selection_key(tables, (struct bh_bytes){0});
	struct bh_row_set *all = bh_map_pointer(&database->selection_index, key);
	if (!all) {
		BH_TRY(bh_list_rows(database->catalog, tables, slices));
		all = keep(database, key, slices);
	}
	seek(cursor, index_of(cursor, tables, all, 1),
	     mix_cell(0, (struct bh_cell){BH_TEXT_CELL, .text = name}));
	for (size_t at = cursor->at; at < cursor->end; at++)
		BH_TRY(bh_list_contents(database->catalog, (uint32_t)cursor->entries[at],
					table->relation, slices));
	return NULL;
}

static struct bh_error *list_rows(struct cursor *cursor, struct bh_bytes subject, bh_slices *slices)
{
	struct table *table = table_of(cursor->base.pVtab);
	const struct bh_relation *relation = table->relation;
	struct bh_catalog *catalog = table->database->catalog;
	if (!subject.at && relation->scope == BH_IN_ANATOMY && !bh_catalog_is_one_process(catalog))
		return bh_error_hint(
			bh_error_create(BH_FAILED,
					"the table %s is computed only for the processes that a "
					"query names, and this one names none",
					relation->name),
			"Add `WHERE %s.pid = '<0.123.0>'`, or join it with processes on pid. "
			"`holders`, `shapes` and `mailbox` have sums for all processes.",
			relation->name);
	if (!subject.at)
		return bh_list_rows(catalog, relation, slices);
	if (relation->scope == BH_IN_CONTENTS)
		return list_named_contents(cursor, subject, slices);
	struct bh_inspection inspection;
	BH_TRY(bh_catalog_inspection(catalog, subject, bh_need_of(relation->scope), &inspection));
	if (!inspection.pid && cursor->is_subject_constant)
		bh_source_warn(catalog->source,
			       "no process had the pid '%.*s' when they were listed; pids are "
			       "written as in the table processes, like '<0.123.0>'",
			       (int)subject.size, subject.at);
	bh_list_inspection(&inspection, relation, slices);
	return NULL;
}

// False if SQLite might convert one of the values before it compares, so that hashes say nothing.
static bool hash_values(const struct table *table, int columns, sqlite3_value **values,
			uint64_t *hash)
{
	for (unsigned rest = (unsigned)columns; rest; rest &= rest - 1, values++) {
		enum bh_cell_kind kind =
			bh_cell_kind_of(table->fields.at[__builtin_ctz(rest)].column.type);
		int type = sqlite3_value_type(*values);
		struct bh_cell cell = {type == SQLITE_NULL ? BH_NULL_CELL : kind};
		if (kind == BH_REAL_CELL ||
		    (type != SQLITE_NULL &&
		     type != (kind == BH_TEXT_CELL ? SQLITE_TEXT : SQLITE_INTEGER)))
			return false;
		if (type == SQLITE_TEXT) {
			cell.text.at = (const char *)sqlite3_value_text(*values);
			cell.text.size = (size_t)sqlite3_value_bytes(*values);
		} else {
			cell.integer = sqlite3_value_int64(*values);
		}
		*hash = mix_cell(*hash, cell);
	}
	return true;
}

static void settle(struct cursor *cursor)
{
	if (cursor->at >= cursor->end)
		return;
	const bh_slices *slices = &cursor->selection->slices;
	uint64_t number = cursor->entries ? (uint32_t)cursor->entries[cursor->at] : cursor->at;
	if (!cursor->slice || number - cursor->slice->first >= cursor->slice->count)
		cursor->slice = &slices->at[BH_COUNT_UP_TO(*slices, number) - 1];
	cursor->row = number - cursor->slice->first;
}

static struct bh_error *select_rows(struct cursor *cursor, struct bh_bytes subject,
				    struct bh_row_set **selection)
{
	struct table *table = table_of(cursor->base.pVtab);
	struct bh_database *database = table->database;
	uint64_t key = selection_key(table->relation, subject);
	if ((*selection = bh_map_pointer(&database->selection_index, key)))
		return NULL;
	// All at once, so that the tables of one statement come from one reading.
	BH_TRY(bh_catalog_read(database->catalog, database->needs));
	cursor->small.slices.count = 0;
	BH_TRY(list_rows(cursor, subject, &cursor->small.slices));
	*selection = !subject.at || row_count(&cursor->small) >= FEWEST_INDEXED
			     ? keep(database, key, &cursor->small.slices)
			     : &cursor->small;
	return NULL;
}

static int filter(sqlite3_vtab_cursor *base, int plan, const char *unused, int count,
		  sqlite3_value **values)
{
	(void)unused;
	struct cursor *cursor = cursor_of(base);
	struct table *table = table_of(base->pVtab);
	cursor->at = cursor->end = 0;
	for (int i = 0; i < count && !(plan & MATCHES_NULL); i++) {
		if (sqlite3_value_type(values[i]) == SQLITE_NULL)
			return SQLITE_OK;
	}
	int columns = plan & ~(MATCHES_NULL | IS_CONSTANT);
	struct bh_bytes subject = {0};
	cursor->is_subject_constant = plan & IS_CONSTANT;
	if (table->relation->scope != BH_IN_CATALOG && columns & 1) {
		const char *text = (const char *)sqlite3_value_text(*values);
		subject =
			(struct bh_bytes){text ? text : "", (size_t)sqlite3_value_bytes(*values++)};
		columns &= ~1;
	}
	struct bh_row_set *selection = NULL;
	struct bh_error *error = select_rows(cursor, subject, &selection);
	if (error)
		return fail(table, error);
	cursor->selection = selection;
	cursor->entries = NULL;
	cursor->slice = NULL;
	cursor->at = 0;
	cursor->end = row_count(selection);
	uint64_t hash = 0;
	if (columns && selection != &cursor->small && cursor->end <= UINT32_MAX &&
	    hash_values(table, columns, values, &hash))
		seek(cursor, index_of(cursor, table->relation, selection, columns), hash);
	settle(cursor);
	return SQLITE_OK;
}

static int advance(sqlite3_vtab_cursor *base)
{
	cursor_of(base)->at++;
	settle(cursor_of(base));
	return SQLITE_OK;
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
	return cursor_of(base)->at >= cursor_of(base)->end;
}

static int give_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int column)
{
	struct cursor *cursor = cursor_of(base);
	const struct table *table = table_of(base->pVtab);
	struct bh_cell cell =
		bh_read_field(&cursor->spelling, table->relation, &table->fields.at[column],
			      cursor->slice, cursor->row, &cursor->scratch);
	if (cell.kind == BH_TEXT_CELL)
		// NOLINTNEXTLINE(performance-no-int-to-ptr): SQLite's constant
		sqlite3_result_text(result, cell.text.at, (int)cell.text.size, SQLITE_TRANSIENT);
	else if (cell.kind == BH_REAL_CELL)
		sqlite3_result_double(result, cell.real);
	else if (cell.kind != BH_NULL_CELL)
		sqlite3_result_int64(result, cell.integer);
	return SQLITE_OK;
}

// SQLite tells rows apart by it when it unites the branches of an OR, whatever found them.
static int give_rowid(sqlite3_vtab_cursor *base, sqlite3_int64 *rowid)
{
	const struct cursor *cursor = cursor_of(base);
	*rowid = (sqlite3_int64)(uintptr_t)(cursor->slice->rows +
					    cursor->row *
						    table_of(base->pVtab)->relation->kind->stride);
	return SQLITE_OK;
}

// SQLite does not tell what it writes, so its steps say when to look.
int bh_count_sqlite_files(void *unused)
{
	(void)unused;
	if (!bh_budget_admits_write((uint64_t)BH_SQLITE_STEPS * BYTES_PER_STEP))
		bh_out_of_memory(bh_budget_bytes());
	return 0;
}

struct bh_error *bh_database_init(struct bh_database *database, struct bh_catalog *catalog)
{
	static const sqlite3_module module = {
		.xCreate = connect_table,
		.xConnect = connect_table,
		.xBestIndex = choose_plan,
		.xDisconnect = disconnect_table,
		.xDestroy = disconnect_table,
		.xOpen = open_cursor,
		.xClose = close_cursor,
		.xFilter = filter,
		.xNext = advance,
		.xEof = is_at_end,
		.xColumn = give_column,
		.xRowid = give_rowid,
	};
	*database = (struct bh_database){.catalog = catalog};
	BH_AUTO_TEXT bh_text script = {0};
	for (size_t i = 0; i < bh_relation_count; i++)
		bh_text_printf(&script, "CREATE VIRTUAL TABLE \"%s\" USING beamheap;",
			       bh_relations[i].name);
	if (sqlite3_open_v2(":memory:", &database->handle,
			    SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
			    NULL) ||
	    // Or a misspelt "name" would be a text, whose sum is 0.
	    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_DQS_DML, 0, NULL) ||
	    sqlite3_db_config(database->handle, SQLITE_DBCONFIG_DQS_DDL, 0, NULL) ||
	    sqlite3_create_module(database->handle, "beamheap", &module, database) ||
	    sqlite3_exec(database->handle, bh_text_string(&script), NULL, NULL, NULL))
		return bh_database_error(database);
	return NULL;
}

void bh_database_finish(struct bh_database *database, sqlite3_stmt *statement)
{
	sqlite3_finalize(statement);
	BH_EACH(selection, database->selections) {
		BH_EACH(index, (*selection)->indexes)
			free(index->entries.at);
		free((*selection)->indexes.at);
		free((*selection)->slices.at);
		free(*selection);
	}
	database->selections.count = database->needs = 0;
	bh_map_deinit(&database->selection_index);
	bh_error_destroy(database->cause);
	database->cause = NULL;
	bh_catalog_make_room(database->catalog);
}

void bh_database_deinit(struct bh_database *database)
{
	sqlite3_close(database->handle);
	free((void *)database->selections.at);
}

struct bh_error *bh_database_error(struct bh_database *database)
{
	struct bh_error *cause = database->cause;
	database->cause = NULL;
	if (cause)
		return cause;
	if (sqlite3_errcode(database->handle) == SQLITE_NOMEM)
		return bh_error_create(BH_TOO_LARGE, "the query needs more than --max-memory");
	return bh_error_create(BH_FAILED, "%s", sqlite3_errmsg(database->handle));
}

struct bh_cell bh_result_cell(sqlite3_stmt *statement, int column, bh_text *scratch)
{
	int type = sqlite3_column_type(statement, column);
	if (type == SQLITE_NULL)
		return (struct bh_cell){BH_NULL_CELL};
	if (type == SQLITE_INTEGER)
		return (struct bh_cell){BH_INTEGER_CELL,
					.integer = sqlite3_column_int64(statement, column)};
	if (type == SQLITE_FLOAT)
		return (struct bh_cell){BH_REAL_CELL,
					.real = sqlite3_column_double(statement, column)};
	const char *bytes = sqlite3_column_blob(statement, column);
	struct bh_bytes text = {bytes ? bytes : "",
				(size_t)sqlite3_column_bytes(statement, column)};
	if (type == SQLITE_TEXT)
		return bh_text_cell(text, scratch);
	scratch->count = 0;
	for (size_t i = 0; i < text.size; i++)
		bh_text_printf(scratch, "%02X", (uint8_t)text.at[i]);
	return (struct bh_cell){BH_TEXT_CELL, .text = bh_bytes_of(bh_text_string(scratch))};
}
