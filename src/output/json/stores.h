// The keys of the commands that read a node's stores. docs/reference/json.md lists them.
#pragma once

#include "analysis/node/reading.h"
#include "output/json/json.h"

void bh_json_ledger(struct bh_json *json, const struct bh_reading *reading);
void bh_json_memory(struct bh_json *json, struct bh_reading *reading, size_t limit);
void bh_json_binaries(struct bh_json *json, struct bh_reading *reading);
void bh_json_tables(struct bh_json *json, const struct bh_reading *reading, size_t limit);
