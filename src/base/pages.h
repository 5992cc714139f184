#pragma once

#include <stddef.h>

// Has the kernel supply the pages of a large new block, on the threads that are free.
void bh_touch_pages(char *block, size_t size);
