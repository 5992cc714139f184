// Names for the native code of a running target, from its own files. Nothing is fetched.
#pragma once

#include "target/memory.h"

#include <sys/types.h>

// The strings are the frame's own. What is unknown is NULL or 0.
struct bh_native_frame {
	char *library; // the last part of its path
	char *function, *file;
	unsigned line;
	uint64_t offset; // in the library
	bool is_program; // and not a library
};
typedef BH_VEC(struct bh_native_frame) bh_native_frames;

struct bh_native {
	pid_t pid;
	struct Dwfl *modules;
};

// Sees the libraries that are loaded now. If the target has ended, there are none.
void bh_native_init(struct bh_native *symbols, pid_t pid);
void bh_native_deinit(struct bh_native *symbols);

// Appends a frame for each function that was inlined at an address, and then one for the function
// that they are in. Appends none if the address is in no library.
void bh_native_describe(struct bh_native *symbols, bh_addr address, bh_native_frames *frames);
void bh_native_frames_deinit(bh_native_frames *frames);
bool bh_is_c_library(const char *library); // or a part of it, or of C++'s
// A function of the C library, or 0.
bh_addr bh_native_find(struct bh_native *symbols, const char *name);
