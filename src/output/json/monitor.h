// One reading of `top`. docs/guides/top.md has the keys.
#pragma once

#include "output/json/json.h"
#include "top/monitor.h"

// Glances at the processes that it lists.
json_t *bh_json_monitor(struct bh_monitor *monitor, enum bh_order_key key, size_t limit);
