// The stores of a redacted snapshot: their parts as they were handed over, and the usage of blocks
// as it was taken.
#include "base/parallel.h"
#include "source/redacted/redacted.h"

struct sweep {
	struct bh_redacted *redacted;
	bh_words units;
	bh_visit *visit;
	void *context;
};

static struct bh_redacted *redacted_of(struct bh_stores *stores)
{
	return BH_CONTAINER(stores, struct bh_redacted, lists.stores);
}

static struct bh_error *visit_part(void *context, size_t index, unsigned worker)
{
	struct sweep *sweep = context;
	return bh_redacted_visit(sweep->redacted, sweep->units.at[index], worker, sweep->visit,
				 sweep->context);
}

static struct bh_error *sweep(struct bh_stores *stores, const bh_owners *owners, bh_visit *visit,
			      void *context)
{
	struct sweep sweep = {.redacted = redacted_of(stores), .visit = visit, .context = context};
	const struct bh_redacted_file *file = &sweep.redacted->file;
	struct bh_map wanted = {0};
	BH_EACH(owner, *owners)
		*bh_map_at(&wanted, bh_owner_key(*owner)) = true;
	BH_EACH(unit, file->snapshot->units) {
		struct bh_owner owner = bh_unit_owner(unit);
		if (owner.kind != BH_OF_PROCESS && bh_redacted_has_owner(sweep.redacted, owner) &&
		    bh_map_get(&wanted, bh_owner_key(owner)))
			BH_PUSH(sweep.units, (uint64_t)(unit - file->snapshot->units.at));
	}
	struct bh_error *error = bh_parallel(file->jobs, sweep.units.count, visit_part, &sweep);
	bh_map_deinit(&wanted);
	free(sweep.units.at);
	return error;
}

// The spare room of a process is given as one span, as large as what was resident of it.
static uint64_t resident_bytes(struct bh_stores *stores, struct bh_span span)
{
	(void)stores;
	return span.size;
}

static struct bh_error *give_usage(struct bh_stores *stores, struct bh_usage *usage)
{
	struct bh_usage *own = &redacted_of(stores)->lists.usage;
	*usage = *own;
	*own = (struct bh_usage){0};
	return NULL;
}

static void destroy(struct bh_stores *stores)
{
	(void)stores;
}

struct bh_stores *bh_redacted_stores(struct bh_redacted *redacted)
{
	static const struct bh_stores_operations operations = {.sweep = sweep,
							       .resident_bytes = resident_bytes,
							       .usage = give_usage,
							       .destroy = destroy};
	redacted->lists.stores.operations = &operations;
	return &redacted->lists.stores;
}
