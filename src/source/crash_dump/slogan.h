// A dump's slogan, without the data in it.
#pragma once

#include "source/crash_dump/dump.h"

// The VM's own wording stays. An exit reason keeps its structure and its atoms, but for cookies,
// and loses its strings, binaries and numbers. Any other text was given to erlang:halt/1, and is
// hidden whole. The caller frees the result.
char *bh_hide_slogan(struct bh_dump *dump, const char *slogan);
