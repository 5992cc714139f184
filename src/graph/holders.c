#include "graph/holders.h"

#include "base/budget.h"

#include <xxhash.h>

#define DEEPEST_PATH 48
#define MOST_HOLDERS ((size_t)1 << 18)
#define MOST_BUCKETS ((size_t)1 << 19)
#define NEAR_ANCESTORS 8
#define WATCHED_DEPTH 10
#define RARE_SHARE 20
#define FULL_BUDGET BH_GIB
#define LEAST_BUDGET (4 * BH_MIB)

// The limits are lower under a small --max-memory.
static size_t most(size_t usual)
{
	return usual * bh_max(LEAST_BUDGET, bh_min(bh_budget_bytes(), FULL_BUDGET)) / FULL_BUDGET;
}

void bh_holders_init(struct bh_holders *holders, struct bh_process *process, struct bh_style style)
{
	*holders = (struct bh_holders){.process = process, .style = style};
	BH_PUSH(holders->all, (struct bh_holder){.is_group = true,
						 .is_absolute = true,
						 .is_focused = true,
						 .step = bh_format("%s", "")});
	BH_PUSH(holders->buckets, (struct bh_bucket){0});
}

void bh_holders_deinit(struct bh_holders *holders)
{
	BH_EACH(holder, holders->all)
		free(holder->step);
	BH_EACH(shape, holders->shapes)
		free(shape->name);
	free(holders->all.at);
	free(holders->buckets.at);
	free(holders->shapes.at);
	free(holders->slots.at);
	bh_map_deinit(&holders->by_step);
	bh_map_deinit(&holders->by_sharers);
	bh_map_deinit(&holders->by_signature);
	bh_map_deinit(&holders->by_name);
	bh_map_deinit(&holders->struct_indexes);
}

// Called where something would be added.
static bool may_not_grow(struct bh_holders *holders)
{
	holders->is_void |= holders->is_frozen;
	return holders->is_frozen;
}

static uint32_t add_holder(struct bh_holders *holders, uint32_t parent, const char *step)
{
	struct bh_holder above = holders->all.at[parent];
	BH_PUSH(holders->all, (struct bh_holder){
				      .is_watched = above.is_watched && above.depth < WATCHED_DEPTH,
				      .is_focused = above.is_focused,
				      .parent = parent,
				      .depth = above.depth + 1,
				      .module = above.module,
				      .step = bh_format("%s", step),
			      });
	return (uint32_t)holders->all.count - 1;
}

// The parent cannot be the seed: for texts as short as ".y0", a small change in one cancels a small
// change in the other.
static uint64_t step_key(uint32_t parent, const char *step)
{
	return bh_mix(XXH3_64bits(step, strlen(step)), parent);
}

uint32_t bh_holder_child(struct bh_holders *holders, uint32_t parent, const char *step)
{
	uint64_t key = step_key(parent, step);
	uint32_t child = (uint32_t)bh_map_get(&holders->by_step, key);
	if (child)
		return child;
	if (parent != BH_TOP_HOLDER && (holders->all.at[parent].depth >= DEEPEST_PATH ||
					holders->all.count >= most(MOST_HOLDERS)))
		return parent;
	child = add_holder(holders, parent, step);
	*bh_map_at(&holders->by_step, key) = child;
	return child;
}

static uint32_t common_ancestor(const struct bh_holders *holders, uint32_t a, uint32_t b)
{
	// A parent is always older than its child.
	while (a != b) {
		if (a > b)
			a = holders->all.at[a].parent;
		else
			b = holders->all.at[b].parent;
	}
	return a;
}

static void add_sharer(struct bh_holder *shared, uint32_t sharer)
{
	for (size_t i = 0; i < shared->sharer_count; i++) {
		if (shared->sharers[i] == sharer)
			return;
	}
	if (shared->sharer_count == BH_NAMED_SHARERS)
		shared->has_more_sharers = true;
	else
		shared->sharers[shared->sharer_count++] = sharer;
}

static bool is_under_state(const struct bh_holders *holders, uint32_t id)
{
	for (int steps = 0; id != BH_TOP_HOLDER && steps < 4 * DEEPEST_PATH; steps++) {
		const struct bh_holder *holder = &holders->all.at[id];
		if (holder->is_absolute)
			return bh_starts_with(holder->step, "state");
		id = holder->sharer_count ? holder->sharers[0] : holder->parent;
	}
	return false;
}

