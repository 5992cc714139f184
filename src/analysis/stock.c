#include "analysis/stock.h"

#include "graph/message.h"

#include <xxhash.h>

#define MOST_TIMER_SHAPES 1000
#define NAMED_HOLDERS 5

void bh_stock_init(struct bh_stock *stock, const struct bh_stores *stores, struct bh_style style)
{
	*stock = (struct bh_stock){style, .atoms = {stores->atom_count, stores->atom_limit},
				   .lock = PTHREAD_MUTEX_INITIALIZER};
	for (size_t i = 0; i < stores->terms.count; i++)
		BH_PUSH(stock->term_rows, 0);
}

void bh_stock_deinit(struct bh_stock *stock)
{
	BH_EACH(row, stock->terms) {
		free(row->key);
		free(row->shape);
	}
	BH_EACH(row, stock->timers) {
		free(row->shape);
		bh_map_deinit(&row->receivers);
	}
	BH_EACH(row, stock->ports)
		free(row->port);
	BH_EACH(row, stock->resources)
		free(row->holders.at);
	free(stock->terms.at);
	free(stock->timers.at);
	free(stock->ports.at);
	free(stock->resources.at);
	free(stock->modules.at);
	free(stock->atoms.pattern);
	bh_strings_deinit(&stock->atoms.newest);
	bh_map_deinit(&stock->term_index);
	bh_map_deinit(&stock->timer_index);
	free(stock->term_rows.at);
	free((void *)stock->term_keys.at);
	free(stock->uses.at);
}

static void add_term(struct bh_stock *stock, struct bh_process *part)
{
	const struct bh_row *entry = part->rows.at;
	bh_term key = bh_element(part, entry->term, 2, 0);
	BH_AUTO_TEXT bh_text text = {0};
	if (bh_is_atom(key))
		bh_put_atom(&text, part->node, stock->style, key);
	else
		bh_put_nested_shape(&text, part, stock->style, key);
	struct bh_term_row *row =
		BH_INDEXED(stock->terms, &stock->term_index, XXH3_64bits(text.at, text.count),
			   (struct bh_term_row){bh_text_take(&text)});
	stock->term_rows.at[part->owner.id] = (uint32_t)(row - stock->terms.at) + 1;
	row->count++;
	row->memory_bytes += entry->stored_bytes;
	if (entry->stored_bytes < row->largest_bytes)
		return;
	text.count = 0;
	bh_put_nested_shape(&text, part, stock->style, bh_element(part, entry->term, 2, 1));
	// Among equals the text decides, since they come in any order.
	if (entry->stored_bytes > row->largest_bytes || !row->shape ||
	    strcmp(bh_text_string(&text), row->shape) < 0) {
		free(row->shape);
		row->shape = bh_text_take(&text);
		row->largest_bytes = entry->stored_bytes;
	}
}

