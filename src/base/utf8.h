// Text from a target is untrusted, and need not be UTF-8.
#pragma once

#include "base/text.h"

#include <jansson.h>

// The length of the valid UTF-8 character at the start of `text`, or 0.
size_t bh_decode_utf8(struct bh_bytes text, uint32_t *character);
bool bh_is_utf8(struct bh_bytes text);
// False for what a terminal would act on, or what would reorder the text around it.
bool bh_is_printable(uint32_t character);
void bh_text_add_utf8(bh_text *text, uint32_t character);

// Appends `text` with what is malformed or not printable as \x{1B}, and `quote` and the backslash
// escaped unless `quote` is 0.
void bh_text_escape(bh_text *out, struct bh_bytes text, char quote);
json_t *bh_json_text(struct bh_bytes text); // null for NULL; escaped only if it is malformed
