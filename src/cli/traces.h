// For the commands that take a trace as well as a node.
#pragma once

#include "base/error.h"

#include <stdbool.h>

// A pipe can be read once. If it is standard input, what it held takes its place; any other is
// taken for a node. A file that cannot be found is left for the source to complain of.
struct bh_error *bh_look_for_trace(const char *argument, bool *is_trace);
