#pragma once

#include "cli/cli.h"

// All of `snap` and `redact`: opens the source, writes the snapshot, and says so.
struct bh_error *bh_save_source(struct bh_invocation *call);
