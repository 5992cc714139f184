// Atoms, floats and strings exactly as each language's shell writes them, except that nothing comes
// out which a terminal would act on. syntax.h has the plainer forms that reports use.
#pragma once

#include "base/text.h"

struct bh_notation {
	bool is_elixir;
	unsigned release; // of OTP, which has added reserved words
};

void bh_write_atom(bh_text *out, struct bh_notation notation, struct bh_bytes name);
// In Elixir, before the colon of a keyword or after the dot of a call. False for a module's name.
bool bh_write_key(bh_text *out, struct bh_bytes name);
void bh_write_float(bh_text *out, struct bh_notation notation, double value); // a finite one

bool bh_is_string_character(struct bh_notation notation, int64_t character); // in a list
// Between `quote`s. `following` is the next character, or 0.
void bh_write_character(bh_text *out, struct bh_notation notation, uint32_t character,
			uint32_t following, char quote);
// As a string, or false if the shell would write numbers. The last character of a part may be cut.
bool bh_write_binary_text(bh_text *out, struct bh_notation notation, struct bh_bytes bytes,
			  bool is_whole);

// In decimal, from the words of a large integer, lowest first. It takes quadratic time.
void bh_write_magnitude(bh_text *out, const uint64_t *words, size_t count);
