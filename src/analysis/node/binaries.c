#include "analysis/node/binaries.h"

#include "base/budget.h"

#define LEAST_PINNED 256 // bytes of a binary that go unused
// Without rows, paths are wanted only for what is pinned, and a node may have very many holders.
#define ALWAYS_LOCATED BH_MIB
#define WALKED_SHARE 64 // of a heap; less waste than that does not repay a second walk
#define MOST_LOCATED 2000
#define MOST_LOCATED_ALIKE 200
#define FEW_HOLDINGS 1024

struct bh_binary_job {
	bh_holdings own, shared;
	struct bh_pool paths;
	bh_binary_rows rows;
	struct bh_binary_row last_row; // a binary that comes after it is not among the largest
	BH_VEC(struct bh_binary_sum) sums;
	struct bh_map sum_index;
	struct bh_binary_sum total;
	uint64_t located_count;
	struct bh_map located_counts; // by the origin of the process
	size_t next_look;             // at the budget, as a count of shared holdings
};

void bh_binaries_init(struct bh_binaries *binaries, const struct bh_binary_plan *plan,
		      unsigned jobs)
{
	*binaries = (struct bh_binaries){
		.plan = *plan, .jobs = jobs, .parts = bh_alloc(jobs, sizeof(*binaries->parts))};
}

// Each thread has its own copy of a path.
static int compare_paths(const char *left, const char *right)
{
	return left == right ? 0 : strcmp(left ? left : "", right ? right : "");
}

// No two are equal, so the order does not depend on which thread found them.
static int compare_rows(const void *a, const void *b)
{
	const struct bh_binary_row *left = a;
	const struct bh_binary_row *right = b;
	int by_size = bh_order(right->size_bytes, left->size_bytes);
	return by_size ? by_size : bh_order(left->address, right->address);
}

static void cut_rows(bh_binary_rows *rows, size_t limit)
{
	BH_SORT(*rows, compare_rows);
	while (rows->count > limit)
		free(rows->at[--rows->count].holders.at);
}

void bh_binaries_deinit(struct bh_binaries *binaries)
{
	for (unsigned i = 0; i < binaries->jobs; i++) {
		struct bh_binary_job *job = &binaries->parts[i];
		cut_rows(&job->rows, 0);
		bh_pool_deinit(&job->paths);
		bh_map_deinit(&job->sum_index);
		bh_map_deinit(&job->located_counts);
		free(job->own.at);
		free(job->shared.at);
		free(job->rows.at);
		free(job->sums.at);
	}
	cut_rows(&binaries->rows, 0);
	bh_map_deinit(&binaries->sum_index);
	free(binaries->rows.at);
	free(binaries->sums.at);
	free(binaries->parts);
}

static struct bh_binary_sum *sum_of(struct bh_binary_job *job, struct bh_owner owner)
{
	return BH_INDEXED(job->sums, &job->sum_index, bh_owner_key(owner),
			  (struct bh_binary_sum){.owner = owner});
}

void bh_binary_sum_add(struct bh_binary_sum *sum, const struct bh_binary_sum *more)
{
	sum->count += more->count;
	sum->referred_bytes += more->referred_bytes;
	sum->live_bytes += more->live_bytes;
	sum->queued_bytes += more->queued_bytes;
	sum->sharer = more->shared_bytes && !sum->shared_bytes ? more->sharer : sum->sharer;
	sum->shared_bytes += more->shared_bytes;
	sum->dead_count += more->dead_count;
	sum->dead_bytes += more->dead_bytes;
	sum->doubtful_bytes += more->doubtful_bytes;
	sum->spare_bytes += more->spare_bytes;
	sum->pinned_count += more->pinned_count;
	sum->pinned_bytes += more->pinned_bytes;
	sum->pinned_used_bytes += more->pinned_used_bytes;
	if (!more->pinned_path == !sum->pinned_path ? more->worst_bytes > sum->worst_bytes
						    : !sum->pinned_path) {
		sum->worst_binary = more->worst_binary;
		sum->worst_bytes = more->worst_bytes;
		sum->pinned_path = more->pinned_path;
	}
}

