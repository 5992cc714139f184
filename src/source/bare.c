#include "source/bare.h"

static struct bh_error *no_processes(const struct bh_source *source)
{
	return bh_error_create(BH_FAILED, "a %s has no processes; a node or a snapshot has",
			       source->kind);
}

struct bh_error *bh_refuse_sweep(struct bh_source *source, bh_visit *visit, void *context)
{
	(void)visit, (void)context;
	return no_processes(source);
}

struct bh_error *bh_refuse_list(struct bh_source *source, bh_listings *listings)
{
	(void)listings;
	return no_processes(source);
}

struct bh_error *bh_refuse_load(struct bh_source *source, struct bh_listing listing, bool is_peek,
				bh_visit *visit, void *context)
{
	(void)listing, (void)is_peek, (void)visit, (void)context;
	return no_processes(source);
}
