// What the memory of a case's processes is made of.
#pragma once

#include "analysis/diagnosis/verdict.h"

// Adds up the binaries too. It is cited unless live data is nearly all.
void bh_cite_makeup(struct bh_case *found);
// Where the data of the largest is, and of which shapes. Points the finding there.
void bh_cite_data(struct bh_case *found);