static bool is_same(struct bh_owner a, struct bh_owner b)
{
	return a.kind == b.kind && a.id == b.id;
}

// The one that the binary goes to comes first.
static struct bh_sort_key key_of_claim(const void *element)
{
	const struct bh_holding *holding = element;
	enum bh_owner_kind kind = holding->owner.kind;
	return (struct bh_sort_key){.first = (uint64_t)!holding->is_live << 8 |
					     (kind ? kind : BH_OWNER_KINDS),
				    .second = holding->owner.id};
}

static int compare_claims(const void *a, const void *b)
{
	const struct bh_holding *left = a;
	const struct bh_holding *right = b;
	int order = bh_compare_keys(key_of_claim(left), key_of_claim(right));
	order = order ? order : left->is_queued - right->is_queued;
	order = order ? order : compare_paths(left->path, right->path);
	return order ? order : bh_order(left->from, right->from);
}

static void sort_claims(struct bh_holding *holdings, size_t count)
{
	bool are_many = count >= FEW_HOLDINGS;
	if (are_many)
		bh_sort_by_key(holdings, count, sizeof(*holdings), key_of_claim);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (++end < count &&
		       (!are_many || !bh_compare_keys(key_of_claim(&holdings[first]),
						      key_of_claim(&holdings[end]))))
			continue;
		if (end - first > 1)
			qsort(holdings + first, end - first, sizeof(*holdings), compare_claims);
	}
}

static struct bh_sort_key key_of_stretch(const void *element)
{
	const struct bh_holding *holding = element;
	return (struct bh_sort_key){.first = holding->binary, .second = holding->from};
}

static int compare_stretches(const void *a, const void *b)
{
	return bh_compare_keys(key_of_stretch(a), key_of_stretch(b));
}

// The holdings of one binary, by `from`.
static struct bh_binary_row measure(const struct bh_holding *holdings, size_t count)
{
	struct bh_binary_row row = {.address = holdings->binary,
				    .size_bytes = holdings->size_bytes,
				    .reference_count = holdings->references};
	uint64_t end = 0;
	uint64_t handles = 0;
	bool is_live = false;
	bool is_doubtful = false;
	bool may_grow = false;
	for (const struct bh_holding *holding = holdings; holding < holdings + count; holding++) {
		row.used_bytes += bh_less(holding->to, bh_max(holding->from, end));
		row.reference_count = bh_min(row.reference_count, holding->references);
		end = bh_max(end, holding->to);
		handles += holding->handles;
		is_live |= holding->is_live;
		is_doubtful |= holding->is_doubtful;
		may_grow |= holding->may_grow;
	}
	row.unseen_count = bh_less(row.reference_count, handles);
	is_doubtful |= row.unseen_count > 0;
	row.is_live = is_live ? BH_YES : is_doubtful ? BH_MAYBE : BH_NO;
	row.spare_bytes = may_grow ? bh_less(row.size_bytes, end) : 0;
	if (is_doubtful && row.used_bytes + row.spare_bytes < row.size_bytes)
		row.used_bytes = BH_UNKNOWN;
	return row;
}

static uint64_t pinned_bytes(const struct bh_binary_row *row)
{
	uint64_t waste = bh_less(row->size_bytes - row->spare_bytes, row->used_bytes);
	return row->is_live == BH_YES && waste >= bh_max(LEAST_PINNED, row->used_bytes) ? waste : 0;
}

