// What a node's .beam files tell: the fields of records, and the variables in frames and closures.
// Each is worked out when it is first asked for. A snapshot stores what was found.
#pragma once

#include "beam/names.h"
#include "source/module_files.h"

struct bh_debug_info {
	struct bh_record_names record_names;
	struct bh_code_names code_names;
	struct bh_module_files files;
	pthread_mutex_t lock;

	// Both are by module. What is found in a file goes before what a snapshot has stored.
	struct bh_known_names {
		json_t *records;   // to record to fields
		json_t *variables; // to what bh_name_slots gives
	} found, stored;
	struct bh_map tried; // modules' records, and functions' variables
	struct bh_map lacks_file;
	json_t *builders; // once all the code has been searched

	// The file that was used last.
	bh_term module;
	struct bh_module_file file;
	struct bh_beam beam;
};

// For a source that has its node. `vm` may be NULL, and so may a snapshot's `description`.
void bh_debug_info_init(struct bh_debug_info *info, struct bh_source *source, struct bh_vm *vm,
			const json_t *description);
void bh_debug_info_deinit(struct bh_debug_info *info);
