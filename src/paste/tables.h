// The descriptors of the rows of a paste.
#pragma once

#include "tables/tables.h"

#define BH_EACH_PASTE_KIND(DO) DO(pasted_line) DO(pasted_allocation) DO(pasted_allocator)
BH_EACH_PASTE_KIND(BH_DECLARE_ROW_KIND)
