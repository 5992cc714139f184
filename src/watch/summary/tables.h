// The descriptors of what `why` says of a recording.
#pragma once

#include "tables/tables.h"

#define BH_EACH_RECORDING_KIND(DO) DO(point) DO(event) DO(incident) DO(occurrence)
BH_EACH_RECORDING_KIND(BH_DECLARE_ROW_KIND)
