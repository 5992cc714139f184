// Statements as users write and save them, and the place in them that SQLite objects to.
#pragma once

#include "base/error.h"
#include "base/text.h"

struct bh_error *bh_script_load(const char *path, bh_text *script);
const char *bh_script_skip(const char *text); // past space, comments and empty statements

struct bh_script_excerpt {
	unsigned line, column; // from 1
	char *text;            // of the line, or of the part of it around the place
	int indent;            // of the place in that, as a terminal shows it
};

// SQLite gives no offset with some messages, but they end with the name that is wrong. NULL if that
// is not in the statement.
const char *bh_script_find_culprit(const char *statement, const char *message);
struct bh_script_excerpt bh_script_excerpt(const char *script, const char *place);
