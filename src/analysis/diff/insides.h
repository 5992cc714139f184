// Growth by path and by shape. Addresses change with every collection, and these do not.
#pragma once

#include "analysis/diff/processes.h"

#define BH_MOST_OPENED 12 // groups, and tables, whose paths and shapes are compared

// The paths and shapes inside one group or table, ranked.
struct bh_insides {
	bh_changes paths, shapes;
};

// Tables go by their names.
uint64_t bh_table_key(const struct bh_reading *reading, const struct bh_table_row *table);

// These leave `insides` empty if the sides cannot be compared in such detail.
void bh_look_into_group(struct bh_diff *diff, struct bh_group_pair *group, const char *subject,
			struct bh_insides *insides);
void bh_look_into_tables(struct bh_diff *diff, const struct bh_change *tables,
			 struct bh_insides *insides);                   // those of one name
void bh_keep_insides(struct bh_diff *diff, struct bh_insides *insides); // moves them to its lists
