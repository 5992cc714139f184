// What the listing of tables and the reading of their rows share.
#pragma once

#include "erts/stores/part.h"

enum bh_table_form {
	BH_HASH_TABLE,
	BH_TREE,
	BH_TREE_OF_TREES // an ordered_set with write_concurrency
};

// Reads its counters again. False if it is gone.
bool bh_table_recount(struct bh_store_reader *reader, struct bh_ets *table,
		      enum bh_table_form *form);
void bh_table_claim(struct bh_store_reader *reader, const struct bh_ets *table,
		    struct bh_owner owner);

// Decodes one element of a compressed row, into the worker's built terms. BH_NONE if it is
// malformed. The row's binaries must be in the part already.
bh_term bh_inflate(struct bh_store_worker *worker, struct bh_bytes input);