// The first sharer lends its path to what is below, so the state goes first. The rest go by name,
// since the order of a map's keys differs from one run of a node to the next.
static int compare_sharers(const void *a, const void *b, void *holders)
{
	uint32_t left = *(const uint32_t *)a;
	uint32_t right = *(const uint32_t *)b;
	int by_state = is_under_state(holders, right) - is_under_state(holders, left);
	BH_AUTO_TEXT bh_text left_path = {0};
	BH_AUTO_TEXT bh_text right_path = {0};
	bh_put_path(&left_path, holders, left);
	bh_put_path(&right_path, holders, right);
	return by_state ? by_state
			: strcmp(bh_text_string(&left_path), bh_text_string(&right_path));
}

static uint32_t find_shared(struct bh_holders *holders, uint32_t a, uint32_t b)
{
	uint32_t parent = common_ancestor(holders, a, b);
	if (parent == a || parent == b)
		return parent;
	struct bh_holder shared = {0};
	for (const uint32_t *id = (uint32_t[]){a, b, 0}; *id; id++) {
		const struct bh_holder *holder = &holders->all.at[*id];
		shared.has_more_sharers |= holder->has_more_sharers;
		if (!holder->sharer_count)
			add_sharer(&shared, *id);
		for (size_t i = 0; i < holder->sharer_count; i++)
			add_sharer(&shared, holder->sharers[i]);
	}
	qsort_r(shared.sharers, shared.sharer_count, sizeof(*shared.sharers), compare_sharers,
		holders);
	uint64_t key = XXH3_64bits_withSeed(shared.sharers, sizeof(shared.sharers),
					    (uint64_t)parent << 1 | shared.has_more_sharers);
	uint32_t id = (uint32_t)bh_map_get(&holders->by_step, key);
	if (id || holders->all.count >= most(MOST_HOLDERS))
		return id ? id : parent;
	id = add_holder(holders, parent, "");
	struct bh_holder *holder = &holders->all.at[id];
	const struct bh_holder *first = &holders->all.at[shared.sharers[0]];
	memcpy(holder->sharers, shared.sharers, sizeof(shared.sharers));
	holder->sharer_count = shared.sharer_count;
	holder->has_more_sharers = shared.has_more_sharers;
	holder->module = first->module;
	holder->made_by = first->made_by;
	holder->depth = first->depth;
	holder->is_watched = first->is_watched;
	*bh_map_at(&holders->by_step, key) = id;
	return id;
}

uint32_t bh_holder_merge(struct bh_holders *holders, uint32_t a, uint32_t b)
{
	uint64_t key = (uint64_t)a << 32 | b;
	uint64_t known = bh_map_get(&holders->by_sharers, key);
	if (known)
		return (uint32_t)known - 1;
	if (may_not_grow(holders))
		return a;
	uint32_t merged = find_shared(holders, a, b);
	if (holders->by_sharers.count < 4 * most(MOST_HOLDERS))
		*bh_map_at(&holders->by_sharers, key) = merged + 1;
	return merged;
}

void bh_holder_learn_keys(struct bh_holders *holders, uint32_t id, const struct bh_object *map)
{
	const bh_term *keys = bh_map_keys(holders->process, map);
	uint64_t count = keys ? map->child_count - 1 : 0;
	uint64_t signature = BH_FLAT_MAP;
	bool has_names = false;
	for (uint64_t i = 0; i < count; i++) {
		has_names |= bh_is_atom(keys[i]);
		signature = bh_mix(signature, bh_is_atom(keys[i]) ? keys[i] : 0);
	}
	uint64_t position = has_names ? bh_map_get(&holders->struct_indexes, signature) : 1;
	if (!position) {
		position = 1;
		for (uint64_t i = 0; i < count; i++)
			position = bh_atom_is(holders->process->node, keys[i], "__struct__")
					   ? i + 2
					   : position;
		if (!may_not_grow(holders))
			*bh_map_at(&holders->struct_indexes, signature) = position;
	}
	struct bh_holder *holder = &holders->all.at[id];
	holder->last_keys = map->children[0];
	holder->keys_signature = has_names ? signature : BH_FLAT_MAP;
	holder->struct_index = (int32_t)position - 2;
}

