// What every answer says of its source, as one row.
#pragma once

#include "source/source.h"
#include "term/syntax.h"

// Its texts are the source's.
struct bh_description {
	const char *kind, *erts, *node;
	uint64_t otp_release;
	bool is_complete;
	struct bh_facts facts;
};

struct bh_description bh_describe_source(const struct bh_source *source, struct bh_style style);
