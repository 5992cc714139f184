// How the subject of a finding changed in the course of a series.
#pragma once

#include "analysis/diagnosis/verdict.h"

void bh_gather_growth(struct bh_case *found); // does nothing without a series
// Says what was seen: for a rise its pace, the time that is left and how long it has gone on.
void bh_cite_growth(struct bh_case *found);
// "1.0 KiB a second, or 84.4 MiB a day"
void bh_say_pace(bh_text *out, double bytes_per_second);
