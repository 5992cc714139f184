// Mnesia keeps its settings in the table mnesia_gvar, with a row {{Table, attributes}, Names} for
// each of its tables. One process owns that and all of them.
#include "analysis/node/mnesia.h"

#include "graph/shape.h"

#include <stdatomic.h>

struct search {
	bh_term table;
	struct bh_style style;
	bh_strings *attributes;
	atomic_bool is_found;
};

static struct bh_error *search_part(void *context, struct bh_process *part, unsigned worker)
{
	(void)worker;
	struct search *search = context;
	BH_EACH(row, part->rows) {
		bh_term key = bh_element(part, row->term, 2, 0);
		if (bh_element(part, key, 2, 0) != search->table ||
		    !bh_atom_is(part->node, bh_element(part, key, 2, 1), "attributes") ||
		    atomic_exchange(&search->is_found, true))
			continue;
		bh_words names = {0};
		bh_list_elements(part, bh_element(part, row->term, 2, 1), BH_WIDEST_RECORD, &names);
		BH_EACH(name, names) {
			struct bh_bytes text = bh_plain_atom(part->node, search->style, *name);
			bh_strings_add(search->attributes, "%.*s", (int)text.size, text.at);
		}
		free(names.at);
	}
	return NULL;
}

void bh_find_mnesia_attributes(struct bh_source *source, const struct bh_ets *table,
			       struct bh_style style, bh_strings *attributes)
{
	const struct bh_stores *stores = bh_source_stores(source);
	struct search search = {.table = table->name, .style = style, .attributes = attributes};
	if (!table->is_named || !bh_source_has(source, BH_HAS_STORED_TERMS))
		return;
	for (size_t i = 0; i < stores->tables.count; i++) {
		const struct bh_ets *settings = &stores->tables.at[i];
		struct bh_owner owner = {BH_OF_TABLE, i};
		if (settings != table && settings->is_named && settings->owner == table->owner &&
		    bh_atom_is(bh_source_node(source), settings->name, "mnesia_gvar"))
			bh_error_destroy(bh_source_visit(
				source, &(bh_owners){.at = &owner, .count = 1, .capacity = 1},
				search_part, &search));
	}
}