static uint32_t find_shape(struct bh_holders *holders, const struct bh_object *object)
{
	BH_AUTO_TEXT bh_text name = {0};
	bh_put_shape(&name, holders->process, holders->style, object);
	uint64_t *number = bh_map_at(&holders->by_name, XXH3_64bits(name.at, name.count));
	if (!*number) {
		BH_PUSH(holders->shapes, (struct bh_shape){.name = bh_text_take(&name)});
		*number = holders->shapes.count;
	}
	return (uint32_t)*number - 1;
}

static bool has_fixed_children(const struct bh_object *object, uint64_t signature)
{
	if (object->kind == BH_FLAT_MAP)
		return signature != BH_FLAT_MAP && object->child_count <= BH_WIDEST_RECORD;
	return (object->kind == BH_TUPLE || object->kind == BH_FUN || object->kind == BH_RECORD) &&
	       object->child_count <= (object->kind == BH_TUPLE ? BH_WIDEST_RECORD : 1024);
}

// A tree is shown as one container: a node inside a node of its own kind joins that one. Lists and
// small plain tuples nest by chance too, so they have to do it twice more.
static uint32_t enclosing_bucket(const struct bh_holders *holders, uint32_t holder,
				 uint64_t signature)
{
	unsigned seen = 0;
	uint32_t nearest = 0;
	uint32_t id = holders->all.at[holder].made_by;
	for (int steps = 0; id && steps < NEAR_ANCESTORS; steps++) {
		const struct bh_bucket *bucket = &holders->buckets.at[id];
		if (bucket->signature == signature) {
			nearest = nearest ? nearest : id;
			if (bucket->is_record || ++seen == 3)
				return nearest;
		}
		id = holders->all.at[bucket->holder].made_by;
	}
	return 0;
}

static uint32_t add_bucket(struct bh_holders *holders, uint32_t holder, uint64_t signature,
			   const struct bh_object *object)
{
	bool is_fixed = has_fixed_children(object, signature);
	struct bh_bucket bucket = {
		.holder = holder,
		.shape = find_shape(holders, object),
		.first_slot = (uint32_t)holders->slots.count,
		.slot_count = BH_CONTAINER_SLOTS + (is_fixed ? (uint32_t)object->child_count : 0),
		.is_focused = holders->all.at[holder].is_focused,
		.has_named_keys =
			object->kind == BH_HASH_MAP && object->words[1] <= BH_LARGEST_STRUCT,
		.is_record = is_fixed && (object->kind != BH_TUPLE || object->child_count >= 4 ||
					  bh_tuple_tag(object)),
		.signature = signature,
		.sample = object->term,
	};
	for (uint32_t i = 0; i < bucket.slot_count; i++)
		BH_PUSH(holders->slots, 0);
	BH_PUSH(holders->buckets, bucket);
	return (uint32_t)holders->buckets.count - 1;
}

// Joining an outer node is right only if that one's subtree holds this holder anyway.
static bool is_within(const struct bh_holders *holders, uint32_t inner, uint32_t outer)
{
	return common_ancestor(holders, inner, outer) == outer;
}

uint32_t bh_bucket_find(struct bh_holders *holders, uint32_t holder, uint64_t signature,
			const struct bh_object *object)
{
	uint64_t key = bh_mix(signature, holder);
	uint32_t id = (uint32_t)bh_map_get(&holders->by_signature, key);
	if (!id && may_not_grow(holders))
		return 1;
	struct bh_object plain = {.kind = bh_is_map(object->kind) ? BH_MAP_NODE : BH_TUPLE};
	if (!id && object->child_count && holders->buckets.count >= most(MOST_BUCKETS) &&
	    object->kind != BH_CONS && !bh_is_binary(object->kind)) {
		// There are too many shapes to name, as when tuples begin with unique atoms.
		plain.child_count = UINT32_MAX;
		plain.children = &plain.term;
		object = &plain;
		key = bh_mix(plain.kind, holder);
		id = (uint32_t)bh_map_get(&holders->by_signature, key);
	}
	if (!id) {
		id = enclosing_bucket(holders, holder, signature);
		if (!id || !is_within(holders, holder, holders->buckets.at[id].holder))
			id = add_bucket(holders, holder, signature, object);
		*bh_map_at(&holders->by_signature, key) = id;
	}
	holders->all.at[holder].last_signature = signature;
	holders->all.at[holder].last_bucket = id;
	return id;
}

static void put_key_step(bh_text *step, const struct bh_holders *holders, bh_term key)
{
	BH_PUSH(*step, '.');
	bh_put_field(step, bh_plain_atom(holders->process->node, holders->style, key),
		     holders->style.is_elixir);
}

