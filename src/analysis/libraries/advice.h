// What the libraries' own tables and processes are, what never to do to them, and what cures them.
#pragma once

#include "base/text.h"

// Each list is of names, as for bh_is_among. One that is NULL matches anything.
struct bh_advice {
	const char *
		owners; // the registered name, the first module or the duty of the process or owner
	const char *frames; // modules, of which one is on its stack
	const char *text;   // that is in its path, or in its main shapes
	const char *kinds, *causes;

	const char *what; // it is, as a line of evidence; or NULL
	const char *fix;  // in place of the cause's; [[Erlang's|Elixir's]]
	bool is_bounded;  // it grows and is cut back as part of the library's normal work
};

// The first that matches is used. One without a fix ends the list.
extern const struct bh_advice bh_library_advice[];
