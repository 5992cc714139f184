#include "analysis/node/summaries.h"

#include "graph/message.h"

#include <xxhash.h>

#define MOST_TIMER_SHAPES 1000
#define NAMED_HOLDERS 5

void bh_summaries_init(struct bh_store_summaries *summaries, const struct bh_stores *stores,
		       struct bh_style style)
{
	*summaries = (struct bh_store_summaries){
		.style = style,
		.atoms = {.count = stores->atom_count, .limit = stores->atom_limit},
		.lock = PTHREAD_MUTEX_INITIALIZER};
	for (size_t i = 0; i < stores->terms.count; i++)
		BH_PUSH(summaries->term_rows, 0);
}

void bh_summaries_deinit(struct bh_store_summaries *summaries)
{
	BH_EACH(row, summaries->terms) {
		free(row->key);
		free(row->shape);
	}
	BH_EACH(row, summaries->timers) {
		free(row->shape);
		bh_map_deinit(&row->receivers);
	}
	BH_EACH(row, summaries->ports)
		free(row->port);
	BH_EACH(row, summaries->resources)
		free(row->holders.at);
	free(summaries->terms.at);
	free(summaries->timers.at);
	free(summaries->ports.at);
	free(summaries->resources.at);
	free(summaries->modules.at);
	free(summaries->atoms.pattern);
	bh_strings_deinit(&summaries->atoms.newest);
	bh_map_deinit(&summaries->term_index);
	bh_map_deinit(&summaries->timer_index);
	free(summaries->term_rows.at);
	free((void *)summaries->term_keys.at);
	free(summaries->uses.at);
}

void bh_put_term_key(bh_text *out, struct bh_process *part, struct bh_style style)
{
	bh_term key = bh_element(part, part->rows.at->term, 2, 0);
	if (bh_is_atom(key))
		bh_put_atom(out, part->node, style, key);
	else
		bh_put_nested_shape(out, part, style, key);
}

static void add_term(struct bh_store_summaries *summaries, struct bh_process *part)
{
	const struct bh_row *entry = part->rows.at;
	BH_AUTO_TEXT bh_text text = {0};
	bh_put_term_key(&text, part, summaries->style);
	struct bh_term_row *row = BH_INDEXED(summaries->terms, &summaries->term_index,
					     XXH3_64bits(text.at, text.count),
					     (struct bh_term_row){.key = bh_text_take(&text)});
	summaries->term_rows.at[part->owner.id] = (uint32_t)(row - summaries->terms.at) + 1;
	row->count++;
	row->memory_bytes += entry->stored_bytes;
	if (entry->stored_bytes < row->largest_bytes)
		return;
	text.count = 0;
	bh_put_nested_shape(&text, part, summaries->style, bh_element(part, entry->term, 2, 1));
	// Among equals the text decides, since they come in any order.
	if (entry->stored_bytes > row->largest_bytes || !row->shape ||
	    strcmp(bh_text_string(&text), row->shape) < 0) {
		free(row->shape);
		row->shape = bh_text_take(&text);
		row->largest_bytes = entry->stored_bytes;
	}
}

static void add_timer(struct bh_store_summaries *summaries, struct bh_process *part,
		      const struct bh_message *message, uint64_t bytes)
{
	uint64_t hash = bh_message_shape(NULL, part, summaries->style, message);
	if (summaries->timers.count >= MOST_TIMER_SHAPES &&
	    !bh_map_get(&summaries->timer_index, hash))
		hash = 0;
	struct bh_timer_row *row = BH_INDEXED(summaries->timers, &summaries->timer_index, hash,
					      (struct bh_timer_row){0});
	if (!row->count++) {
		bh_text shape = {0};
		if (hash)
			bh_message_shape(&shape, part, summaries->style, message);
		bh_text_add(&shape, hash ? "" : "others");
		row->shape = bh_text_take(&shape);
	}
	row->memory_bytes += bytes;
	if (!row->uncounted_bytes && bh_map_has_room(&row->receivers))
		*bh_map_at(&row->receivers, message->sender) += bytes;
	else if (bh_map_get(&row->receivers, message->sender))
		bh_map_probe(&row->receivers, message->sender)->value += bytes;
	else
		row->uncounted_bytes += bytes;
}

