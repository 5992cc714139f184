// Text for a terminal. Everything goes through here, so nothing from a target can act on one.
#pragma once

#include "base/text.h"

#include <stdio.h>

enum bh_ink {
	BH_PLAIN,
	BH_BOLD,
	BH_DIM,
	BH_RED,
	BH_GREEN,
	BH_YELLOW
};

struct bh_page {
	FILE *out;
	bool has_colour;
	unsigned width; // at which prose is wrapped
};

void bh_page_write(const struct bh_page *page, enum bh_ink ink, const char *text);
void bh_page_line(const struct bh_page *page, enum bh_ink ink, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
// Wrapped, with `lead` before the first line and as many spaces before the others.
void bh_page_prose(const struct bh_page *page, const char *lead, const char *text);
void bh_page_inked_prose(const struct bh_page *page, enum bh_ink lead_ink, const char *lead,
			 enum bh_ink ink, const char *text);
