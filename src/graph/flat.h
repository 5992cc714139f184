#pragma once

#include "base/error.h"
#include "graph/marks.h"

// The size of all that the process's roots, rows and messages reach once sharing is lost, literals
// and binaries included, in time that follows the shared size. Fails if the terms form a ring.
struct bh_error *bh_flat_size(struct bh_marks *marks, double *bytes);
