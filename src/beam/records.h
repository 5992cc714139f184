// The field names of the records that a module defines.
#pragma once

#include "beam/file.h"

#include <jansson.h>

json_t *bh_beam_records(const struct bh_forms *forms); // an object of lists
