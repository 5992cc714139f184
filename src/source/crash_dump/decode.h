// The bytes of binaries and external terms, which a dump gives in base64 or, if it is old, in hex.
#pragma once

#include "source/crash_dump/dump.h"

// Appends what base64 or hex stands for.
bool bh_dump_decode(const struct bh_dump *dump, struct bh_text_cursor data, bh_text *out);
// A shortcut for base64 of exactly `size` bytes that ends its line. Returns its length, or 0 for
// anything else.
size_t bh_decode_usual(struct bh_text_cursor text, uint64_t size, bh_text *out);
