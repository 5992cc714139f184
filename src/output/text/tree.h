#pragma once

#include "analysis/tree/tree.h"
#include "output/text/report.h"

void bh_report_tree(const struct bh_report *report, const struct bh_tree *tree, bool is_whole_node);
