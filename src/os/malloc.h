// The heaps of glibc's malloc. With another allocator in its place, nothing here matches.
#pragma once

#include "os/mappings.h"
#include "os/window.h"

typedef void bh_chunk_visitor(void *context, struct bh_span chunk, bool is_free);

// False for musl, and for a static program, whose C library cannot be told. What follows is not for
// them.
bool bh_malloc_is_known(const bh_mappings *mappings);

// The malloc heap that begins at `address` in a mapping, or a span of size 0.
struct bh_span bh_malloc_heap(struct bh_window *window, const struct bh_mapping *mapping,
			      bh_addr address);
// Visits its chunks for as long as they make sense. A chunk in a thread's cache counts as used.
// Returns malloc's own records, which come before them.
struct bh_span bh_malloc_walk(struct bh_window *window, struct bh_span heap,
			      bh_chunk_visitor *visit, void *context);
// If a chunk has the pages from `address` on to itself, their size; else 0.
uint64_t bh_malloc_mapped_chunk(struct bh_memory *memory, bh_addr address, uint64_t room);
