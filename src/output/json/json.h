// One JSON object, written a row at a time.
#pragma once

#include "source/source.h"
#include "tables/columns.h"
#include "term/syntax.h"

#include <stdio.h>

struct bh_json {
	FILE *out;
	struct bh_node *node;
	struct bh_style style;
	bool is_of_crash;
	struct bh_reading *reading; // for the columns of an owner
};

// Opens the object, with `warnings` and `source`. The source may be NULL.
void bh_json_begin(struct bh_json *json, FILE *out, const struct bh_source *source,
		   struct bh_style style);
void bh_json_begin_sourceless(struct bh_json *json, FILE *out, const bh_strings *warnings);
void bh_json_value(struct bh_json *json, const char *key, json_t *value); // takes it
void bh_json_words(struct bh_json *json, const char *key, const char *const *words, size_t count);
json_t *bh_json_number(uint64_t number);
json_t *bh_json_row(const struct bh_json *json, const struct bh_column *columns, const void *row);
json_t *bh_json_source(const struct bh_json *json, const struct bh_source *source);
void bh_json_rows(struct bh_json *json, const char *key, const struct bh_column *columns,
		  const void *rows, size_t count, size_t stride);
// For rows that have more than columns.
typedef json_t *bh_json_maker(const struct bh_json *json, void *context, size_t index);
void bh_json_list(struct bh_json *json, const char *key, size_t count, bh_json_maker *make,
		  void *context);
void bh_json_end(struct bh_json *json);

#define BH_JSON_ROWS(json, key, columns, vec, limit)                                               \
	bh_json_rows(json, key, columns, (vec).at, bh_limited((vec).count, limit),                 \
		     sizeof(*(vec).at))
