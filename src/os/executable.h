// The program that a target runs.
#pragma once

#include "base/text.h"
#include "os/live.h"
#include "os/processor.h"
#include "os/unit.h"

struct bh_executable {
	const char *bytes; // the file, mapped
	size_t size;
	struct bh_bytes initial_data; // within `bytes`
	enum bh_processor processor;
	BH_VEC(struct bh_range) read_only; // where its constants lie in the target
	struct bh_span data;               // and its data and bss
	struct bh_range relocated; // the data that only the loader writes, as the file has it
	bh_addr bias;              // what the loader has added to its addresses
};

struct bh_error *bh_executable_init(struct bh_executable *executable, pid_t pid);
// `entry` is where the target had the program's entry point.
struct bh_error *bh_executable_open(struct bh_executable *executable, const char *path,
				    bh_addr entry);
void bh_executable_deinit(struct bh_executable *executable);
// Its constants, from the file: reading them from the target would page them in there.
void bh_executable_constants(const struct bh_executable *executable, struct bh_unit *unit);
char *bh_executable_hash(const struct bh_executable *executable); // XXH3-128, in hexadecimal

// Of a program or a library, from its first page: in hexadecimal, or NULL if it has none.
char *bh_build_id(const char *page);