static void put_element_step(bh_text *step, const struct bh_holders *holders, bh_term module,
			     const struct bh_object *tuple, uint32_t index)
{
	struct bh_node *node = holders->process->node;
	const bh_term modules[] = {module, holders->callback_module};
	bh_strings fields = {0};
	for (size_t i = 0; i < BH_COUNT(modules) && !fields.count; i++) {
		if (modules[i] && node->record_names && index && bh_tuple_tag(tuple))
			node->record_names->find(node->record_names, modules[i],
						 bh_atom_text(node, tuple->children[0]),
						 tuple->child_count - 1, &fields);
	}
	BH_PUSH(*step, '.');
	if (fields.count)
		bh_put_field(step, bh_bytes_of(fields.at[index - 1]), holders->style.is_elixir);
	else
		bh_text_printf(step, "%u", index + 1);
	bh_strings_deinit(&fields);
}

static void put_fixed_step(bh_text *step, struct bh_holders *holders,
			   const struct bh_bucket *bucket, uint32_t index)
{
	struct bh_process *process = holders->process;
	struct bh_object sample = bh_open(process, bucket->sample);
	const bh_term *keys = sample.kind == BH_FLAT_MAP ? bh_map_keys(process, &sample) : NULL;
	const struct bh_encoding *encoding = &process->node->encoding;
	struct bh_record_type type;
	if (sample.kind == BH_TUPLE)
		put_element_step(step, holders, holders->all.at[bucket->holder].module, &sample,
				 index);
	else if (sample.kind == BH_FUN)
		bh_text_printf(step, ".env%u", index + 1 + encoding->fun_terms - encoding->fun_env);
	else if (index && keys && bh_is_atom(keys[index - 1]))
		put_key_step(step, holders, keys[index - 1]);
	else if (index && sample.kind == BH_RECORD && bh_open_record(process, &sample, &type))
		put_key_step(step, holders, type.fields[index - 1]);
	else
		bh_text_add(step, "[*]");
}

static uint32_t bucket_child(struct bh_holders *holders, uint32_t bucket, const char *step)
{
	size_t count = holders->all.count;
	uint32_t child = bh_holder_child(holders, holders->buckets.at[bucket].holder, step);
	if (holders->all.count > count)
		holders->all.at[child].made_by = bucket;
	return child;
}

uint32_t bh_bucket_fill_slot(struct bh_holders *holders, uint32_t id, uint32_t slot)
{
	const struct bh_bucket *bucket = &holders->buckets.at[id];
	if (may_not_grow(holders))
		return bucket->holder;
	BH_AUTO_TEXT bh_text step = {0};
	if (slot < BH_CONTAINER_SLOTS)
		bh_text_add(&step, slot == BH_SLOT_KEYS ? "[keys]" : "[*]");
	else
		put_fixed_step(&step, holders, bucket, slot - BH_CONTAINER_SLOTS);
	uint32_t child = bucket_child(holders, id, bh_text_string(&step));
	struct bh_object sample = bh_open(holders->process, bucket->sample);
	struct bh_fun fun;
	if (child != bucket->holder && bh_open_fun(holders->process, &sample, &fun))
		holders->all.at[child].module = fun.module;
	holders->slots.at[bucket->first_slot + slot] = child;
	return child;
}

uint32_t bh_bucket_key_child(struct bh_holders *holders, uint32_t bucket, bh_term key)
{
	uint64_t memo = bh_mix(bh_mix(1, bucket), key);
	uint32_t child = (uint32_t)bh_map_get(&holders->by_step, memo);
	if (child || may_not_grow(holders))
		return child;
	BH_AUTO_TEXT bh_text step = {0};
	put_key_step(&step, holders, key);
	child = bucket_child(holders, bucket, bh_text_string(&step));
	if (holders->all.count < most(MOST_HOLDERS))
		*bh_map_at(&holders->by_step, memo) = child;
	return child;
}

void bh_holders_reset(struct bh_holders *holders)
{
	BH_EACH(bucket, holders->buckets) {
		bucket->count = bucket->shallow_bytes = bucket->other_bytes = 0;
		bucket->is_focused = holders->all.at[bucket->holder].is_focused;
	}
	BH_EACH(shape, holders->shapes)
		*shape = (struct bh_shape){.name = shape->name};
	BH_EACH(holder, holders->all)
		holder->retained_bytes = holder->count = holder->main_bucket = 0;
}

