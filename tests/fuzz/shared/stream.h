// A snapshot's stream, as `zstd -dc` gives it. It is packed again for each try, so that no checksum
// stands in the way.
#pragma once

#include "source/snapshot/format.h"
#include "study.h"

typedef BH_VEC(struct bh_unit_entry) unit_entries;

struct bh_error *stream_load(const char *path, bh_text *stream);
// Those that lie within the stream and in order. The caller frees them.
unit_entries stream_units(const void *stream, size_t size);
// NULL if the reader refuses it.
struct bh_source *stream_open(uint32_t version, const void *stream, size_t size);
// Returns whether it opened.
bool stream_try(uint32_t version, const void *stream, size_t size, enum study study);
