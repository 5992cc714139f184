// One JSON object, written a row at a time.
#pragma once

#include "tables/tables.h"

#include <stdio.h>

struct bh_json {
	FILE *out;
	struct bh_spelling spelling;
};

// Opens the object, with `warnings` and `source`. `about` may be NULL.
void bh_json_begin(struct bh_json *json, FILE *out, const struct bh_description *about,
		   struct bh_style style);
void bh_json_end(struct bh_json *json);

// These write one key.
void bh_json_value(struct bh_json *json, const char *key, json_t *value); // takes it
void bh_json_count(struct bh_json *json, const char *key, uint64_t number);
void bh_json_string(struct bh_json *json, const char *key, const char *text);
void bh_json_words(struct bh_json *json, const char *key, const char *const *words, size_t count);
void bh_json_object(struct bh_json *json, const char *key, const struct bh_row_kind *kind,
		    const void *row);
void bh_json_rows(struct bh_json *json, const char *key, const struct bh_row_kind *kind,
		  const void *rows, size_t count);
#define BH_JSON_ROWS(json, key, kind, vec, limit)                                                  \
	bh_json_rows(json, key, &bh_##kind##_table, (vec).at, bh_limited((vec).count, limit))
// For rows that have more than columns.
typedef json_t *bh_json_maker(const struct bh_spelling *spelling, void *context, size_t index);
void bh_json_list(struct bh_json *json, const char *key, size_t count, bh_json_maker *make,
		  void *context);

// These make values.
json_t *bh_json_number(uint64_t number);
json_t *bh_json_row(const struct bh_spelling *spelling, const struct bh_row_kind *kind,
		    const void *row);
json_t *bh_json_array(const struct bh_spelling *spelling, const struct bh_row_kind *kind,
		      const void *rows, size_t count);
#define BH_JSON_ARRAY(spelling, kind, vec, limit)                                                  \
	bh_json_array(spelling, &bh_##kind##_table, (vec).at, bh_limited((vec).count, limit))

static inline void bh_json_set(json_t *object, const char *key, uint64_t number)
{
	json_object_set_new(object, key, bh_json_number(number));
}
