// Finds the .beam file of a module that is loaded: under --debug-info, or on the node's code path.
// A file counts only if it is the code that is loaded.
#pragma once

#include "erts/vm.h"
#include "source/source.h"

struct bh_module_files {
	struct bh_source *source;
	struct bh_vm *vm; // or NULL
	json_t *builds;   // for each module that was found, what tells its file from any other

	// For a live node or a core:
	pid_t pid; // in whose file system the folders are, or 0 for ours
	void (*list_folders)(void *context, bh_strings *folders);
	void *context;

	bool is_prepared;
	bh_strings folders;
	size_t last_folder;    // that had a file
	json_t *given;         // module to the paths of its files under --debug-info
	struct bh_map headers; // module to its code
	unsigned warning_count;
};

struct bh_module_file {
	bh_text bytes;
	bool has_same_lines; // the MD5 leaves those out
};

struct bh_error *bh_check_debug_folder(const struct bh_options *options);
void bh_module_files_deinit(struct bh_module_files *files);

bool bh_find_module_file(struct bh_module_files *files, bh_term module,
			 struct bh_module_file *file);
// For a search through all of them: this one is quiet, and takes a stripped file as well.
bool bh_find_module_code(struct bh_module_files *files, bh_term module, bh_text *bytes);
void bh_list_loaded_modules(struct bh_module_files *files, bh_words *modules); // that are loaded
