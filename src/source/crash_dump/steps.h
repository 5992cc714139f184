// The steps of bh_dump_init.
#pragma once

#include "source/crash_dump/dump.h"

struct bh_error *bh_dump_index(struct bh_dump *dump);
struct bh_error *bh_dump_read_head(struct bh_dump *dump);
void bh_dump_read_summaries(struct bh_dump *dump);
void bh_dump_init_node(struct bh_dump *dump);
