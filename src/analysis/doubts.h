// Warnings of what an inventory has only in part. A command gives those that bear on its answer.
#pragma once

#include "analysis/inventory.h"

// Of the tables that changed while they were read; perhaps only those that have binaries.
void bh_inventory_warn_of_estimates(struct bh_inventory *inventory, bool for_binaries);
void bh_inventory_warn_of_timers(struct bh_inventory *inventory);    // that changed likewise
void bh_inventory_warn_of_unwritten(struct bh_inventory *inventory); // binaries, in a crash dump
