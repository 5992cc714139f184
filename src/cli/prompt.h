// Lines that are typed at a terminal, with editing and a history that is kept in memory only.
#pragma once

#include "base/text.h"

struct bh_prompt *bh_prompt_create(void);
void bh_prompt_destroy(struct bh_prompt *prompt);
// Appends a line. Ctrl-C empties `text` instead. False at the end of the input.
bool bh_prompt_read(struct bh_prompt *prompt, const char *lead, bh_text *text);
void bh_prompt_remember(struct bh_prompt *prompt, const char *text);