static void keep_row(const struct bh_binary_plan *plan, struct bh_binary_job *job,
		     struct bh_binary_row row, const struct bh_holding *holdings, size_t count)
{
	if (!plan->with_rows ||
	    (job->last_row.size_bytes && compare_rows(&row, &job->last_row) > 0))
		return;
	uint64_t end = 0;
	// Most have one holder, and there may be millions of them.
	row.holders.at = bh_alloc(row.holders.capacity = 1, sizeof(*row.holders.at));
	for (const struct bh_holding *holding = holdings; count && holding < holdings + count;
	     holding++) {
		if (holding == holdings || !is_same(holding->owner, holding[-1].owner) ||
		    compare_paths(holding->path, holding[-1].path)) {
			BH_PUSH(row.holders,
				(struct bh_binary_holder){.owner = holding->owner,
							  .path = holding->path,
							  .is_live = holding->is_doubtful
									     ? BH_MAYBE
									     : holding->is_live});
			end = 0;
		}
		BH_LAST(row.holders).used_bytes += bh_less(holding->to, bh_max(holding->from, end));
		end = bh_max(end, holding->to);
	}
	BH_PUSH(job->rows, row);
	if (plan->limit && job->rows.count / 2 > plan->limit) {
		cut_rows(&job->rows, plan->limit);
		job->last_row = BH_LAST(job->rows);
	}
}

static void settle(const struct bh_binary_plan *plan, struct bh_binary_job *job,
		   struct bh_holding *holdings, size_t count)
{
	struct bh_binary_row row = measure(holdings, count);
	uint64_t size = row.size_bytes;
	sort_claims(holdings, count);
	struct bh_binary_sum own = {.count = 1, .referred_bytes = size};
	for (size_t i = 1; i < count; i++) {
		if (is_same(holdings[i].owner, holdings[i - 1].owner))
			continue;
		if (holdings[i].is_live && !own.shared_bytes) {
			own.shared_bytes = size;
			own.sharer = holdings[i].owner;
		}
		bh_binary_sum_add(sum_of(job, holdings[i].owner),
				  &(struct bh_binary_sum){.count = 1, .referred_bytes = size});
	}
	own.dead_count = row.is_live == BH_NO;
	*(row.is_live == BH_NO                           ? &own.dead_bytes
	  : row.is_live == BH_MAYBE                      ? &own.doubtful_bytes
	  : holdings->is_queued && !holdings->owner.kind ? &own.queued_bytes
							 : &own.live_bytes) = size;
	own.spare_bytes = own.live_bytes ? row.spare_bytes : 0;
	if (!own.queued_bytes && (own.pinned_bytes = own.worst_bytes = pinned_bytes(&row))) {
		own.pinned_count = 1;
		own.pinned_used_bytes = row.used_bytes;
		own.pinned_path = holdings->path;
		own.worst_binary = row.address;
	}
	bh_binary_sum_add(sum_of(job, holdings->owner), &own);
	bh_binary_sum_add(&job->total, &own);
	keep_row(plan, job, row, holdings, count);
}

static size_t run_length(const bh_holdings *holdings, size_t first)
{
	size_t end = first + 1;
	// An address can have been used for another binary by the time that a later owner is read.
	while (end < holdings->count && holdings->at[end].binary == holdings->at[first].binary &&
	       holdings->at[end].size_bytes == holdings->at[first].size_bytes)
		end++;
	return end - first;
}

static bool is_worth_locating(struct bh_binary_job *job, const struct bh_marks *marks)
{
	uint64_t waste = 0;
	for (size_t at = 0, count = 0; at < job->own.count; at += count) {
		count = run_length(&job->own, at);
		struct bh_holding *first = &job->own.at[at];
		uint32_t references = first->references;
		// Whether others use the rest is not known yet.
		first->references = 0;
		struct bh_binary_row row = measure(first, count);
		first->references = references;
		waste += pinned_bytes(&row);
	}
	const struct bh_process *process = marks->process;
	if (waste >= ALWAYS_LOCATED)
		return job->located_count++ < (size_t)10 * MOST_LOCATED;
	if (waste <= process->area_words * BH_WORD / WALKED_SHARE ||
	    job->located_count >= MOST_LOCATED ||
	    (process->owner.kind == BH_OF_PROCESS &&
	     ++*bh_map_at(&job->located_counts, (uintptr_t)bh_origin_of(process)) >
		     MOST_LOCATED_ALIKE))
		return false;
	job->located_count++;
	return true;
}

