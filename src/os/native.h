// Names for the native code of a running target, from its own files. Nothing is fetched. A file
// counts only if it is proved to be the one that is mapped; otherwise there are only the names that
// the library exports, which are in the target's memory.
#pragma once

#include "base/map.h"
#include "os/mappings.h"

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
	struct bh_memory *memory;
	bh_mappings mappings;
	struct Dwfl *modules;
	struct bh_map lacking; // modules whose debug information needs a file that was not found
};

// Sees the libraries that are loaded now. If the target has ended, there are none.
void bh_native_init(struct bh_native *symbols, pid_t pid, struct bh_memory *memory);
void bh_native_deinit(struct bh_native *symbols);

// Appends a frame for each function that was inlined at an address, and then one for the function
// that they are in. Appends none if the address is in no library.
void bh_native_describe(struct bh_native *symbols, bh_addr address, bh_native_frames *frames);
void bh_native_frames_deinit(bh_native_frames *frames);
bool bh_is_c_library(const char *library); // or a part of it, or of C++'s
