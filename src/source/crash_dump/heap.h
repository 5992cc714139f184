// From the text of a dump to terms.
#pragma once

#include "source/crash_dump/builder.h"

// The process, with whatever terms the dump has for it. It belongs to the builder.
struct bh_process *bh_dump_load(struct bh_dump_builder *builder,
				const struct bh_dumped_process *dumped, unsigned jobs);
void bh_dump_load_literals(struct bh_dump *dump);

// Builds the objects of a heap or of the literals, and links them.
void bh_build_objects(struct bh_dump_builder *builder, struct bh_text_cursor text, unsigned jobs);
// Its steps: the lines that begin before `stop`; and what follows the address on one of them, which
// is BH_NONE if it makes no sense.
void bh_build_lines(struct bh_dump_builder *builder, struct bh_text_cursor *rest, const char *stop);
bh_term bh_take_object(struct bh_dump_builder *builder, struct bh_text_cursor *text);
// A root, once the objects are built. A pointer to nowhere is '$unreadable'; bad syntax is BH_NONE.
bh_term bh_take_root(struct bh_dump_builder *builder, struct bh_text_cursor *text);
// From "<length>:<data>" to the builder's `bytes`.
bool bh_take_data(struct bh_dump_builder *builder, struct bh_text_cursor *text);

// Bytes of the binary that was at `address`. From OTP 27 each view is a slice.
bh_term bh_build_view(struct bh_dump_builder *builder, bh_addr address, uint64_t offset,
		      uint64_t size, bool is_handle);
// Both give '$unreadable' for what they cannot make sense of. `cached` may be NULL.
bh_term bh_build_external(struct bh_dump_builder *builder, struct bh_bytes bytes,
			  const bh_words *cached);
bh_term bh_build_printed(struct bh_dump_builder *builder, struct bh_text_cursor text);
