// Allocation that cannot fail: when the budget (budget.h) or the machine has no more, the run ends.
// Sizes that come from a target are checked before they get here.
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define BH_KIB ((uint64_t)1 << 10)
#define BH_MIB ((uint64_t)1 << 20)
#define BH_GIB ((uint64_t)1 << 30)

#define BH_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define BH_CONTAINER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define BH_AUTO_FREE __attribute__((cleanup(bh_free_indirect)))

// Weak: the default aborts, and a program replaces it to leave with a message.
// `size` is 0 if it is not known.
_Noreturn void bh_out_of_memory(size_t size);
// After a library that hides a failed allocation, or takes it for bad input. Clear errno before.
void bh_check_for_enomem(void);

void *bh_alloc(size_t count, size_t size) __attribute__((returns_nonnull)); // zeroed
void *bh_resize(void *block, size_t count, size_t size) __attribute__((returns_nonnull));
// Gives the whole pages of part of a block back to the kernel, as shrinking it may not.
void bh_discard(void *bytes, size_t size);
size_t bh_next_capacity(size_t capacity, size_t stride); // of an array that is full
char *bh_format(const char *format, ...) __attribute__((format(printf, 1, 2), returns_nonnull));
char *bh_vformat(const char *format, va_list arguments)
	__attribute__((format(printf, 1, 0), returns_nonnull));

// The same, in a function whose last parameters are `format` and `...`.
#define BH_FORMATTED(format)                                                                       \
	({                                                                                         \
		va_list arguments_;                                                                \
		va_start(arguments_, format);                                                      \
		char *text_ = bh_vformat(format, arguments_);                                      \
		va_end(arguments_);                                                                \
		text_;                                                                             \
	})

// Zeroed memory for arrays the size of a heap: huge pages, and not inherited by a fork.
void *bh_bulk_create(size_t size) __attribute__((returns_nonnull));
void bh_bulk_destroy(void *pages, size_t size);

static inline void bh_free_indirect(void *variable)
{
	free(*(void **)variable);
}

static inline uint64_t bh_min(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t bh_max(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

// A difference that stops at zero.
static inline uint64_t bh_less(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

static inline uint64_t bh_round_up(uint64_t value, uint64_t unit)
{
	return (value + unit - 1) / unit * unit;
}

// The result that qsort wants for ascending order.
static inline int bh_order(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

// How many of `count` rows to show, where a limit of 0 means all.
static inline size_t bh_limited(size_t count, size_t limit)
{
	return limit ? bh_min(count, limit) : count;
}
