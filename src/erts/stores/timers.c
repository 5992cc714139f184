// The timers of send_after and start_timer. Each scheduler has a tree of those that it started. A
// part has a message for each timer, whose sender stands for its receiver, and a row with its size.
#include "erts/reader.h"
#include "erts/stores/part.h"

#define SCHEDULER_SERVICE 24
#define SERVICE_TREE 120
#define FLAG_IS_BIF_TIMER (1 << 12)
#define FLAG_HAS_NAME (1 << 14)

// In words of an ErtsBifTimer.
enum {
	FLAGS,
	RECEIVER = 2,
	STATE = 9,
	PARENT = 14, // with the colour in its lowest bit
	RIGHT,
	LEFT,
	MESSAGE,
	FRAGMENT,
	TIMER_WORDS
};

// In words of a heap fragment.
enum {
	OFF_HEAP = 1,
	CAPACITY = 3,
	USED
};

// A tree that turns while it is read can hide a branch. Each edge is added as the parent tells it
// and taken off as the child does, so the balance of a tree that stood still is 0.
struct reading {
	struct bh_crawl crawl;
	_Atomic uint64_t balance;
};

static uint64_t edge(bh_addr parent, bh_addr child)
{
	return bh_mix(bh_mix(0, parent), child);
}

static uint64_t add_fragment(struct bh_store_worker *worker, bh_addr address)
{
	uint64_t head[BH_FRAGMENT_HEADER / BH_WORD];
	if (!bh_read(&worker->cache.memory, address, sizeof(head), head) ||
	    head[USED] > head[CAPACITY] || head[CAPACITY] >> 40)
		return 0;
	bh_store_claim(worker->reader, address, BH_USE_TIMER, worker->part.owner);
	struct bh_span span = {address + sizeof(head), head[USED] * BH_WORD};
	const uint64_t *words = bh_part_copy(worker, span);
	if (!words || !bh_part_off_heap(worker, head[OFF_HEAP], span, words))
		return 0;
	bh_process_add_area(&worker->part, span.start, head[USED], words);
	return sizeof(head) + head[CAPACITY] * BH_WORD;
}

static bool add_timer(struct bh_crawl *crawl, struct bh_store_worker *worker, bh_addr address,
		      const uint64_t *words, size_t size)
{
	if (!(words[FLAGS] & FLAG_IS_BIF_TIMER))
		return false;
	uint64_t balance = -edge(words[PARENT] & ~(bh_addr)1, address);
	for (size_t side = RIGHT; side <= LEFT; side++) {
		if (!bh_may_be_address(words[side]))
			continue;
		BH_PUSH(worker->found, words[side]);
		balance += edge(address, words[side]);
	}
	((struct reading *)crawl)->balance += balance;
	bh_store_claim(worker->reader, address, BH_USE_TIMER, crawl->task->owner);
	if ((uint32_t)words[STATE]) // cancelled, and about to be removed
		return true;
	bh_term receiver = words[FLAGS] & FLAG_HAS_NAME
				   ? words[RECEIVER]
				   : bh_peek(&worker->cache.memory, words[RECEIVER]);
	uint64_t message_bytes = words[FRAGMENT] ? add_fragment(worker, words[FRAGMENT]) : 0;
	if (!(bh_is_atom(receiver) || bh_is_local_pid(receiver)) ||
	    (words[FRAGMENT] && !message_bytes))
		return false;
	BH_PUSH(worker->part.messages,
		(struct bh_message){.term = words[MESSAGE], .sender = receiver});
	BH_PUSH(worker->part.rows, (struct bh_row){BH_NONE, size + message_bytes});
	return true;
}

struct bh_error *bh_read_timers(const struct bh_store_task *task)
{
	struct bh_store_reader *reader = task->workers->reader;
	size_t size = TIMER_WORDS * BH_WORD;
	struct reading reading = {{.task = task,
				   .least_bytes = size,
				   .usual_bytes = size,
				   .expected_count = 0,
				   .add = add_timer}};
	BH_EACH(scheduler, reader->schedulers) {
		bh_addr service = bh_peek(reader->memory, scheduler->address + SCHEDULER_SERVICE);
		bh_addr root = scheduler->kind == BH_TYPE_NORMAL
				       ? bh_peek(reader->memory, service + SERVICE_TREE)
				       : 0;
		if (!root)
			continue;
		BH_PUSH(reading.crawl.pending, root);
		reading.balance += edge(0, root);
	}
	struct bh_error *error = bh_crawl(&reading.crawl);
	reader->stores.are_timers_estimate = reading.crawl.failures || reading.balance;
	return error;
}