void bh_summaries_add(struct bh_store_summaries *summaries, struct bh_process *part,
		      const struct bh_marks *marks)
{
	bool is_term = part->owner.kind == BH_OF_PERSISTENT_TERM && part->rows.count;
	bool has_timers = part->owner.kind == BH_OF_TIMERS;
	if (!is_term && !has_timers && !part->resources.count)
		return;
	pthread_mutex_lock(&summaries->lock);
	if (is_term)
		add_term(summaries, part);
	for (size_t i = 0; has_timers && i < part->messages.count; i++)
		add_timer(summaries, part, &part->messages.at[i], part->rows.at[i].stored_bytes);
	for (size_t i = 0; i < part->resources.count; i++)
		BH_PUSH(summaries->uses,
			(struct bh_resource_use){.address = part->resources.at[i],
						 .owner = part->owner,
						 .is_live =
							 !marks || bh_is_resource_live(marks, i)});
	pthread_mutex_unlock(&summaries->lock);
}

static void find_receiver(struct bh_timer_row *row)
{
	struct bh_map_entry most = {0};
	for (size_t i = 0; i < row->receivers.capacity; i++)
		most = row->receivers.entries[i].value > most.value ? row->receivers.entries[i]
								    : most;
	row->receiver_count = row->uncounted_bytes ? BH_UNKNOWN : row->receivers.count;
	if (most.value >= row->uncounted_bytes)
		*(bh_is_atom(most.key) ? &row->name : &row->pid) = most.key;
}

static void list_ports(struct bh_store_summaries *summaries, struct bh_node *node,
		       const struct bh_stores *stores)
{
	struct bh_map numbers = {0};
	BH_EACH(port, stores->ports) {
		struct bh_port_row *row = BH_INDEXED(summaries->ports, &numbers, port->driver,
						     (struct bh_port_row){.driver = port->driver});
		row->count++;
		row->memory_bytes = bh_sum(row->memory_bytes, port->memory_bytes);
		row->queue_bytes = bh_sum(row->queue_bytes, port->queue_bytes);
		row->buffer_bytes += port->buffer_bytes;
		if (row->port && port->queue_bytes <= row->longest_queue_bytes)
			continue;
		bh_text id = {0};
		bh_put_identity(&id, node, &(struct bh_object){.kind = BH_PORT, .term = port->id});
		free(row->port);
		row->port = bh_text_take(&id);
		row->owner = port->owner;
		row->longest_queue_bytes = port->queue_bytes;
	}
	bh_map_deinit(&numbers);
}

static void list_modules(struct bh_store_summaries *summaries, const struct bh_stores *stores)
{
	struct bh_map numbers = {0};
	BH_EACH(module, stores->modules) {
		struct bh_module_row *row =
			BH_INDEXED(summaries->modules, &numbers, module->name,
				   (struct bh_module_row){.name = module->name});
		row->has_old_code = row->code_bytes;
		row->code_bytes += module->code_bytes;
		row->literal_bytes = bh_sum(row->literal_bytes, module->literal_bytes);
		row->memory_bytes = row->code_bytes + bh_known(row->literal_bytes);
	}
	bh_map_deinit(&numbers);
}

static int compare_uses(const void *a, const void *b)
{
	const struct bh_resource_use *left = a;
	const struct bh_resource_use *right = b;
	return left->address != right->address
		       ? bh_order(left->address, right->address)
		       : bh_order(bh_owner_key(left->owner), bh_owner_key(right->owner));
}

const struct bh_resource_use *bh_first_use(const struct bh_store_summaries *summaries,
					   bh_addr address)
{
	size_t end = BH_COUNT_UP_TO(summaries->uses, address);
	size_t at = BH_COUNT_UP_TO(summaries->uses, address - 1);
	while (at + 1 < end && !summaries->uses.at[at].is_live)
		at++;
	return at < end ? &summaries->uses.at[at] : NULL;
}

