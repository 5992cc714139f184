// A VM that is writing its crash dump is of no use to read: it overwrites each term that it has
// written. Nor may its threads be stopped, since a timer may cut the dump short.
#pragma once

#include "base/error.h"

#include <sys/types.h>

// Where the dump is being written, as seen from here; or NULL if it is not. The caller frees it.
char *bh_dumping_path(pid_t pid);
// An error that says the same, or NULL.
struct bh_error *bh_dumping_check(pid_t pid);
