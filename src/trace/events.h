// A trace is a series of events, each a JSON object with names in place of addresses. What is
// printed, what is saved and what is read back are the same. docs/guides/tracing.md lists them.
#pragma once

#include "source/file/input.h"

#include <jansson.h>

#define BH_TRACE_VERSION 1

typedef struct bh_error *bh_take_event(void *context, json_t *event); // borrows it

// Checks the whole file before it hands anything on. Lines that are not events are passed over: a
// traced command may have written to the same place. `*is_whole` is false if the end is missing.
struct bh_error *bh_trace_read(const char *path, bh_take_event *take, void *context,
			       bool *is_whole);
