// Growable arrays. A zeroed one is empty, and `free(vec.at)` releases it.
#pragma once

#include "base/alloc.h"

#define BH_VEC(type)                                                                               \
	struct {                                                                                   \
		type *at;                                                                          \
		size_t count, capacity;                                                            \
	}

// NOLINTBEGIN(bugprone-sizeof-expression,bugprone-macro-parentheses): elements may be pointers
#define BH_RESERVE(vec, extra)                                                                     \
	((vec).capacity - (vec).count < (extra)                                                    \
		 ? (void)((vec).capacity =                                                         \
				  bh_max((vec).count + (extra),                                    \
					 bh_next_capacity((vec).capacity, sizeof(*(vec).at))),     \
			  (vec).at = bh_resize((vec).at, (vec).capacity, sizeof(*(vec).at)))       \
		 : (void)0)

#define BH_SORT(vec, compare)                                                                      \
	((vec).count > 1 ? qsort((vec).at, (vec).count, sizeof(*(vec).at), compare) : (void)0)

// By a member that is a uint64_t, largest first.
#define BH_SORT_DOWN(vec, member)                                                                  \
	bh_sort_down((vec).at, (vec).count, sizeof(*(vec).at),                                     \
		     offsetof(__typeof__(*(vec).at), member))
#define BH_PUSH(vec, ...) (BH_RESERVE(vec, 1), (void)((vec).at[(vec).count++] = (__VA_ARGS__)))
#define BH_LAST(vec) ((vec).at[(vec).count - 1])
#define BH_EACH(item, vec)                                                                         \
	for (__typeof__(*(vec).at) *item = (vec).at; item && item < (vec).at + (vec).count; item++)
// NOLINTEND(bugprone-sizeof-expression,bugprone-macro-parentheses)

void bh_sort_down(void *elements, size_t count, size_t stride, size_t offset);

typedef BH_VEC(uint64_t) bh_words;
typedef BH_VEC(uint32_t) bh_ids;
typedef BH_VEC(char *) bh_strings; // owns its strings

void bh_strings_add(bh_strings *strings, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

static inline void bh_strings_deinit(bh_strings *strings)
{
	BH_EACH(string, *strings)
		free(*string);
	free(strings->at);
	*strings = (bh_strings){0};
}

static inline int bh_compare_words(const void *a, const void *b)
{
	return bh_order(*(const uint64_t *)a, *(const uint64_t *)b);
}
