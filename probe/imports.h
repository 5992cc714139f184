// Hooks for the functions of the C library through which NIFs allocate. C++'s `new` is among their
// callers. They are put in the tables through which libraries make those calls.
#pragma once

#include "probe.h"

// In the order in which they are hooked.
enum import {
	IMPORT_FREE,
	IMPORT_REALLOC,
	IMPORT_MALLOC,
	IMPORT_CALLOC,
	IMPORT_POSIX_MEMALIGN,
	IMPORT_ALIGNED_ALLOC,
	IMPORT_MEMALIGN,
	IMPORT_DLSYM, // the VM's alone
	IMPORTS
};

extern const struct import_hook {
	const char *name;
	void (*hook)(void);
} import_hooks[IMPORTS] __attribute__((visibility("hidden")));
