// Owners, in words.
#pragma once

#include "analysis/node/phrases.h"
#include "analysis/node/reading.h"

struct bh_directory bh_directory_of(struct bh_reading *reading);

// "table query_cache", "event_sink <0.104.0>", "#Port<0.7> (tcp_inet)"
void bh_say_owner(bh_text *out, struct bh_reading *reading, struct bh_owner owner);
// By which a command finds the table: its name, unless another table has that too.
char *bh_table_handle(const struct bh_reading *reading, const struct bh_ets *table);
