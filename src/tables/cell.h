// The value of one column of one row, before any format has had its say.
#pragma once

#include "tables/column.h"

struct bh_cell {
	enum bh_cell_kind {
		BH_NULL_CELL,
		BH_INTEGER_CELL,
		BH_BOOLEAN_CELL,
		BH_REAL_CELL,
		BH_TEXT_CELL,
	} kind;
	union {
		int64_t integer;
		double real;
		struct bh_bytes text; // valid UTF-8
	};
};

enum bh_cell_kind bh_cell_kind_of(enum bh_column_type type); // when it is not null
// A FRAME is "mod:fun/2", and a list is the text of a JSON array. Text may lie in `scratch`.
struct bh_cell bh_cell_of(const struct bh_spelling *spelling, enum bh_column_type type,
			  const void *field, bh_text *scratch);
// What is malformed is escaped, into `scratch`, where `text` may lie too.
struct bh_cell bh_text_cell(struct bh_bytes text, bh_text *scratch);
json_t *bh_cell_to_json(struct bh_cell cell);
// With jansson's flags. What a terminal would act on is escaped, although JSON allows some of it.
void bh_put_json(bh_text *out, const json_t *value, size_t flags);

// As a table in text has it.
void bh_say_cell(bh_text *out, const struct bh_spelling *spelling, const struct bh_column *column,
		 const void *row);

// By its name for --sort, or its key. NULL if the rows cannot be sorted by that.
const struct bh_column *bh_sort_column(const struct bh_row_kind *kind, const char *name);
size_t bh_sort_offset(const struct bh_column *column); // of the figure that decides
int64_t bh_sort_weight(const struct bh_column *column, const void *row);
