// A process's holders as a tree, in which each path goes on from the row above.
#pragma once

#include "analysis/process/detail.h"
#include "output/text/report.h"

void bh_report_holder_tree(const struct bh_report *report, const struct bh_detail *detail);
