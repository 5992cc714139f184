// What the screen of `top` shows.
#pragma once

#include "cli/top/screen.h"

void bh_draw_screen(struct bh_screen *screen); // and scrolls it to the cursor
