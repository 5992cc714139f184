#include "redact/literals.h"

void bh_literals_init(struct bh_literals *literals, struct bh_symbol_table *symbols, bool is_paged)
{
	struct bh_node *node = symbols->node;
	*literals = (struct bh_literals){.lock = PTHREAD_MUTEX_INITIALIZER,
					 .writer = {.notes = {symbols},
						    .process = &literals->process,
						    .position = BH_FIRST_LITERAL,
						    .words_left = node->literals.size / BH_WORD},
					 .is_cached = is_paged,
					 .saved_words = BH_FIRST_LITERAL};
	bh_cache_init(&literals->cache, node->memory, false);
}

void bh_literals_deinit(struct bh_literals *literals)
{
	bh_term_writer_deinit(&literals->writer);
	bh_cache_deinit(&literals->cache);
}

static void write_literal(struct bh_literals *literals, bh_term term, enum bh_role role)
{
	struct bh_node *node = literals->writer.notes.symbols->node;
	bh_process_init(&literals->process, node);
	// A freeze replaces the node's memory, and a running node makes new literals.
	literals->cache.source = node->memory;
	bh_cache_forget(&literals->cache);
	literals->process.literal_cache = literals->is_cached ? &literals->cache.memory : NULL;
	bh_put_term(&literals->writer, term, role);
	bh_process_deinit(&literals->process);
}

uint64_t bh_place_literal(void *context, bh_term term, enum bh_role role)
{
	struct bh_literals *literals = context;
	pthread_mutex_lock(&literals->lock);
	if (!bh_literal_position(&literals->writer, term))
		write_literal(literals, term, role);
	uint64_t position = bh_literal_position(&literals->writer, term);
	pthread_mutex_unlock(&literals->lock);
	return position;
}

struct bh_error *bh_literals_save(struct bh_literals *literals, struct bh_writer *writer,
				  size_t least_bytes)
{
	struct bh_term_writer *terms = &literals->writer;
	struct bh_error *error = NULL;
	pthread_mutex_lock(&literals->lock);
	if (terms->out.count >= least_bytes) {
		struct bh_unit_entry unit = {BH_UNIT_LITERALS,
					     .size_words = terms->position - literals->saved_words};
		error = bh_writer_add(writer, unit, terms->out.at, terms->out.count);
		literals->saved_words = terms->position;
		bh_text_deinit(&terms->out);
	}
	pthread_mutex_unlock(&literals->lock);
	return error;
}
