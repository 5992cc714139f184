// For the commands that can answer from pasted `instrument` output.
#pragma once

#include "cli/cli.h"

// Prints all that the open paste says, as text or JSON.
struct bh_error *bh_answer_paste(struct bh_invocation *call, bool with_findings);