// All but the stretch.
static int compare_holders(const struct bh_holding *left, const struct bh_holding *right)
{
	int order = bh_order(left->binary, right->binary);
	order = order ? order : bh_order(left->size_bytes, right->size_bytes);
	order = order ? order : bh_order(bh_owner_key(left->owner), bh_owner_key(right->owner));
	order = order ? order : compare_paths(left->path, right->path);
	order = order ? order : left->is_live - right->is_live;
	order = order ? order : left->is_doubtful - right->is_doubtful;
	order = order ? order : left->is_queued - right->is_queued;
	return order ? order : left->may_grow - right->may_grow;
}

static int compare_holdings(const void *a, const void *b)
{
	int order = compare_holders(a, b);
	return order ? order : compare_stretches(a, b);
}

// Merges the stretches of one holder that touch, and settles the binaries whose holders have all
// been met. No figure changes by it.
static void compact(const struct bh_binary_plan *plan, struct bh_binary_job *job)
{
	bh_holdings *shared = &job->shared;
	BH_SORT(*shared, compare_holdings);
	size_t kept = 0;
	for (size_t at = 0, count = 0; at < shared->count; at += count) {
		count = run_length(shared, at);
		size_t first = kept;
		uint64_t handles = 0;
		uint32_t references = 0;
		for (size_t i = at; i < at + count; i++) {
			struct bh_holding next = shared->at[i];
			struct bh_holding *last = kept > first ? &shared->at[kept - 1] : NULL;
			handles += next.handles;
			references = (uint32_t)bh_max(references, next.references);
			if (!last || compare_holders(last, &next) || next.from > last->to) {
				shared->at[kept++] = next;
				continue;
			}
			last->to = bh_max(last->to, next.to);
			last->handles += next.handles;
			last->references = (uint32_t)bh_min(last->references, next.references);
		}
		if (handles >= references) {
			qsort(shared->at + first, kept - first, sizeof(*shared->at),
			      compare_stretches);
			settle(plan, job, shared->at + first, kept - first);
			kept = first;
		}
	}
	shared->count = kept;
}

static void keep_within_budget(struct bh_binaries *binaries, struct bh_binary_job *job)
{
	if (job->shared.count < job->next_look)
		return;
	if (!bh_budget_fits(4 * job->shared.count * sizeof(*job->shared.at) * binaries->jobs))
		compact(&binaries->plan, job);
	job->next_look = job->shared.count + job->shared.count / 4 + FEW_HOLDINGS;
}

static void rename_owner(struct bh_owner *owner, const struct bh_map *ids)
{
	uint64_t id = owner->kind == BH_OF_PROCESS ? bh_map_get(ids, owner->id) : 0;
	owner->id = id ? id : owner->id;
}

void bh_binaries_rename(struct bh_binaries *binaries, const struct bh_map *ids, unsigned worker)
{
	struct bh_binary_job *job = &binaries->parts[worker];
	BH_EACH(holding, job->shared)
		rename_owner(&holding->owner, ids);
	// The list is made again in place: it never gets ahead of what has been read of it.
	size_t count = job->sums.count;
	job->sums.count = 0;
	bh_map_deinit(&job->sum_index);
	for (size_t i = 0; i < count; i++) {
		struct bh_binary_sum sum = job->sums.at[i];
		rename_owner(&sum.owner, ids);
		bh_binary_sum_add(sum_of(job, sum.owner), &sum);
	}
}

bool bh_binaries_add(struct bh_binaries *binaries, struct bh_marks *marks, unsigned worker)
{
	const struct bh_binary_plan *plan = &binaries->plan;
	struct bh_binary_job *job = &binaries->parts[worker];
	if (!marks->process->binaries.count)
		return true;
	bh_list_holdings(marks, plan->style, plan->with_rows ? &job->paths : NULL, &job->own);
	if (!plan->with_rows && is_worth_locating(job, marks))
		bh_list_holdings(marks, plan->style, &job->paths, &job->own);
	bool uses_all = true;
	BH_EACH(holding, job->own)
		uses_all &= holding->is_live && holding->to - holding->from == holding->size_bytes;
	for (size_t at = 0, count = 0; at < job->own.count; at += count) {
		struct bh_holding *first = &job->own.at[at];
		count = run_length(&job->own, at);
		if (first->handles >= first->references) {
			settle(plan, job, first, count);
			continue;
		}
		for (size_t i = 0; i < count; i++)
			BH_PUSH(job->shared, first[i]);
	}
	keep_within_budget(binaries, job);
	return uses_all;
}

