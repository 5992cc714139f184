// A node that has nothing but names. A recording spells out its atoms, pids and frames, and this
// turns them into terms and sites, so that they print and compare like those of any other source.
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "term/syntax.h"

struct bh_names {
	struct bh_node node;
	BH_VEC(struct bh_bytes) atoms;
	struct bh_map atom_index, site_index;
	struct bh_arena arena;
};

void bh_names_init(struct bh_names *names);
void bh_names_deinit(struct bh_names *names);

// Each takes what the JSON writers make, and gives BH_NONE or NULL for anything else. Equal input
// gives the very same result, which lasts as long as the names.
bh_term bh_names_atom(struct bh_names *names, const json_t *text);
const char *bh_names_string(struct bh_names *names, const json_t *text);
const struct bh_site *bh_names_site(struct bh_names *names, const json_t *frame);
bh_term bh_names_pid(const char *text);
