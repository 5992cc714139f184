// Loaded code: from an address to a function, a file and a line.
#pragma once

#include "erts/vm.h"

const struct bh_site *bh_code_site(struct bh_vm *vm, bh_addr address); // NULL if in no module
// Whether it may be in a module. Unlike the above, this remembers nothing.
bool bh_code_is_near(struct bh_vm *vm, bh_addr address);
// The site of a function as a whole, from an ErtsCodeMFA. NULL if those are not one.
const struct bh_site *bh_code_call(struct bh_vm *vm, const uint64_t mfa[3]);

// These take the address of a module's header.
bh_addr bh_code_literals(struct bh_memory *memory, bh_addr header);
bh_term bh_code_module(struct bh_vm *vm, bh_addr header);
// The Attr chunk as it was loaded.
bool bh_code_attributes(struct bh_vm *vm, bh_addr header, bh_text *chunk);
// Whether this is the module's MD5, which the loader took of its file.
bool bh_code_has_checksum(struct bh_vm *vm, bh_addr header, struct bh_bytes checksum);
bool bh_code_lines(struct bh_vm *vm, bh_addr header, bh_ids *lines); // it may have none
void bh_code_headers(struct bh_vm *vm, bh_words *headers);
