#include "graph/walker.h"

#include "base/budget.h"
#include "base/sort.h"

#define LOOK_AHEAD 8 // children
#define STAGE 16     // words
#define LEAST_SORTED 1024
#define NEAR_BITS 9 // of an address, in which waiting terms need no order

void bh_walker_deinit(struct bh_walker *walker)
{
	free(walker->frames.at);
	BH_EACH(queue, walker->queues)
		free(queue->entries.at);
	free(walker->queues.at);
	free(walker->free_queues.at);
	free(walker->meetings.at);
	bh_map_deinit(&walker->meeting_index);
}

static inline uint32_t top_index(const struct bh_walker *walker)
{
	return (uint32_t)walker->frames.count - 1;
}

// The topmost frame that has been on the stack since before a term was first met has all the term's
// referrers under it.
static inline uint32_t find_dominator(const struct bh_walker *walker, uint32_t first_met)
{
	uint32_t low = 0;
	for (uint32_t high = top_index(walker); low < high;) {
		uint32_t middle = high - (high - low) / 2;
		if (walker->frames.at[middle].born < first_met)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

// Counts one more referrer for a helper. It can meet the last only if it has met the first. Most
// terms are met once in a run, and those need no look at what the main walker knows.
static inline struct bh_meeting *add_meeting(struct bh_walker *walker, uint64_t number)
{
	uint64_t *known = bh_map_at(&walker->meeting_index, number + 1);
	if (!*known) {
		BH_PUSH(walker->meetings, (struct bh_meeting){.pending = {.left = UINT32_MAX},
							      .number = (uint32_t)number});
		*known = walker->meetings.count;
	}
	struct bh_meeting *meeting = &walker->meetings.at[*known - 1];
	if (++meeting->count == 2 && !walker->pending[number].first_met)
		meeting->pending.left = (uint32_t)bh_less(walker->pending[number].left, 1);
	return meeting;
}

// True at the last referrer, with the holder and the dominator of them all.
static inline __attribute__((always_inline)) bool
meet(struct bh_walker *walker, struct bh_pending *pending, uint32_t *holder, uint32_t *dominator)
{
	uint32_t *merged = walker->merged;
	if (!pending->left) // only in a damaged heap
		return false;
	if (!pending->first_met) {
		pending->first_met = ++walker->clock;
	} else if (pending->holder != *holder) {
		if (pending->holder != merged[0] || *holder != merged[1]) {
			merged[0] = pending->holder;
			merged[1] = *holder;
			merged[2] = bh_holder_merge(walker->holders, pending->holder, *holder);
		}
		*holder = merged[2];
	}
	pending->holder = *holder;
	if (--pending->left)
		return false;
	*dominator = find_dominator(walker, pending->first_met);
	return true;
}

static inline uint64_t signature_of(struct bh_walker *walker, uint32_t id,
				    const struct bh_object *object)
{
	const struct bh_holder *holder = &walker->holders->all.at[id];
	switch (object->kind) {
	case BH_TUPLE:
		if (object->child_count > BH_WIDEST_RECORD)
			return BH_TUPLE;
		return (object->child_count + 1) << 48 ^ bh_tuple_tag(object);
	case BH_FLAT_MAP: {
		if (holder->last_keys != object->children[0])
			bh_holder_learn_keys(walker->holders, id, object);
		uint64_t position = (uint64_t)holder->struct_index + 1;
		bh_term module =
			position < object->child_count ? object->children[position] : BH_NONE;
		return holder->keys_signature + (bh_is_atom(module) ? module : 0);
	}
	case BH_HASH_MAP:
		return object->words[1] > BH_LARGEST_STRUCT
			       ? BH_HASH_MAP
			       : bh_mix(BH_HASH_MAP, bh_struct_module(walker->process, object));
	case BH_FUN:
	case BH_EXPORT:
	case BH_RECORD:
		return bh_mix(object->words[1], object->child_count);
	default:
		return bh_is_binary(object->kind) ? BH_SLICE : object->kind;
	}
}

static inline __attribute__((always_inline)) uint32_t
bucket_of(struct bh_walker *walker, uint32_t id, const struct bh_object *object)
{
	uint64_t signature = signature_of(walker, id, object);
	const struct bh_holder *holder = &walker->holders->all.at[id];
	return holder->last_signature == signature && holder->last_bucket
		       ? holder->last_bucket
		       : bh_bucket_find(walker->holders, id, signature, object);
}

// The inner parts of a term stay with it, unless they are shared with a term elsewhere.
static uint32_t inner_bucket(struct bh_walker *walker, uint32_t holder, uint32_t outer_id)
{
	const struct bh_bucket *outer = &walker->holders->buckets.at[outer_id];
	if (outer->holder == holder)
		return outer_id;
	const struct bh_holder *own = &walker->holders->all.at[holder];
	if (own->last_signature == outer->signature && own->last_bucket)
		return own->last_bucket;
	struct bh_object sample = bh_open(walker->process, outer->sample);
	return bh_bucket_find(walker->holders, holder, outer->signature, &sample);
}

// A shape retains what its outermost instances do.
static inline bool is_outermost(const struct bh_walker *walker, const struct bh_bucket *bucket,
				uint32_t dominator)
{
	uint32_t open = walker->holders->shapes.at[bucket->shape].open;
	return bucket->is_focused && (!open || open > dominator);
}

static inline void credit(struct bh_walker *walker, const struct bh_bucket *bucket,
			  uint32_t dominator, uint64_t bytes)
{
	walker->frames.at[dominator].retained_bytes += bytes;
	if (is_outermost(walker, bucket, dominator))
		walker->holders->shapes.at[bucket->shape].retained_bytes += bytes;
}

// A binary that only this process holds is retained like a term that its handles share.
static uint64_t reach_binary(struct bh_walker *walker, const struct bh_object *handle,
			     uint32_t bucket)
{
	uint32_t dominator = 0;
	struct bh_process *process = walker->process;
	const struct bh_binary *binary =
		bh_process_binary(process, handle->words[process->node->encoding.handle_binary]);
	if (!binary || !bh_is_exclusive(binary))
		return 0;
	size_t index = (size_t)(binary - process->binaries.at);
	if (walker->marks->live_handles[index] == 1) {
		walker->holders->buckets.at[bucket].other_bytes += binary->size_bytes;
		return binary->size_bytes;
	}
	uint32_t holder = walker->holders->buckets.at[bucket].holder;
	uint64_t number = walker->marks->shared_count + index;
	if (!meet(walker,
		  walker->is_helper ? &add_meeting(walker, number)->pending
				    : &walker->pending[number],
		  &holder, &dominator))
		return 0;
	bucket = bucket_of(walker, holder, handle);
	walker->holders->buckets.at[bucket].other_bytes += binary->size_bytes;
	credit(walker, &walker->holders->buckets.at[bucket], dominator, binary->size_bytes);
	return 0;
}

// Where a word would lead if it is a term in one of the two heaps last used. Only a guess.
static inline const uint64_t *guess_place(const struct bh_walker *walker, bh_term term,
					  uint64_t *index)
{
	const struct bh_area *area = &walker->process->recent[0];
	area += !bh_area_holds(area, term);
	uint64_t offset = (term - area->start) / BH_WORD;
	*index = area->first_index + offset;
	return bh_is_pointer(term) && offset < area->size_words ? area->words + offset : NULL;
}

// Inlining is forced, or gcc drops calls that do nothing but prefetch.
static inline __attribute__((always_inline)) void fetch_term(const struct bh_walker *walker,
							     bh_term term)
{
	uint64_t index = 0;
	const uint64_t *words = guess_place(walker, term, &index);
	if (words) {
		__builtin_prefetch(words);
		__builtin_prefetch(&walker->marks->ranks[index / BH_RANK_BLOCK]);
	}
}

// A helper seldom goes into a shared term, so it first finds out whether this is one.
void bh_walker_prefetch(const struct bh_walker *walker, const struct bh_walk_step *steps,
			size_t count)
{
	uint64_t index = 0;
	if (count > 2 * STAGE && guess_place(walker, steps[2 * STAGE].term, &index))
		__builtin_prefetch(&walker->marks->ranks[index / BH_RANK_BLOCK]);
	const uint64_t *words =
		count > STAGE ? guess_place(walker, steps[STAGE].term, &index) : NULL;
	if (words && (steps[STAGE].has_waited || !bh_is_shared(walker->marks, index)))
		__builtin_prefetch(words);
}

// Meeting a shared term takes a chain of loads from anywhere in memory. The collector lays like
// terms side by side, so the words a little past this referrer are most likely the next referrers,
// and each link of their chains is fetched one stage ahead of the next.
static inline __attribute__((always_inline)) void fetch_shared(const struct bh_walker *walker,
							       const bh_term *referrer)
{
	const struct bh_area *area = &walker->process->recent[0];
	area += (uintptr_t)referrer - (uintptr_t)area->words >= area->size_words * BH_WORD;
	if ((uintptr_t)referrer - (uintptr_t)area->words >=
	    bh_less(area->size_words, 2 * STAGE + 1) * BH_WORD)
		return;
	uint64_t index = 0;
	__builtin_prefetch(referrer + 4 * STAGE);
	if (guess_place(walker, referrer[2 * STAGE], &index))
		__builtin_prefetch(&walker->marks->ranks[index / BH_RANK_BLOCK]);
	if (!walker->is_helper && guess_place(walker, referrer[STAGE], &index))
		__builtin_prefetch(&walker->pending[bh_shared_rank(walker->marks, index)]);
}

// A frame is larger than the term that it stands for, so deep nesting can outgrow the budget. The
// walk then enters no further term.
static bool add_frames(struct bh_walker *walker)
{
	size_t stride = sizeof(*walker->frames.at);
	if (!bh_budget_fits(
		    (bh_next_capacity(walker->frames.count, stride) - walker->frames.count) *
		    stride)) {
		walker->lacks_room = walker->is_cut_short = true;
		walker->words_left = 0;
		return false;
	}
	BH_RESERVE(walker->frames, 1);
	return true;
}

static inline __attribute__((always_inline)) void push(struct bh_walker *walker,
						       const struct bh_object *object,
						       enum bh_role role, uint32_t bucket_id)
{
	if (walker->frames.count == walker->frames.capacity && !add_frames(walker))
		return;
	const struct bh_bucket *bucket = &walker->holders->buckets.at[bucket_id];
	struct bh_open_term *frame = &walker->frames.at[walker->frames.count];
	*frame = (struct bh_open_term){
		.children = object->children,
		.term = object->term,
		.retained_bytes = object->size_words * bh_word_bytes(walker->process->node),
		.count = (uint32_t)bh_min(object->child_count, UINT32_MAX),
		.bucket = bucket_id,
		.born = walker->clock,
		.is_outermost = is_outermost(walker, bucket, top_index(walker)),
		.role = (uint8_t)role,
		.kind = (uint8_t)object->kind,
		.is_wide = object->kind == BH_HASH_MAP
				   ? role == BH_AS_BRANCH && object->words[1] >= walker->wide_count
				   : object->kind == BH_TUPLE && role == BH_AS_TERM &&
					     object->child_count >= bh_max(walker->wide_count,
									   BH_WIDEST_RECORD + 1),
	};
	if (frame->is_outermost)
		walker->holders->shapes.at[bucket->shape].open = (uint32_t)walker->frames.count;
	walker->frames.count++;
	for (uint32_t i = 0; role != BH_AS_PAIR && i < bh_min(frame->count, 2 * LOOK_AHEAD); i++)
		fetch_term(walker, frame->children[i]);
}

static inline void pop(struct bh_walker *walker)
{
	const struct bh_open_term *frame = &walker->frames.at[--walker->frames.count];
	struct bh_open_term *dominator = &BH_LAST(walker->frames);
	const struct bh_bucket *bucket = &walker->holders->buckets.at[frame->bucket];
	dominator->retained_bytes += frame->retained_bytes;
	if (frame->is_outermost) {
		struct bh_shape *shape = &walker->holders->shapes.at[bucket->shape];
		shape->retained_bytes += frame->retained_bytes;
		shape->open = 0;
	}
	if (walker->observer)
		walker->observer(walker->context, frame->term, dominator->term, bucket->holder,
				 frame->retained_bytes);
}

static inline enum bh_role settle_role(enum bh_role role, enum bh_kind kind)
{
	if (role == BH_AS_BRANCH)
		return kind == BH_CONS ? BH_AS_PAIR : BH_AS_BRANCH;
	if (role == BH_AS_TERM)
		return kind == BH_CONS       ? BH_AS_LIST
		       : kind == BH_HASH_MAP ? BH_AS_BRANCH
					     : BH_AS_TERM;
	return role;
}

static inline __attribute__((always_inline)) void enter(struct bh_walker *walker, bh_term term,
							const struct bh_place *place,
							enum bh_role role, uint32_t holder,
							uint32_t outer)
{
	struct bh_box box =
		bh_measure(&walker->process->node->encoding, term, place->words, place->available);
	if (!box.kind || box.words > bh_min(place->available, walker->words_left)) {
		walker->is_cut_short = true;
		return;
	}
	walker->words_left -= box.words;
	struct bh_object object = {.kind = box.kind,
				   .term = term,
				   .words = place->words,
				   .size_words = box.words,
				   .children = place->words + box.first,
				   .child_count = box.count};
	bool is_term = role == BH_AS_TERM && box.kind != BH_FUN_LINK;
	uint32_t id = is_term || !outer ? bucket_of(walker, holder, &object)
					: inner_bucket(walker, holder, outer);
	uint64_t bytes = box.words * bh_word_bytes(walker->process->node);
	walker->holders->buckets.at[id].count += is_term;
	walker->holders->buckets.at[id].shallow_bytes += bytes;
	if (box.count) {
		push(walker, &object, settle_role(role, box.kind), id);
		return;
	}
	if (box.kind == BH_HANDLE)
		bytes += reach_binary(walker, &object, id);
	credit(walker, &walker->holders->buckets.at[id], top_index(walker), bytes);
	if (walker->observer)
		walker->observer(walker->context, term, BH_LAST(walker->frames).term, holder,
				 bytes);
}

static void enqueue(struct bh_walker *walker, struct bh_open_term *dominator, uint64_t entry)
{
	if (!dominator->queue && walker->free_queues.count) {
		dominator->queue = walker->free_queues.at[--walker->free_queues.count];
	} else if (!dominator->queue) {
		BH_PUSH(walker->queues, (struct bh_waiting){0});
		dominator->queue = (uint32_t)walker->queues.count;
	}
	BH_PUSH(walker->queues.at[dominator->queue - 1].entries, entry);
}

// False, and the queue is given up, once no term waits for the top frame.
static bool refill_queue(struct bh_walker *walker, struct bh_waiting *queue)
{
	bh_words *entries = &queue->entries;
	entries->count -= queue->end;
	memmove(entries->at, entries->at + queue->end, entries->count * sizeof(*entries->at));
	if (entries->count >= LEAST_SORTED)
		bh_sort_roughly(entries->at, entries->count, BH_ROLE_BITS + NEAR_BITS);
	queue->next = 0;
	queue->end = entries->count;
	if (!entries->count) {
		BH_PUSH(walker->free_queues, BH_LAST(walker->frames).queue);
		BH_LAST(walker->frames).queue = 0;
	}
	return entries->count;
}

bool bh_walker_next_waiting(struct bh_walker *walker, struct bh_walk_step *step)
{
	if (!BH_LAST(walker->frames).queue)
		return false;
	struct bh_waiting *queue = &walker->queues.at[BH_LAST(walker->frames).queue - 1];
	if (queue->next == queue->end && !refill_queue(walker, queue))
		return false;
	uint64_t entry = queue->entries.at[queue->next++];
	*step = (struct bh_walk_step){.term = entry >> BH_ROLE_BITS,
				      .role = entry % (1 << BH_ROLE_BITS),
				      .has_waited = true};
	struct bh_place place;
	if (!bh_locate(walker->process, step->term, &place) ||
	    !bh_is_shared(walker->marks, place.index)) {
		step->term = BH_NIL_TERM;
		return true;
	}
	uint64_t rank = bh_shared_rank(walker->marks, place.index);
	uint64_t known = walker->is_helper ? bh_map_get(&walker->meeting_index, rank + 1) : 0;
	const struct bh_pending *pending =
		known ? &walker->meetings.at[known - 1].pending : &walker->pending[rank];
	step->holder = pending->holder;
	step->outer = pending->outer;
	return true;
}

static inline __attribute__((always_inline)) void follow(struct bh_walker *walker, bh_term term,
							 const struct bh_place *place,
							 enum bh_role role, uint32_t holder,
							 uint32_t outer)
{
	if (walker->aliases->count && walker->holders->all.at[holder].is_watched) {
		BH_EACH(alias, *walker->aliases)
			holder = alias->term == term ? alias->holder : holder;
	}
	if (bh_is_shared(walker->marks, place->index)) {
		uint64_t rank = bh_shared_rank(walker->marks, place->index);
		struct bh_pending *pending = &walker->pending[rank];
		if (walker->is_helper) {
			struct bh_meeting *meeting = add_meeting(walker, rank);
			meeting->entry = term << BH_ROLE_BITS | role;
			meeting->outer = outer;
			pending = &meeting->pending;
		}
		uint32_t dominator = 0;
		if (!meet(walker, pending, &holder, &dominator))
			return;
		if (dominator != top_index(walker)) {
			pending->outer = outer;
			enqueue(walker, &walker->frames.at[dominator], term << BH_ROLE_BITS | role);
			return;
		}
	}
	enter(walker, term, place, role, holder, outer);
}

void bh_walker_step(struct bh_walker *walker, const struct bh_walk_step *step)
{
	struct bh_place place;
	if (!bh_is_pointer(step->term) || !bh_locate(walker->process, step->term, &place))
		return;
	if (step->has_waited)
		enter(walker, step->term, &place, step->role, step->holder, step->outer);
	else
		follow(walker, step->term, &place, step->role, step->holder, step->outer);
}

void bh_walker_adopt(struct bh_walker *walker, const struct bh_meeting *meetings, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (i + 2 * LOOK_AHEAD < count)
			__builtin_prefetch(&walker->pending[meetings[i + 2 * LOOK_AHEAD].number],
					   1);
		struct bh_pending *pending = &walker->pending[meetings[i].number];
		uint32_t holder = meetings[i].pending.holder;
		uint32_t dominator = 0;
		pending->left -= bh_min(meetings[i].count - 1, bh_less(pending->left, 1));
		if (!meet(walker, pending, &holder, &dominator))
			continue;
		pending->outer = meetings[i].outer;
		enqueue(walker, &walker->frames.at[dominator], meetings[i].entry);
	}
}

static bool is_fun_link(struct bh_walker *walker, bh_term term)
{
	return bh_open(walker->process, term).kind == BH_FUN_LINK;
}

// Decides the role and the holder of a frame's child.
static inline uint32_t place_child(struct bh_walker *walker, const struct bh_open_term *frame,
				   uint32_t index, enum bh_role *role)
{
	const struct bh_bucket *bucket = &walker->holders->buckets.at[frame->bucket];
	*role = BH_AS_TERM;
	switch (frame->role) {
	case BH_AS_TERM:
		if (index || frame->kind == BH_TUPLE || frame->kind == BH_FUN) {
			bool is_link = frame->kind == BH_FUN &&
				       is_fun_link(walker, frame->children[index]);
			return is_link ? bucket->holder
				       : bh_slot_holder(walker->holders, frame->bucket,
							BH_CONTAINER_SLOTS + index);
		}
		*role = frame->kind == BH_FLAT_MAP ? BH_AS_KEYS : BH_AS_INTERNAL;
		return bucket->holder;
	case BH_AS_LIST:
		return index && bh_is_cons(frame->children[1])
			       ? bucket->holder
			       : bh_slot_holder(walker->holders, frame->bucket, BH_SLOT_EACH);
	case BH_AS_PAIR:
		if (index && bucket->has_named_keys && bh_is_atom(frame->children[0]))
			return bh_bucket_key_child(walker->holders, frame->bucket,
						   frame->children[0]);
		return bh_slot_holder(walker->holders, frame->bucket,
				      index ? BH_SLOT_EACH : BH_SLOT_KEYS);
	case BH_AS_KEYS:
		return bh_slot_holder(walker->holders, frame->bucket, BH_SLOT_KEYS);
	default:
		*role = frame->role;
		return bucket->holder;
	}
}

// True if it is left to the caller, because many terms wait.
static bool enter_waiting(struct bh_walker *walker)
{
	const struct bh_waiting *queue = &walker->queues.at[BH_LAST(walker->frames).queue - 1];
	if (queue->entries.count - queue->next >= walker->wide_count)
		return true;
	if (queue->next + LOOK_AHEAD < queue->end)
		fetch_term(walker, queue->entries.at[queue->next + LOOK_AHEAD] >> BH_ROLE_BITS);
	struct bh_walk_step step;
	if (bh_walker_next_waiting(walker, &step))
		bh_walker_step(walker, &step);
	return false;
}

static inline __attribute__((always_inline)) void
visit_child(struct bh_walker *walker, struct bh_open_term *frame, uint32_t index)
{
	bh_term child = frame->children[index];
	struct bh_place place;
	if (!bh_locate(walker->process, child, &place))
		return;
	if (frame->role == BH_AS_LIST && index && bh_continues_run(walker, child, &place)) {
		frame->children = place.words;
		frame->next = 0;
		bh_walker_absorb(walker, 2);
		frame->is_wide = frame->retained_bytes / (2 * BH_WORD) >= walker->wide_count;
		fetch_term(walker, place.words[1]);
		return;
	}
	if (frame->role == BH_AS_PAIR || bh_is_shared(walker->marks, place.index)) {
		fetch_shared(walker, frame->children + index);
		fetch_shared(walker, frame->children + index + 1);
	}
	if (index + LOOK_AHEAD < frame->count)
		fetch_term(walker, frame->children[index + LOOK_AHEAD]);
	enum bh_role role = BH_AS_TERM;
	uint32_t holder = place_child(walker, frame, index, &role);
	follow(walker, child, &place, role, holder, frame->bucket);
}

bool bh_walker_run(struct bh_walker *walker, size_t floor)
{
	while (walker->frames.count > floor) {
		struct bh_open_term *frame = &BH_LAST(walker->frames);
		if (frame->is_wide)
			return true;
		uint32_t index = frame->next;
		while (index < frame->count && !bh_is_pointer(frame->children[index]))
			index++;
		frame->next = index + (index < frame->count);
		if (index < frame->count)
			visit_child(walker, frame, index);
		else if (!frame->queue)
			pop(walker);
		else if (enter_waiting(walker))
			return true;
	}
	return false;
}
