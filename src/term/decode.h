// Builds a term from the external format.
#pragma once

#include "term/builder.h"
#include "term/etf.h"

struct bh_decoder {
	struct bh_builder *builder;
	struct bh_bytes input;
	// For what only the source can name: atoms, pids, ports, references, funs and records. The
	// token began at `start`; it is NULL for a tag that is not the format's. BH_NONE if it
	// makes no sense.
	bh_term (*build_name)(struct bh_decoder *decoder, const struct bh_etf_token *token,
			      const char *start);
	uint64_t unwanted; // that function may set it: so many terms follow, which nothing is to
			   // refer to
};

bh_term bh_decode_term(struct bh_decoder *decoder); // BH_NONE if the input is malformed