static void add_holders(struct bh_store_summaries *summaries, struct bh_resource_row *row,
			bh_addr address, struct bh_map *numbers)
{
	size_t end = BH_COUNT_UP_TO(summaries->uses, address);
	size_t at = BH_COUNT_UP_TO(summaries->uses, address - 1);
	row->unheld_count += at == end;
	row->dead_count += at < end && !bh_first_use(summaries, address)->is_live;
	for (uint64_t last = 0; at < end; at++) {
		struct bh_owner owner = summaries->uses.at[at].owner;
		uint64_t key =
			bh_mix(bh_owner_key(owner), (uint64_t)(row - summaries->resources.at));
		BH_INDEXED(row->holders, numbers, key, (struct bh_resource_holder){0, owner})
			->count += key != last;
		last = key;
	}
}

static void list_resources(struct bh_store_summaries *summaries, struct bh_node *node,
			   const struct bh_usage *usage)
{
	struct bh_map types = {0};
	struct bh_map holders = {0};
	BH_SORT(summaries->uses, compare_uses);
	BH_EACH(resource, usage->resources) {
		struct bh_resource_row *row = BH_INDEXED(
			summaries->resources, &types,
			bh_mix(resource->module, resource->name << 24 ^ (uintptr_t)resource->type),
			(struct bh_resource_row){
				.module = resource->module,
				.name = resource->type ? resource->type
						       : bh_plain_name(node, summaries->style,
								       resource->name)
								 .at});
		row->count++;
		row->memory_bytes += resource->size_bytes;
		add_holders(summaries, row, resource->address, &holders);
	}
	BH_EACH(row, summaries->resources) {
		BH_SORT_DOWN(row->holders, count);
		row->holder_count = row->holders.count;
		row->holders.count = bh_min(row->holders.count, NAMED_HOLDERS);
	}
	bh_map_deinit(&types);
	bh_map_deinit(&holders);
}

// Terms and timers are added by several threads, in any order.
static int compare_terms(const void *a, const void *b)
{
	const struct bh_term_row *left = a;
	const struct bh_term_row *right = b;
	int by_size = bh_order(right->total_bytes, left->total_bytes);
	return by_size ? by_size : strcmp(left->key, right->key);
}

static int compare_timers(const void *a, const void *b)
{
	const struct bh_timer_row *left = a;
	const struct bh_timer_row *right = b;
	int by_size = bh_order(right->memory_bytes, left->memory_bytes);
	return by_size ? by_size : strcmp(left->shape, right->shape);
}

void bh_summaries_finish(struct bh_store_summaries *summaries, struct bh_node *node,
			 const struct bh_stores *stores, const struct bh_usage *usage,
			 const struct bh_binaries *binaries)
{
	for (size_t i = 0; i < summaries->term_rows.count; i++) {
		if (summaries->term_rows.at[i])
			summaries->terms.at[summaries->term_rows.at[i] - 1].binary_bytes +=
				bh_binaries_of(binaries,
					       (struct bh_owner){BH_OF_PERSISTENT_TERM, i})
					->live_bytes;
	}
	BH_EACH(row, summaries->timers)
		find_receiver(row);
	list_ports(summaries, node, stores);
	list_modules(summaries, stores);
	list_resources(summaries, node, usage);
	bh_study_atoms(&summaries->atoms, node, summaries->style);

	// Sorting moves the rows, and a holder of a binary is named by the key of its row.
	for (size_t i = 0; i < summaries->term_rows.count; i++)
		BH_PUSH(summaries->term_keys,
			summaries->term_rows.at[i]
				? summaries->terms.at[summaries->term_rows.at[i] - 1].key
				: NULL);
	BH_EACH(row, summaries->terms)
		row->total_bytes = row->memory_bytes + row->binary_bytes;
	BH_SORT(summaries->terms, compare_terms);
	BH_SORT(summaries->timers, compare_timers);
	BH_SORT_DOWN(summaries->ports, memory_bytes);
	BH_SORT_DOWN(summaries->resources, memory_bytes);
	BH_SORT_DOWN(summaries->modules, memory_bytes);
}
