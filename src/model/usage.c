#include "model/usage.h"

const char *bh_line_name(enum bh_line line)
{
	static const char *const names[BH_LINES] = {
		"heap_live",        "heap_garbage",    "heap_unused", "stacks",   "mailboxes",
		"process_overhead", "ownerless_heap",  "timers",      "binaries", "ets",
		"persistent_terms", "atoms",           "code",        "vm",       "native",
		"carrier_free",     "cached_segments", "torn",
	};
	return names[line];
}

void bh_usage_add(struct bh_usage *usage, enum bh_line line, const char *place, uint64_t bytes)
{
	BH_EACH(share, usage->shares) {
		if (share->line == line && !strcmp(share->place, place)) {
			share->bytes += bytes;
			return;
		}
	}
	if (bytes)
		BH_PUSH(usage->shares,
			(struct bh_share){.line = line, .place = place, .bytes = bytes});
}

uint64_t bh_usage_line(const struct bh_usage *usage, enum bh_line line)
{
	uint64_t bytes = 0;
	BH_EACH(share, usage->shares)
		bytes += share->line == line ? share->bytes : 0;
	return bytes;
}

void bh_usage_deinit(struct bh_usage *usage)
{
	free(usage->shares.at);
	free(usage->allocators.at);
	free(usage->carriers.at);
	free(usage->pins.at);
	free(usage->tagged.at);
	free(usage->unreached.at);
	free(usage->unheld.at);
	free(usage->resources.at);
	free(usage->encodings.at);
	free(usage->zombies.at);
	bh_strings_deinit(&usage->libraries);
	*usage = (struct bh_usage){0};
}

void bh_block_groups_add(bh_block_groups *groups, struct bh_map *index, struct bh_block_group more,
			 bool by_size)
{
	uint64_t key = bh_mix(bh_mix((uintptr_t)more.allocator, more.origin << 20),
			      (uintptr_t)more.type << 8);
	key += by_size ? (uint64_t)__builtin_clzll(more.smallest_bytes | 1) : 0;
	struct bh_block_group *group =
		BH_INDEXED(*groups, index, key,
			   (struct bh_block_group){.allocator = more.allocator,
						   .origin = more.origin,
						   .type = more.type,
						   .smallest_bytes = UINT64_MAX});
	group->count += more.count;
	group->bytes += more.bytes;
	group->smallest_bytes = bh_min(group->smallest_bytes, more.smallest_bytes);
	group->largest_bytes = bh_max(group->largest_bytes, more.largest_bytes);
}

static int compare_groups(const void *a, const void *b)
{
	const struct bh_block_group *left = a;
	const struct bh_block_group *right = b;
	int order = bh_order(right->bytes, left->bytes);
	order = order ? order : strcmp(left->allocator, right->allocator);
	order = order ? order
		      : strcmp(left->type ? left->type : "", right->type ? right->type : "");
	order = order ? order : bh_order(left->origin, right->origin);
	return order ? order : bh_order(left->largest_bytes, right->largest_bytes);
}

void bh_block_groups_sort(bh_block_groups *groups)
{
	BH_SORT(*groups, compare_groups);
}
