// The words and brackets of a printed term, in Erlang's notation or Elixir's.
//
// A printed term never has two words with only white space between them. So a line break inside a
// word can only be a terminal's wrapping, and is passed over.
#pragma once

#include "base/text.h"

struct bh_scanner {
	const char *at, *end;
	bool is_stuck;  // met what does not belong; nothing more is taken until this is cleared
	bool is_elided; // met `...`
	bool is_fresh;  // just inside an opening bracket
};

// Appends `text` without what terminals, browsers and mail put into it. Lines stay lines.
void bh_scan_clean(bh_text *out, struct bh_bytes text);

char bh_scan_peek(struct bh_scanner *scanner); // 0 at the end, or when stuck
// Takes the symbol if it is next, and otherwise leaves the scanner as it was.
bool bh_scan_take(struct bh_scanner *scanner, const char *symbol);

// These get stuck if it is not. A number too large for 62 bits reads as BH_SCAN_HUGE.
#define BH_SCAN_HUGE ((uint64_t)1 << 62)
bool bh_scan_expect(struct bh_scanner *scanner, const char *symbol);
bool bh_scan_number(struct bh_scanner *scanner, uint64_t *number);
bool bh_scan_atom(struct bh_scanner *scanner, bh_text *text);     // appends its plain text
bool bh_scan_identity(struct bh_scanner *scanner, bh_text *text); // a pid or a port

// Enters a tuple "{", a list "[" or a map "#{". False if `...` stands in its place.
bool bh_scan_open(struct bh_scanner *scanner, const char *bracket);
// Steps to the next element of a list or map, or else past its closing bracket.
bool bh_scan_element(struct bh_scanner *scanner, const char *bracket);
// The same for a tuple, whose elements are known by position, so that `...` has to end it.
bool bh_scan_field(struct bh_scanner *scanner);
