// The keys of the commands that read a node's stores. docs/json.md lists them.
#pragma once

#include "analysis/inventory.h"
#include "output/json.h"

void bh_json_ledger(struct bh_json *json, const struct bh_inventory *inventory);
void bh_json_memory(struct bh_json *json, struct bh_inventory *inventory, size_t limit);
void bh_json_binaries(struct bh_json *json, struct bh_inventory *inventory);
void bh_json_tables(struct bh_json *json, const struct bh_inventory *inventory, size_t limit);
