// Errors are values: a fallible call returns one, or NULL. The receiver owns it.
#pragma once

enum bh_error_kind {
	BH_FAILED,
	BH_USAGE,   // the command line is wrong
	BH_CORRUPT, // bytes that make no sense: damaged, or changed while being read
	BH_TOO_LARGE,
};

struct bh_error {
	enum bh_error_kind kind;
	char *message; // what failed and why
	char *hint;    // what to do next, or NULL
};

#define BH_PRINTF(at) __attribute__((format(printf, at, (at) + 1), returns_nonnull))

struct bh_error *bh_error_create(enum bh_error_kind kind, const char *format, ...) BH_PRINTF(2);
void bh_error_destroy(struct bh_error *error);

// "message: strerror(errno)"
struct bh_error *bh_error_system(const char *format, ...) BH_PRINTF(1);
// Each returns its argument: with a hint, or with "context: " in front.
struct bh_error *bh_error_hint(struct bh_error *error, const char *format, ...) BH_PRINTF(2);
struct bh_error *bh_error_wrap(struct bh_error *error, const char *format, ...) BH_PRINTF(2);

#define BH_TRY(call)                                                                               \
	do {                                                                                       \
		struct bh_error *tried_ = (call);                                                  \
		if (tried_)                                                                        \
			return tried_;                                                             \
	} while (0)
