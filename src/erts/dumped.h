// The layouts of the terms that are built from a crash dump, which reach back further than
// release.c.
#pragma once

#include "model/word.h"

// A handle has its binary in the word after its header.
struct bh_encoding bh_dumped_encoding(unsigned release);
size_t bh_dumped_fun_words(unsigned release, bool is_external); // before its variables
bool bh_dumps_slices_only(unsigned release); // each view of an off-heap binary is a slice
