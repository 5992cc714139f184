// Makes a `bh_dump` of a text.
#pragma once

#include "source/crash_dump/dump.h"

// Whether the text has the first line of a dump, of any age, near its start.
bool bh_dump_recognise(struct bh_bytes start);
// The text must outlast the dump, which must not move. Deinit it after a failure too.
struct bh_error *bh_dump_init(struct bh_dump *dump, struct bh_bytes text, bool is_mapped,
			      unsigned jobs);
void bh_dump_deinit(struct bh_dump *dump);

// How the first line begins; and the same in UTF-16 of either byte order.
#define BH_DUMP_MARK "=erl_crash_dump:0."
#define BH_WIDE_DUMP_MARK "=\0e\0r\0l\0_\0c\0r\0a\0s\0h\0_\0d\0u\0m\0p\0:"
bool bh_mentions_dump(struct bh_bytes bytes); // in either form, anywhere
