// What a dump has of tables, ports, modules, timers and persistent terms.
#pragma once

#include "model/stores.h"
#include "source/crash_dump/dump.h"

struct bh_stores *bh_dump_open_stores(struct bh_dump *dump);