static void add_timer(struct bh_stock *stock, struct bh_process *part,
		      const struct bh_message *message, uint64_t bytes)
{
	uint64_t hash = bh_message_shape(NULL, part, stock->style, message);
	if (stock->timers.count >= MOST_TIMER_SHAPES && !bh_map_get(&stock->timer_index, hash))
		hash = 0;
	struct bh_timer_row *row =
		BH_INDEXED(stock->timers, &stock->timer_index, hash, (struct bh_timer_row){0});
	if (!row->count++) {
		bh_text shape = {0};
		if (hash)
			bh_message_shape(&shape, part, stock->style, message);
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

void bh_stock_add(struct bh_stock *stock, struct bh_process *part)
{
	bool is_term = part->owner.kind == BH_OF_PERSISTENT_TERM && part->rows.count;
	bool has_timers = part->owner.kind == BH_OF_TIMERS;
	if (!is_term && !has_timers && !part->resources.count)
		return;
	pthread_mutex_lock(&stock->lock);
	if (is_term)
		add_term(stock, part);
	for (size_t i = 0; has_timers && i < part->messages.count; i++)
		add_timer(stock, part, &part->messages.at[i], part->rows.at[i].stored_bytes);
	BH_EACH(address, part->resources)
		BH_PUSH(stock->uses, (struct bh_resource_use){*address, part->owner});
	pthread_mutex_unlock(&stock->lock);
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

static void list_ports(struct bh_stock *stock, struct bh_node *node, const struct bh_stores *stores)
{
	struct bh_map numbers = {0};
	BH_EACH(port, stores->ports) {
		struct bh_port_row *row = BH_INDEXED(stock->ports, &numbers, port->driver,
						     (struct bh_port_row){port->driver});
		row->count++;
		row->memory_bytes = bh_sum(row->memory_bytes, port->memory_bytes);
		row->queue_bytes = bh_sum(row->queue_bytes, port->queue_bytes);
		if (row->port && port->queue_bytes <= row->longest_queue_bytes)
			continue;
		bh_text id = {0};
		bh_put_identity(&id, node, &(struct bh_object){BH_PORT, port->id});
		free(row->port);
		row->port = bh_text_take(&id);
		row->owner = port->owner;
		row->longest_queue_bytes = port->queue_bytes;
	}
	bh_map_deinit(&numbers);
}

static void list_modules(struct bh_stock *stock, const struct bh_stores *stores)
{
	struct bh_map numbers = {0};
	BH_EACH(module, stores->modules) {
		struct bh_module_row *row = BH_INDEXED(stock->modules, &numbers, module->name,
						       (struct bh_module_row){module->name});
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

static void add_holders(struct bh_stock *stock, struct bh_resource_row *row, bh_addr address,
			struct bh_map *numbers)
{
	size_t end = BH_COUNT_UP_TO(stock->uses, address);
	size_t at = BH_COUNT_UP_TO(stock->uses, address - 1);
	row->unheld_count += at == end;
	for (uint64_t last = 0; at < end; at++) {
		struct bh_owner owner = stock->uses.at[at].owner;
		uint64_t key = bh_mix(bh_owner_key(owner), (uint64_t)(row - stock->resources.at));
		BH_INDEXED(row->holders, numbers, key, (struct bh_resource_holder){0, owner})
			->count += key != last;
		last = key;
	}
}

static void list_resources(struct bh_stock *stock, struct bh_node *node,
			   const struct bh_account *account)
{
	struct bh_map types = {0};
	struct bh_map holders = {0};
	BH_SORT(stock->uses, compare_uses);
	BH_EACH(resource, account->resources) {
		struct bh_resource_row *row = BH_INDEXED(
			stock->resources, &types,
			bh_mix(resource->module, resource->name << 24 ^ (uintptr_t)resource->type),
			(struct bh_resource_row){
				resource->module,
				resource->type
					? resource->type
					: bh_plain_name(node, stock->style, resource->name).at});
		row->count++;
		row->memory_bytes += resource->size_bytes;
		add_holders(stock, row, resource->address, &holders);
	}
	BH_EACH(row, stock->resources) {
		BH_SORT_DOWN(row->holders, count);
		row->holder_count = row->holders.count;
		row->holders.count = bh_min(row->holders.count, NAMED_HOLDERS);
	}
	bh_map_deinit(&types);
	bh_map_deinit(&holders);
}

void bh_stock_finish(struct bh_stock *stock, struct bh_node *node, const struct bh_stores *stores,
		     const struct bh_account *account, const struct bh_binaries *binaries)
{
	for (size_t i = 0; i < stock->term_rows.count; i++) {
		if (stock->term_rows.at[i])
			stock->terms.at[stock->term_rows.at[i] - 1].binary_bytes +=
				bh_binaries_of(binaries,
					       (struct bh_owner){BH_OF_PERSISTENT_TERM, i})
					->live_bytes;
	}
	BH_EACH(row, stock->timers)
		find_receiver(row);
	list_ports(stock, node, stores);
	list_modules(stock, stores);
	list_resources(stock, node, account);
	bh_study_atoms(&stock->atoms, node, stock->style);

	// Sorting moves the rows, and a holder of a binary is named by the key of its row.
	for (size_t i = 0; i < stock->term_rows.count; i++)
		BH_PUSH(stock->term_keys, stock->term_rows.at[i]
						  ? stock->terms.at[stock->term_rows.at[i] - 1].key
						  : NULL);
	BH_EACH(row, stock->terms)
		row->total_bytes = row->memory_bytes + row->binary_bytes;
	BH_SORT_DOWN(stock->terms, total_bytes);
	BH_SORT_DOWN(stock->timers, memory_bytes);
	BH_SORT_DOWN(stock->ports, memory_bytes);
	BH_SORT_DOWN(stock->resources, memory_bytes);
	BH_SORT_DOWN(stock->modules, memory_bytes);
}
