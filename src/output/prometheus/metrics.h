// Prometheus's text format. No label takes its value from a process or a table, so a recorder has
// the same few series however long it runs.
#pragma once

#include "watch/watcher.h"

struct bh_metrics {
	const char *node, *folder;      // which label every series
	const struct bh_sample *sample; // or NULL, when no node is being recorded
	const struct bh_watch_counts *counts;
};

struct bh_error *bh_metrics_write(const struct bh_metrics *metrics, const char *path); // atomically
