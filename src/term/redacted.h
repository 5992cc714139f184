// In a redacted node, a number, a string or a binary has an equality class in place of its value.
// Two of one class are equal. docs/guides/redact.md says when two equal ones have one class.
#pragma once

#include "term/object.h"

#define BH_CLASS_BYTES 7
#define BH_CLASS_MASK (((uint64_t)1 << 8 * BH_CLASS_BYTES) - 1)
#define BH_REDACTED_TAG "$redacted"

// The value of a small integer is its class and these. Without the first it is a real one, which
// the VM made for its own use. A float or a bignum has its class in the word after its header.
#define BH_INTEGER_IS_REDACTED ((uint64_t)1 << 58)
#define BH_INTEGER_IS_TEXT ((uint64_t)1 << 57) // a printable character, in a list of those

struct bh_redacted_value {
	const char *kind;    // "integer", "float", "string", "binary" or "bitstring"
	uint64_t size_bytes; // of a string, its length
	uint64_t class;
};

// False unless the object is a redacted value.
bool bh_open_redacted_value(struct bh_process *process, const struct bh_object *object,
			    struct bh_redacted_value *value);
// {'$redacted', Kind, Bytes, Class}
void bh_etf_put_redacted(bh_text *out, const struct bh_redacted_value *value);
