#pragma once

#include "redact/terms.h"

// Writes the unit of a process, or of a part of one of the stores, to the writer's `out`. `stores`
// is NULL for a process that is saved alone.
void bh_put_process(struct bh_term_writer *writer, struct bh_process *process,
		    struct bh_stores *stores);
