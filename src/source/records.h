// The field names of records, from the debug information in .beam files. A file counts only if it
// is the code that is loaded. A snapshot stores what was found.
#pragma once

#include "erts/vm.h"

struct bh_records {
	struct bh_record_names names;
	struct bh_node *node;
	pthread_mutex_t lock;
	json_t *known; // module to record to fields

	// For a live node or a core; without `list_folders` only what is known is used.
	struct bh_vm *vm;
	pid_t pid; // in whose file system the folders are, or 0 for ours
	void (*list_folders)(void *context, bh_strings *folders);
	void *context;
	bh_strings folders;
	struct bh_map headers; // module to its code
	bool is_prepared;
};

// Both take `known`. The second looks for no more.
void bh_records_init(struct bh_records *records, struct bh_vm *vm, json_t *known);
void bh_records_init_known(struct bh_records *records, struct bh_node *node, json_t *known);
void bh_records_deinit(struct bh_records *records);

// The records in a .beam file whose Attr chunk is `attributes`; NULL if it is another file.
json_t *bh_beam_records(struct bh_bytes file, struct bh_bytes attributes);
