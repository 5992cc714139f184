// The tables of `sql` and `export`. docs/reference/sql.md describes them, and their names are a
// contract.
#pragma once

#include "output/sql/catalog.h"
#include "tables/tables.h"

// What a table's rows are a list in. For all but the first, its first column says which.
enum bh_scope {
	BH_IN_CATALOG,
	BH_IN_DETAIL,   // of each process
	BH_IN_ANATOMY,  // of each process that is named
	BH_IN_CONTENTS, // of each ETS table
};

// The rows that belong to one process, ETS table or binary, or all the rows of a plain table.
struct bh_slice {
	uint64_t first; // the rows in the slices before it
	const char *rows;
	size_t count;
	uint64_t key;   // a pid, the name of a table, or a number
	const char *id; // of a table
};
typedef BH_VEC(struct bh_slice) bh_slices;

struct bh_relation {
	const char *name;
	const struct bh_row_kind *kind;
	enum bh_scope scope;
	size_t offset;      // of the BH_VEC in the scope's structure
	size_t fixed_count; // if it is an array instead
	unsigned needs;
	unsigned capabilities;        // that a source must have
	const struct bh_column *keys; // columns of the slice, which come first
	const char *position;         // the name of a column that numbers the rows of a slice
	const struct bh_row_kind
		*outer; // if the BH_VEC is of these, and each has a list of the rows
	bool is_of_tree;
	bool is_alias; // of another table, and so not exported
};

#define BH_EACH_SQL_KIND(DO) DO(group_shape) DO(totals) DO(library) DO(warning)
BH_EACH_SQL_KIND(BH_DECLARE_ROW_KIND)

extern const struct bh_relation bh_relations[];
extern const size_t bh_relation_count;

struct bh_field {
	struct bh_column column;
	enum {
		BH_OF_ROW,
		BH_OF_SLICE,
		BH_OF_POSITION
	} base;
};
typedef BH_VEC(struct bh_field) bh_fields;

// What the catalog has to read of a process for such a table.
static inline unsigned bh_need_of(enum bh_scope scope)
{
	return scope == BH_IN_DETAIL    ? BH_NEED_DETAILS
	       : scope == BH_IN_ANATOMY ? BH_NEED_ANATOMIES
					: 0;
}

const struct bh_relation *bh_find_relation(struct bh_bytes name); // or NULL
void bh_say_relations(bh_text *out);                              // their names, with commas
bh_fields bh_fields_of(const struct bh_relation *relation);
char *bh_declare_relation(const struct bh_relation *relation); // "CREATE TABLE ..."
struct bh_cell bh_read_field(const struct bh_spelling *spelling, const struct bh_relation *relation,
			     const struct bh_field *field, const struct bh_slice *slice,
			     size_t index, bh_text *scratch);

// An error, which names a source that has the table, if this one does not.
struct bh_error *bh_check_relation(const struct bh_catalog *catalog,
				   const struct bh_relation *relation);
// These append slices. The catalog must have read what the table needs.
struct bh_error *bh_list_rows(struct bh_catalog *catalog, const struct bh_relation *relation,
			      bh_slices *slices);
void bh_list_inspection(const struct bh_inspection *inspection, const struct bh_relation *relation,
			bh_slices *slices);
struct bh_error *bh_list_contents(struct bh_catalog *catalog, size_t index,
				  const struct bh_relation *relation, bh_slices *slices);
