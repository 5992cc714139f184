#include "analysis/rounds/place.h"

#define MOST_PERCENT 60

static struct bh_holder_row earlier(const struct bh_detail *old, const struct bh_holder_row *holder)
{
	for (size_t i = 0; old && i < old->holders.count; i++) {
		if (!strcmp(old->holders.at[i].path, holder->path))
			return old->holders.at[i];
	}
	return (struct bh_holder_row){0};
}

static uint64_t growth_of(const struct bh_detail *old, const struct bh_holder_row *holder)
{
	return bh_starts_with(holder->path, "mailbox[")
		       ? 0
		       : bh_less(holder->retained_bytes, earlier(old, holder).retained_bytes);
}

// The largest of those directly within the row with this id; with 0, of the outermost.
static const struct bh_holder_row *fastest_within(const struct bh_detail *old,
						  const struct bh_detail *new, size_t id)
{
	const struct bh_holder_row *fastest = NULL;
	uint64_t most = 0;
	BH_EACH(holder, new->holders) {
		uint64_t growth = holder->above == id ? growth_of(old, holder) : 0;
		fastest = growth > most ? holder : fastest;
		most = bh_max(most, growth);
	}
	return fastest;
}

static bool has_multiplied(const struct bh_detail *old, const struct bh_holder_row *holder)
{
	return holder->count > bh_max(earlier(old, holder).count, 1);
}

const struct bh_holder_row *bh_grown_holder(const struct bh_detail *old,
					    const struct bh_detail *new)
{
	const struct bh_holder_row *holder = fastest_within(old, new, 0);
	while (holder && !has_multiplied(old, holder)) {
		const struct bh_holder_row *inner = fastest_within(old, new, holder->id);
		if (!inner || has_multiplied(old, inner) ||
		    growth_of(old, inner) * 100 < growth_of(old, holder) * MOST_PERCENT)
			break;
		holder = inner;
	}
	return holder;
}

const struct bh_mailbox_row *bh_grown_messages(const struct bh_detail *old,
					       const struct bh_detail *new)
{
	const struct bh_mailbox_row *fastest = NULL;
	uint64_t most = 0;
	BH_EACH(messages, new->mailbox) {
		uint64_t more = messages->count;
		for (size_t i = 0; old && i < old->mailbox.count; i++) {
			if (!strcmp(old->mailbox.at[i].shape, messages->shape))
				more = bh_less(more, old->mailbox.at[i].count);
		}
		fastest = more > most ? messages : fastest;
		most = bh_max(most, more);
	}
	return fastest;
}
