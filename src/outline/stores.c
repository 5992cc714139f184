// The stores of an outline: their parts as they were handed over, and the account as it was taken.
#include "base/parallel.h"
#include "outline/outline.h"

struct sweep {
	struct bh_outline *outline;
	bh_words units;
	bh_visit *visit;
	void *context;
};

static struct bh_outline *outline_of(struct bh_stores *stores)
{
	return BH_CONTAINER(stores, struct bh_outline, lists.stores);
}

static struct bh_error *visit_part(void *context, size_t index, unsigned worker)
{
	struct sweep *sweep = context;
	return bh_outline_visit(sweep->outline, sweep->units.at[index], worker, sweep->visit,
				sweep->context);
}

static struct bh_error *sweep(struct bh_stores *stores, const bh_owners *owners, bh_visit *visit,
			      void *context)
{
	struct sweep sweep = {outline_of(stores), .visit = visit, .context = context};
	const struct bh_outline_file *file = &sweep.outline->file;
	struct bh_map wanted = {0};
	BH_EACH(owner, *owners)
		*bh_map_at(&wanted, bh_owner_key(*owner)) = true;
	BH_EACH(unit, file->snapshot->units) {
		struct bh_owner owner = bh_unit_owner(unit);
		if (owner.kind != BH_OF_PROCESS && bh_outline_has_owner(sweep.outline, owner) &&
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

static struct bh_error *give_account(struct bh_stores *stores, struct bh_account *account)
{
	struct bh_account *own = &outline_of(stores)->lists.account;
	*account = *own;
	*own = (struct bh_account){0};
	return NULL;
}

static void destroy(struct bh_stores *stores)
{
	(void)stores;
}

struct bh_stores *bh_outline_stores(struct bh_outline *outline)
{
	static const struct bh_stores_operations operations = {sweep, resident_bytes, give_account,
							       destroy};
	outline->lists.stores.operations = &operations;
	return &outline->lists.stores;
}
