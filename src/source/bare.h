// The operations of a source that has facts and warnings, and no processes to read.
#pragma once

#include "source/source.h"

struct bh_error *bh_refuse_sweep(struct bh_source *source, bh_visit *visit, void *context);
struct bh_error *bh_refuse_list(struct bh_source *source, bh_listings *listings);
struct bh_error *bh_refuse_load(struct bh_source *source, struct bh_listing listing, bool is_peek,
				bh_visit *visit, void *context);
