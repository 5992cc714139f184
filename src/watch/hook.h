// The user's command, run on a trigger. It gets its facts in the environment and never in its text.
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdbool.h>
#include <sys/types.h>

// Each key of `facts` becomes a variable: "rss_bytes" is BEAMHEAP_RSS_BYTES, and null is empty. The
// command reads nothing, and writes to our standard error.
struct bh_error *bh_hook_start(const char *command, json_t *facts, pid_t *pid);
