#pragma once

#include "model/process.h"
#include "redact/key.h"

// Of a message from another node that is still in the external format, appends what gives it its
// shape, in that format: the outer tuples, their atoms and the names of structs. Each other term
// becomes one redacted value, with all that is in it.
void bh_redact_encoded(bh_text *out, const struct bh_key *key, struct bh_node *node,
		       struct bh_bytes message);
