// A process's stack, in which rows that repeat, singly or in a cycle, are shown once.
#pragma once

#include "analysis/process/detail.h"
#include "output/text/report.h"

void bh_report_stack(const struct bh_report *report, const struct bh_detail *detail);
