// Makes a `bh_dump` of a text.
#pragma once

#include "text/dump/dump.h"

// Whether the text has the first line of a dump, of any age, near its start.
bool bh_dump_recognise(struct bh_bytes start);
// The text must outlast the dump, which must not move. Deinit it after a failure too.
struct bh_error *bh_dump_init(struct bh_dump *dump, struct bh_bytes text, bool is_mapped,
			      unsigned jobs);
void bh_dump_deinit(struct bh_dump *dump);
