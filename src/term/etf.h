// A scanner for the external term format, which is how messages from other nodes wait in a
// mailbox and how a .beam file keeps its debug information. OTP's own library for the format
// trusts its input and recurses, and knows neither the atom cache nor tags newer than itself.
#pragma once

#include "base/text.h"

enum bh_etf_tag {
	BH_ETF_RECORD = 'C',
	BH_ETF_FLOAT = 'F',
	BH_ETF_ATOM_INDEX = 'I', // these two only in the rows of compressed tables
	BH_ETF_WIDE_ATOM_INDEX = 'K',
	BH_ETF_BITS = 'M',
	BH_ETF_COMPRESSED = 'P',
	BH_ETF_CACHED_ATOM = 'R',
	BH_ETF_PID = 'X',
	BH_ETF_PORT = 'Y',
	BH_ETF_REF = 'Z',
	BH_ETF_BYTE = 'a',
	BH_ETF_INTEGER = 'b',
	BH_ETF_OLD_FLOAT = 'c',
	BH_ETF_LATIN1_ATOM = 'd',
	BH_ETF_OLD_PORT = 'f',
	BH_ETF_OLD_PID = 'g',
	BH_ETF_SMALL_TUPLE = 'h',
	BH_ETF_TUPLE = 'i',
	BH_ETF_NIL = 'j',
	BH_ETF_STRING = 'k',
	BH_ETF_LIST = 'l',
	BH_ETF_BINARY = 'm',
	BH_ETF_SMALL_BIG = 'n',
	BH_ETF_BIG = 'o',
	BH_ETF_FUN = 'p',
	BH_ETF_EXPORT = 'q',
	BH_ETF_OLD_REF = 'r',
	BH_ETF_SMALL_LATIN1_ATOM = 's',
	BH_ETF_MAP = 't',
	BH_ETF_ATOM = 'v',
	BH_ETF_SMALL_ATOM = 'w',
	BH_ETF_WIDE_PORT = 'x',
	BH_ETF_VERSION = 131,
};

struct bh_etf_token {
	enum bh_etf_tag tag;
	uint64_t length;   // the count that follows the tag: elements, bytes or free variables
	uint64_t children; // terms that follow the token and belong to it
	// An atom's text; for a pid, a port or a reference, the node's whole token.
	struct bh_bytes text;
};

// Consumes one token from the front of `input`. False if it is cut off or unknown.
bool bh_etf_next(struct bh_bytes *input, struct bh_etf_token *token);
bool bh_etf_skip(struct bh_bytes *input, uint64_t terms);

bool bh_etf_is_atom(enum bh_etf_tag tag); // with its text at hand
void bh_etf_atom_text(const struct bh_etf_token *token, bh_text *utf8);

void bh_etf_put_number(bh_text *out, uint64_t value, unsigned width); // big-endian
void bh_etf_put_atom(bh_text *out, struct bh_bytes utf8);
void bh_etf_put_integer(bh_text *out, int64_t value);
// A bignum, from bytes that come lowest first.
void bh_etf_put_digits(bh_text *out, bool is_negative, const uint8_t *digits, size_t count);
uint64_t bh_etf_number(const char *bytes, unsigned width);
