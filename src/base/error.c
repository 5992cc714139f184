#include "base/error.h"

#include "base/alloc.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define FORMAT_ARGUMENTS(text, format)                                                             \
	do {                                                                                       \
		va_list arguments;                                                                 \
		va_start(arguments, format);                                                       \
		(text) = bh_vformat(format, arguments);                                            \
		va_end(arguments);                                                                 \
	} while (0)

struct bh_error *bh_error_create(enum bh_error_kind kind, const char *format, ...)
{
	struct bh_error *error = bh_alloc(1, sizeof(*error));
	error->kind = kind;
	FORMAT_ARGUMENTS(error->message, format);
	return error;
}

void bh_error_destroy(struct bh_error *error)
{
	if (!error)
		return;
	free(error->message);
	free(error->hint);
	free(error);
}

struct bh_error *bh_error_system(const char *format, ...)
{
	const char *cause = strerror(errno);
	BH_AUTO_FREE char *action = NULL;
	FORMAT_ARGUMENTS(action, format);
	return bh_error_create(BH_FAILED, "%s: %s", action, cause);
}

struct bh_error *bh_error_hint(struct bh_error *error, const char *format, ...)
{
	free(error->hint);
	FORMAT_ARGUMENTS(error->hint, format);
	return error;
}

struct bh_error *bh_error_wrap(struct bh_error *error, const char *format, ...)
{
	BH_AUTO_FREE char *context = NULL;
	BH_AUTO_FREE char *message = error->message;
	FORMAT_ARGUMENTS(context, format);
	error->message = bh_format("%s: %s", context, message);
	return error;
}
