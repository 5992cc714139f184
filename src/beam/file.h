// The container of a .beam file: its chunks, and the checksum by which the VM knows it.
#pragma once

#include "base/text.h"

#define BH_LARGEST_BEAM (32 * BH_MIB)
#define BH_CHECKSUM_BYTES 16
#define BH_CHECKSUM_FORMS 4

// Reads and closes `fd`, which may be -1. The file may be compressed.
bool bh_beam_load(int fd, bh_text *file);
struct bh_bytes bh_beam_chunk(struct bh_bytes file, const char *name); // NULL if it has none
// The module's MD5, in each of the ways that some release takes it.
void bh_beam_checksums(struct bh_bytes file, char sums[BH_CHECKSUM_FORMS][BH_CHECKSUM_BYTES]);

enum bh_language {
	BH_NO_LANGUAGE, // the file is stripped, or comes from another compiler
	BH_ERLANG,
	BH_ELIXIR
};

// The syntax trees in the Dbgi chunk: Erlang's forms, or Elixir's definitions.
struct bh_forms {
	enum bh_language language;
	struct bh_bytes terms; // one after another, in the external format
	uint64_t count;
	char *inflated;
};

void bh_forms_init(struct bh_forms *forms, struct bh_bytes file); // it may refer to `file`
void bh_forms_deinit(struct bh_forms *forms);

// Each consumes one token, and tells whether it was the one expected.
bool bh_take_atom(struct bh_bytes *input, const char *name);
bool bh_take_tuple(struct bh_bytes *input, uint64_t least_size);