char *bh_path_to_binary(struct bh_marks *marks, struct bh_style style, bh_addr binary)
{
	struct bh_pool paths = {0};
	bh_holdings holdings = {0};
	const struct bh_holding *first = NULL;
	bh_list_holdings(marks, style, &paths, &holdings);
	BH_EACH(holding, holdings) {
		if (holding->binary == binary && (!first || compare_claims(holding, first) < 0))
			first = holding;
	}
	char *path = first && first->path ? bh_format("%s", first->path) : NULL;
	free(holdings.at);
	bh_pool_deinit(&paths);
	return path;
}

void bh_binaries_add_unheld(struct bh_binaries *binaries, const struct bh_binary *binary)
{
	binaries->unheld_count++;
	binaries->unheld_bytes += binary->size_bytes;
	keep_row(&binaries->plan, binaries->parts,
		 (struct bh_binary_row){.address = binary->address,
					.size_bytes = binary->size_bytes,
					.used_bytes = BH_UNKNOWN,
					.spare_bytes = 0,
					.reference_count = binary->references,
					.unseen_count = binary->references,
					.is_live = BH_MAYBE},
		 NULL, 0);
}

static struct bh_sort_key key_of_sum(const void *element)
{
	const struct bh_binary_sum *sum = element;
	return (struct bh_sort_key){.first = ~sum->referred_bytes,
				    .second = bh_owner_key(sum->owner)};
}

static void rank_sums(struct bh_binaries *binaries)
{
	BH_SORT_BY_KEY(binaries->sums, key_of_sum);
	for (size_t i = 0; i < binaries->sums.count; i++)
		*bh_map_at(&binaries->sum_index, bh_owner_key(binaries->sums.at[i].owner)) = i + 1;
}

void bh_binaries_join(struct bh_binaries *binaries)
{
	struct bh_binary_job *first = binaries->parts;
	for (struct bh_binary_job *job = first + 1; job < first + binaries->jobs; job++) {
		BH_EACH(holding, job->shared)
			BH_PUSH(first->shared, *holding);
		BH_EACH(row, job->rows)
			BH_PUSH(first->rows, *row);
		bh_map_reserve(&first->sum_index, first->sums.count + job->sums.count);
		BH_EACH(sum, job->sums)
			bh_binary_sum_add(sum_of(first, sum->owner), sum);
		bh_binary_sum_add(&first->total, &job->total);
		job->rows.count = 0;
	}
	BH_SORT_BY_KEY(first->shared, key_of_stretch);
	for (size_t at = 0, count = 0; at < first->shared.count; at += count) {
		count = run_length(&first->shared, at);
		settle(&binaries->plan, first, &first->shared.at[at], count);
	}
	cut_rows(&first->rows, bh_limited(first->rows.count, binaries->plan.limit));
	binaries->total = first->total;
	binaries->rows = first->rows;
	binaries->sum_index = first->sum_index;
	binaries->sums.at = first->sums.at;
	binaries->sums.count = first->sums.count;
	first->rows = (bh_binary_rows){0};
	first->sum_index = (struct bh_map){0};
	first->sums.at = NULL;
	rank_sums(binaries);
}

const struct bh_binary_sum *bh_binaries_of(const struct bh_binaries *binaries,
					   struct bh_owner owner)
{
	static const struct bh_binary_sum none;
	uint64_t number = bh_map_get(&binaries->sum_index, bh_owner_key(owner));
	return number ? &binaries->sums.at[number - 1] : &none;
}
