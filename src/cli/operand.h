// What an argument stands for: a running node, a file of one, a recording, a paste or a trace.
#pragma once

#include "paste/paste.h"
#include "source/source.h"

// One of the two is set, once it is open.
struct bh_operand {
	struct bh_source *source;
	struct bh_paste *paste;
};

// A pid, the name of a local node, a file, or a recorder's folder. Of a folder the best snapshot is
// opened, and a warning says which. Release it also after an error.
struct bh_error *bh_operand_init(struct bh_operand *operand, const char *argument,
				 const struct bh_options *options);
void bh_operand_deinit(struct bh_operand *operand);

const char *bh_operand_path(const char *argument); // NULL if it stands for a running node
bool bh_is_recording(const char *argument);        // or any other folder that is given by its path

// A pipe can be read once. If it is standard input, what it held takes its place; any other is
// taken for a node. A file that cannot be found is left for the source to complain of.
struct bh_error *bh_look_for_trace(const char *argument, bool *is_trace);
