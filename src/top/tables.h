// The descriptors of the rows of `top`. The context of their spelling is the monitor.
#pragma once

#include "tables/tables.h"
#include "top/monitor.h"

#define BH_EACH_TOP_KIND(DO)                                                                       \
	DO(top_node) DO(top_line) DO(top_process) DO(top_group) DO(top_ets) DO(top_allocator)
BH_EACH_TOP_KIND(BH_DECLARE_ROW_KIND)

const struct bh_row_kind *bh_view_table(enum bh_monitor_view view);
struct bh_spelling bh_monitor_spelling(const struct bh_monitor *monitor);
