// A string under construction, which may hold any byte. A zeroed one is empty.
#pragma once

#include "base/vec.h"

#include <string.h>

typedef BH_VEC(char) bh_text;

// Borrowed bytes.
struct bh_bytes {
	const char *at;
	size_t size;
};

#define BH_AUTO_TEXT __attribute__((cleanup(bh_text_deinit)))

void bh_text_append(bh_text *text, const void *bytes, size_t size);
void bh_text_add(bh_text *text, const char *string);
void bh_text_printf(bh_text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));
const char *bh_text_string(bh_text *text) __attribute__((returns_nonnull));
char *bh_text_take(bh_text *text) __attribute__((returns_nonnull)); // leaves it empty
void bh_text_deinit(bh_text *text);

static inline bool bh_bytes_are(struct bh_bytes bytes, const char *string)
{
	return bytes.at && bytes.size == strlen(string) && !memcmp(bytes.at, string, bytes.size);
}

static inline bool bh_bytes_begin(struct bh_bytes bytes, const char *prefix)
{
	return bytes.at && bytes.size >= strlen(prefix) &&
	       !memcmp(bytes.at, prefix, strlen(prefix));
}

static inline struct bh_bytes bh_bytes_of(const char *string)
{
	return (struct bh_bytes){string, string ? strlen(string) : 0};
}

static inline bool bh_starts_with(const char *string, const char *prefix)
{
	return !strncmp(string, prefix, strlen(prefix));
}

// Numbers as they lie in a target or in our files: unaligned and little-endian.
static inline uint64_t bh_load(const void *bytes, size_t offset, size_t width)
{
	uint64_t value = 0;
	memcpy(&value, (const char *)bytes + offset, width);
	return value;
}