void bh_holders_sum(struct bh_holders *holders)
{
	for (uint32_t id = 1; id < holders->buckets.count; id++) {
		const struct bh_bucket *bucket = &holders->buckets.at[id];
		struct bh_holder *holder = &holders->all.at[bucket->holder];
		const struct bh_bucket *main = &holders->buckets.at[holder->main_bucket];
		holder->retained_bytes += bucket->shallow_bytes + bucket->other_bytes;
		holder->count += bucket->count;
		if (bucket->shallow_bytes + bucket->other_bytes >
		    main->shallow_bytes + main->other_bytes)
			holder->main_bucket = id;
		if (bucket->is_focused) {
			holders->shapes.at[bucket->shape].count += bucket->count;
			holders->shapes.at[bucket->shape].shallow_bytes += bucket->shallow_bytes;
		}
	}
	for (size_t id = holders->all.count - 1; id; id--)
		holders->all.at[holders->all.at[id].parent].retained_bytes +=
			holders->all.at[id].retained_bytes;
}

// Paths and shapes as text.

static void put_plain_path(bh_text *out, const struct bh_holders *holders, uint32_t id)
{
	bh_ids chain = {0};
	for (const struct bh_holder *holder = NULL; !holder || !holder->is_absolute;) {
		holder = &holders->all.at[id];
		BH_PUSH(chain, id);
		id = holder->sharer_count ? holder->sharers[0] : holder->parent;
	}
	while (chain.count)
		bh_text_add(out, holders->all.at[chain.at[--chain.count]].step);
	free(chain.at);
}

void bh_put_path(bh_text *out, const struct bh_holders *holders, uint32_t id)
{
	const struct bh_holder *holder = &holders->all.at[id];
	if (id == BH_TOP_HOLDER)
		bh_text_add(out, "shared by many");
	if (!holder->sharer_count)
		put_plain_path(out, holders, id);
	for (size_t i = 0; i < holder->sharer_count; i++) {
		bool is_last = i + 1 == holder->sharer_count && !holder->has_more_sharers;
		bh_text_add(out, !i ? "shared by " : is_last ? " and " : ", ");
		put_plain_path(out, holders, holder->sharers[i]);
	}
	bh_text_add(out, holder->has_more_sharers ? " and others" : "");
}

// A list goes by the usual kind of its elements, rather than by the first. A tag that few of
// the tuples have is not named.
void bh_put_holder_shape(bh_text *out, struct bh_holders *holders, uint32_t id)
{
	const struct bh_bucket *bucket = &holders->buckets.at[holders->all.at[id].main_bucket];
	uint32_t each = bh_is_cons(bucket->sample)
				? holders->slots.at[bucket->first_slot + BH_SLOT_EACH]
				: 0;
	uint32_t usual = each && each != id ? holders->all.at[each].main_bucket : 0;
	if (!holders->all.at[id].main_bucket)
		return;
	if (!bucket->sample || !bucket->count) {
		bh_text_add(out, holders->shapes.at[bucket->shape].name);
		return;
	}
	bucket = usual ? &holders->buckets.at[usual] : bucket;
	struct bh_object sample = bh_open(holders->process, bucket->sample);
	bh_text_add(out, usual ? "[" : "");
	if (sample.kind == BH_TUPLE && bh_tuple_tag(&sample) &&
	    bucket->count * RARE_SHARE < holders->all.at[bucket->holder].count) {
		bh_text_add(out, "{atom");
		bh_put_blanks(out, holders->style, sample.child_count - 1);
		BH_PUSH(*out, '}');
	} else {
		bh_put_nested_shape(out, holders->process, holders->style, bucket->sample);
	}
	bh_text_add(out, usual ? "]" : "");
}

bool bh_holders_focus(struct bh_holders *holders, const char *path)
{
	BH_AUTO_TEXT bh_text text = {0};
	bool is_found = false;
	for (uint32_t id = 0; id < holders->all.count; id++) {
		struct bh_holder *holder = &holders->all.at[id];
		text.count = 0;
		bh_put_path(&text, holders, id);
		holder->is_focused = !strcmp(bh_text_string(&text), path);
		is_found |= holder->is_focused;
		holder->is_focused |= id && holders->all.at[holder->parent].is_focused;
		for (size_t i = 0; i < holder->sharer_count; i++)
			holder->is_focused |= holders->all.at[holder->sharers[i]].is_focused;
	}
	return is_found;
}
