// The flags that choose among findings, and the exit status that --check makes of those.
#pragma once

#include "cli/cli.h"

// Call before the report begins. `reading` is NULL for a paste or a recording.
struct bh_error *bh_choose_findings(struct bh_invocation *call, bh_findings *findings,
				    struct bh_reading *reading);
// A source that lacks processes cannot pass, and that is an error.
struct bh_error *bh_conclude_check(struct bh_invocation *call, const bh_findings *findings);
