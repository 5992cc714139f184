// A recorder's folder as a source: its best snapshot stands for it.
#pragma once

#include "base/error.h"

// The last of the node, unless a process was saved well after that; and then the last of those.
// `*note` says which it is. The caller frees both.
struct bh_error *bh_recorded_choose(const char *folder, char **path, char **note);
