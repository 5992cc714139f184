// What `top` shows, as cells for a screen or a page.
#pragma once

#include "output/text/table.h"
#include "top/monitor.h"

// These glance at the processes that they show.
// Fills in the headings and the cells, leaving out the columns that `width` has no room for.
void bh_tabulate_monitor(struct bh_table *table, struct bh_monitor *monitor,
			 enum bh_monitor_view view, const uint32_t *indexes, size_t count,
			 unsigned width);
// All the views, with processes or groups as `selection` says.
void bh_report_monitor(const struct bh_page *page, struct bh_monitor *monitor,
		       const struct bh_selection *selection, size_t limit);

// "app@host, pid 4121, OTP 27: 1.2 GiB resident (+3.0 MiB/s); 120 processes, 31 tables"
void bh_say_monitored_node(bh_text *out, const struct bh_monitor *monitor);
// "heaps 12 MiB (+1.0 MiB/s), binaries ..."; nothing if the allocators are off.
void bh_say_monitored_blocks(bh_text *out, const struct bh_monitor *monitor);
void bh_say_monitored_ledger(bh_text *out, const struct bh_monitor *monitor); // its age and total
