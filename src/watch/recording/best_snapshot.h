// Where a command needs a node, the best snapshot in a recorder's folder stands for it.
#pragma once

#include "base/error.h"

// The last of the node, unless a process was saved well after that; and then the last of those.
// `*note` says which it is. The caller frees both.
struct bh_error *bh_choose_snapshot(const char *folder, char **path, char **note);
