#include "output/sql/results.h"

#include "base/utf8.h"
#include "output/json/json.h"

#include <inttypes.h>

#define ROWS_AT_A_TIME 100000 // of a table, whose widths follow from them
#define DIGITS 15             // as SQLite prints them

static bool is_taken(const bh_strings *names, const char *name)
{
	BH_EACH(known, *names) {
		if (!strcmp(*known, name))
			return true;
	}
	return false;
}

struct bh_error *bh_results_init(struct bh_results *results, enum bh_layout layout,
				 struct bh_page page, sqlite3_stmt *statement)
{
	*results = (struct bh_results){
		.layout = layout, .page = page, .spool = {.folder = bh_scratch_folder()}};
	int count = sqlite3_column_count(statement);
	if (layout == BH_AS_TABLE && count > BH_MOST_COLUMNS)
		return bh_error_hint(bh_error_create(BH_FAILED,
						     "%d columns are too many for a table of %d",
						     count, BH_MOST_COLUMNS),
				     "Name fewer, or use --csv or --json.");
	for (int i = 0; i < count; i++) {
		const char *given = sqlite3_column_name(statement, i);
		struct bh_bytes text =
			bh_text_cell(bh_bytes_of(given ? given : ""), &results->scratch).text;
		char *name = bh_format("%.*s", (int)text.size, text.at);
		for (int nth = 1; is_taken(&results->names, name); nth++) {
			free(name);
			name = bh_format("%.*s:%d", (int)text.size, text.at, nth);
		}
		BH_PUSH(results->names, name);
		const char *type = sqlite3_column_decltype(statement, i);
		if (layout == BH_AS_TABLE)
			results->table.is_right[i] = type && !strcmp(type, "INTEGER");
	}
	return NULL;
}

void bh_results_deinit(struct bh_results *results)
{
	bh_strings_deinit(&results->names);
	bh_strings_deinit(&results->table.cells);
	bh_spool_deinit(&results->spool);
	bh_text_deinit(&results->line);
	bh_text_deinit(&results->scratch);
}

static void put_number(bh_text *out, struct bh_cell cell)
{
	if (cell.kind == BH_REAL_CELL)
		bh_text_printf(out, "%.*g", DIGITS, cell.real);
	else
		bh_text_printf(out, "%" PRId64, cell.integer);
}

// A spreadsheet takes what begins with one of these for a formula, whether or not it is quoted.
static bool is_formula(struct bh_bytes text)
{
	size_t at = 0;
	while (at < text.size && (text.at[at] == ' ' || text.at[at] == '\n'))
		at++;
	return at < text.size && text.at[at] && strchr("=+-@", text.at[at]);
}

// Line feeds stay, inside quotes. Other control characters are escaped: CSV is read on terminals.
static void put_csv_text(bh_text *out, struct bh_bytes text)
{
	bool is_quoted = !text.size;
	for (size_t i = 0; i < text.size; i++)
		is_quoted |= text.at[i] && strchr("\",;\n", text.at[i]);
	bh_text_add(out, is_quoted ? "\"" : "");
	bh_text_add(out, is_formula(text) ? "'" : "");
	size_t start = 0;
	for (size_t i = 0; i <= text.size; i++) {
		if (i < text.size && text.at[i] != '"' && text.at[i] != '\n')
			continue;
		bh_text_escape(out, (struct bh_bytes){text.at + start, i - start}, 0);
		bh_text_add(out, i == text.size ? "" : text.at[i] == '"' ? "\"\"" : "\n");
		start = i + 1;
	}
	bh_text_add(out, is_quoted ? "\"" : "");
}

// Without a statement, the heading.
static void write_csv(struct bh_results *results, sqlite3_stmt *statement)
{
	bh_text *line = &results->line;
	line->count = 0;
	for (size_t i = 0; i < results->names.count; i++) {
		struct bh_cell cell = {BH_TEXT_CELL, .text = bh_bytes_of(results->names.at[i])};
		if (statement)
			cell = bh_result_cell(statement, (int)i, &results->scratch);
		bh_text_add(line, i ? "," : "");
		if (cell.kind == BH_TEXT_CELL)
			put_csv_text(line, cell.text);
		else if (cell.kind != BH_NULL_CELL)
			put_number(line, cell);
	}
	// Readers pass over an empty line.
	fprintf(results->page.out, "%s\n", line->count ? bh_text_string(line) : "\"\"");
}

static void spool_json(struct bh_results *results, sqlite3_stmt *statement)
{
	json_auto_t *row = json_object();
	for (size_t i = 0; i < results->names.count; i++)
		json_object_set_new_nocheck(
			row, results->names.at[i],
			bh_cell_to_json(bh_result_cell(statement, (int)i, &results->scratch)));
	results->line.count = 0;
	bh_text_add(&results->line, results->row_count ? ",\n  " : "\n  ");
	bh_put_json(&results->line, row, JSON_REAL_PRECISION(DIGITS));
	bh_spool_append(&results->spool, results->line.at, results->line.count);
}

static void print_table(struct bh_results *results)
{
	for (size_t i = 0; i < results->names.count; i++)
		results->table.headings[i] = results->names.at[i];
	bh_table_print(&results->table, &results->page);
}

static void add_to_table(struct bh_results *results, sqlite3_stmt *statement)
{
	if (results->row_count && results->row_count % ROWS_AT_A_TIME == 0)
		print_table(results);
	results->line.count = 0;
	for (size_t i = 0; i < results->names.count; i++) {
		struct bh_cell cell = bh_result_cell(statement, (int)i, &results->scratch);
		if (cell.kind == BH_TEXT_CELL) {
			bh_text_escape(&results->line, cell.text, 0);
		} else if (cell.kind == BH_NULL_CELL) {
			bh_text_add(&results->line, "NULL");
		} else {
			put_number(&results->line, cell);
			results->table.is_right[i] = true;
		}
		bh_table_take(&results->table, &results->line);
	}
}

void bh_results_add(struct bh_results *results, sqlite3_stmt *statement)
{
	if (results->layout == BH_AS_CSV && !results->row_count)
		write_csv(results, NULL);
	if (results->layout == BH_AS_CSV)
		write_csv(results, statement);
	else if (results->layout == BH_AS_JSON)
		spool_json(results, statement);
	else
		add_to_table(results, statement);
	results->row_count++;
}

static struct bh_error *copy_out(void *out, const void *bytes, size_t size)
{
	if (size)
		fwrite(bytes, 1, size, out);
	return NULL;
}

struct bh_error *bh_results_end(struct bh_results *results, const struct bh_catalog *catalog)
{
	FILE *out = results->page.out;
	if (results->layout == BH_AS_TABLE)
		print_table(results);
	if (results->layout == BH_AS_CSV && !results->row_count)
		write_csv(results, NULL);
	if (results->layout != BH_AS_JSON)
		return NULL;
	// Rather than half an object, print none.
	if (results->spool.error)
		return bh_spool_drain(&results->spool, copy_out, out);
	struct bh_json json;
	struct bh_description about = bh_describe_source(catalog->source, catalog->style);
	bh_json_begin(&json, out, &about, catalog->style);
	bh_json_value(&json, "columns", bh_strings_to_json(&results->names));
	fputs(",\n \"rows\": [", out);
	BH_TRY(bh_spool_drain(&results->spool, copy_out, out));
	fputc(']', out);
	bh_json_end(&json);
	return NULL;
}
