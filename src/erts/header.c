#include "erts/header.h"

#define LARGEST_HEAP ((uint64_t)1 << 44)
#define REGISTRATION_PROCESS 2 // words
#define LONGEST_QUEUE ((uint64_t)1 << 36)
// In bytes from a field of the profile.
#define YOUNG_BINARIES 8        // from off_heap
#define OLD_BINARIES 24         // from specific_data
#define STATE_AFTER_BINARIES 48 // the same; if it is elsewhere, so may they be
#define INNER_LENGTH 24         // from inner_queue, where the middle one does not begin there
#define NEXT_TO_TRY 16          // from inner_queue: the link at which a `receive` goes on
#define OUTER_LENGTH 16         // from outer_queue, or from the queue in a buffer

enum {
	STATE_FREE = 1 << 10,
	STATE_EXITING = 1 << 11,
	STATE_ACTIVE = 1 << 13,
	STATE_RUNNING = 1 << 15,
	STATE_COLLECTING = 1 << 17,
	STATE_SYSTEM_ACTIVE = 1 << 20,
	STATE_SYSTEM_RUNNING = 1 << 21,
	STATE_DIRTY_SYSTEM_ACTIVE = 1 << 28,
	STATE_DIRTY_RUNNING = 1 << 29,
	STATE_DIRTY_SYSTEM_RUNNING = 1 << 30,

	FLAG_COLLECTION_DISABLED = 1 << 11,
	FLAG_ABANDONED_HEAP_HAS_ROOM = 1 << 12,
	FLAG_COLLECTION_DELAYED = 1 << 13,
};

static uint32_t half_word(const struct bh_header *header, uint32_t offset)
{
	return (uint32_t)bh_load(header->bytes, offset, 4);
}

static uint32_t state(const struct bh_header *header)
{
	return half_word(header, header->vm->profile.state);
}

static uint32_t flags(const struct bh_header *header)
{
	return half_word(header, header->vm->profile.flags);
}

bh_term bh_header_pid(const struct bh_header *header)
{
	bh_term pid = bh_load(header->bytes, 0, BH_WORD);
	// A slot that is being filled points to a placeholder, whose number has every bit set.
	bh_term placeholder = header->vm->release->has_permuted_ids ? ~(bh_term)0xc : 0xfffffff3;
	return bh_is_local_pid(pid) && pid != placeholder && !(state(header) & STATE_FREE)
		       ? pid
		       : BH_NONE;
}

enum bh_status bh_header_status(const struct bh_header *header)
{
	uint32_t bits = state(header);
	if (bits & STATE_EXITING)
		return BH_EXITING;
	if (bits & (STATE_COLLECTING | STATE_DIRTY_SYSTEM_RUNNING))
		return BH_COLLECTING;
	if (bits & BH_STATE_SUSPENDED)
		return BH_SUSPENDED;
	if (bits & (STATE_RUNNING | STATE_DIRTY_RUNNING))
		return BH_RUNNING;
	if (bits & STATE_ACTIVE)
		return BH_RUNNABLE;
	return flags(header) & BH_FLAG_HIBERNATED ? BH_HIBERNATING : BH_WAITING;
}

bool bh_header_is_sensitive(const struct bh_header *header)
{
	return half_word(header, header->vm->profile.trace_flags) & BH_TRACE_SENSITIVE;
}

bool bh_header_has_hidden_roots(const struct bh_header *header)
{
	return flags(header) & (FLAG_COLLECTION_DISABLED | FLAG_COLLECTION_DELAYED) ||
	       state(header) & STATE_DIRTY_RUNNING;
}

bool bh_header_has_queue_buffers(const struct bh_header *header)
{
	return BH_FIELD(header, queue_buffers);
}

bool bh_header_keeps_messages_off_heap(const struct bh_header *header)
{
	return state(header) & BH_STATE_OFF_HEAP_QUEUE;
}

uint64_t bh_header_heap_bytes(const struct bh_header *header)
{
	uint64_t parts[] = {
		BH_FIELD(header, heap_words) * BH_WORD,
		BH_FIELD(header, fragment_words) * BH_WORD,
		BH_FIELD(header, old_end) - BH_FIELD(header, old_heap),
		BH_FIELD(header, abandoned_heap)
			? BH_FIELD(header, heap_end) - BH_FIELD(header, heap)
			: 0,
	};
	uint64_t total = 0;
	for (size_t i = 0; i < BH_COUNT(parts); i++) {
		if (parts[i] > LARGEST_HEAP)
			return BH_UNKNOWN;
		total += parts[i];
	}
	return total;
}

static uint64_t word(const struct bh_header *header, uint64_t offset)
{
	return offset <= header->vm->profile.process_size - BH_WORD
		       ? bh_load(header->bytes, offset, BH_WORD)
		       : BH_UNKNOWN;
}

uint64_t bh_header_binary_bytes(const struct bh_header *header)
{
	const struct bh_profile *at = &header->vm->profile;
	uint64_t young = word(header, at->off_heap + YOUNG_BINARIES);
	uint64_t old = word(header, at->specific_data + OLD_BINARIES);
	return at->state != at->specific_data + STATE_AFTER_BINARIES || (young | old) > LARGEST_HEAP
		       ? BH_UNKNOWN
		       : (young + old) * BH_WORD;
}

static uint64_t buffered_count(const struct bh_vm *vm, bh_addr address, struct bh_memory *memory)
{
	char buffers[BH_QUEUE_BUFFERS][BH_BUFFER_STRIDE];
	if (!bh_read(memory, address, sizeof(buffers), buffers))
		return BH_UNKNOWN;
	size_t length = BH_BUFFER_QUEUE + bh_lock_excess_bytes(vm) + OUTER_LENGTH;
	uint64_t count = 0;
	for (size_t i = 0; i < BH_QUEUE_BUFFERS; i++)
		count += bh_min(bh_load(buffers[i], length, BH_WORD), LONGEST_QUEUE);
	return count;
}

// Up to OTP 26 one count, after the receive markers, serves the inner and the middle queue. Later
// each has its own, and that of the middle one comes before the markers.
uint64_t bh_header_message_count(const struct bh_header *header, struct bh_memory *memory)
{
	const struct bh_profile *at = &header->vm->profile;
	bool is_joint = at->middle_queue == at->inner_queue + INNER_LENGTH;
	bh_addr buffers = BH_FIELD(header, queue_buffers);
	const uint64_t counts[] = {
		word(header,
		     is_joint ? at->receive_markers + BH_WORD : at->receive_markers - BH_WORD),
		is_joint ? 0 : word(header, at->inner_queue + INNER_LENGTH),
		word(header, at->outer_queue + OUTER_LENGTH),
		buffers ? buffered_count(header->vm, buffers, memory) : 0,
	};
	uint64_t total = 0;
	for (size_t i = 0; i < BH_COUNT(counts); i++) {
		if (counts[i] >= LONGEST_QUEUE)
			return BH_UNKNOWN;
		total += counts[i];
	}
	return total;
}

bool bh_header_has_passed_over(const struct bh_header *header)
{
	uint32_t queue = header->vm->profile.inner_queue;
	return word(header, queue) && word(header, queue + NEXT_TO_TRY) != header->address + queue;
}

bool bh_header_is_still(const struct bh_header *header)
{
	return !(state(header) & (STATE_RUNNING | STATE_SYSTEM_RUNNING | STATE_COLLECTING |
				  STATE_DIRTY_SYSTEM_RUNNING));
}

void bh_header_set_still(const struct bh_vm *vm, char *bytes, bh_addr counter)
{
	uint32_t bits = state(&(struct bh_header){.vm = vm, .address = 0, .bytes = bytes});
	if (bits & STATE_RUNNING && counter) {
		bits |= STATE_DIRTY_RUNNING;
		memset(bytes + vm->profile.arity, 0, vm->release->arity_width);
		memcpy(bytes + vm->profile.counter, &counter, sizeof(counter));
	}
	bits &= ~(uint32_t)(STATE_RUNNING | STATE_SYSTEM_RUNNING | STATE_COLLECTING |
			    STATE_DIRTY_SYSTEM_RUNNING);
	memcpy(bytes + vm->profile.state, &bits, sizeof(bits));
}

bool bh_header_is_in_slice(const struct bh_header *header)
{
	return state(header) & STATE_RUNNING;
}

bool bh_header_is_on_dirty_scheduler(const struct bh_header *header)
{
	return state(header) & (STATE_DIRTY_RUNNING | STATE_DIRTY_SYSTEM_RUNNING);
}

bool bh_header_is_active(const struct bh_header *header)
{
	return !bh_header_is_still(header) ||
	       state(header) & (STATE_ACTIVE | STATE_SYSTEM_ACTIVE | STATE_DIRTY_SYSTEM_ACTIVE);
}

// Others, holding the process's lock, may move its signals between queues or give it fragments.
// Senders only raise the top of the heap and extend the outer queue, which leaves what `before`
// describes intact.
static bool has_same_data(const struct bh_header *before, const struct bh_header *after)
{
	const struct bh_profile *at = &before->vm->profile;
	const uint32_t offsets[] = {
		0,
		at->heap,
		at->heap_end,
		at->high_water,
		at->old_heap,
		at->old_top,
		at->fragments,
		at->message_fragments,
		at->dictionary,
		at->inner_queue,
		at->inner_queue + BH_WORD,
		at->middle_queue,
		at->middle_queue + BH_WORD,
		at->queue_buffers,
	};
	for (size_t i = 0; i < BH_COUNT(offsets); i++) {
		if (memcmp(before->bytes + offsets[i], after->bytes + offsets[i], BH_WORD) != 0)
			return false;
	}
	return !((state(before) ^ state(after)) & (STATE_DIRTY_RUNNING | STATE_FREE));
}

// Any time on a scheduler costs reductions.
bool bh_header_stayed_still(const struct bh_header *before, const struct bh_header *after)
{
	return has_same_data(before, after) && bh_header_is_still(before) &&
	       bh_header_is_still(after) &&
	       BH_FIELD(before, reductions) == BH_FIELD(after, reductions) &&
	       BH_FIELD(before, stack_top) == BH_FIELD(after, stack_top) &&
	       BH_FIELD(before, heap_top) <= BH_FIELD(after, heap_top);
}

bool bh_header_is_in_long_call(const struct bh_header *header)
{
	return flags(header) & FLAG_COLLECTION_DISABLED && !(state(header) & STATE_EXITING);
}

// Each such call puts its own state on the heap, so a new one moves the top.
bool bh_header_stayed_in_call(const struct bh_header *before, const struct bh_header *after)
{
	return has_same_data(before, after) && bh_header_is_in_long_call(before) &&
	       bh_header_is_in_long_call(after) &&
	       BH_FIELD(before, heap_top) == BH_FIELD(after, heap_top) &&
	       BH_FIELD(before, fragment_words) == BH_FIELD(after, fragment_words) &&
	       BH_FIELD(before, stack_top) == BH_FIELD(after, stack_top) &&
	       BH_FIELD(before, counter) == BH_FIELD(after, counter);
}

bool bh_header_kept_stack(const struct bh_header *before, const struct bh_header *after)
{
	return !bh_header_is_in_slice(before) && !bh_header_is_in_slice(after) &&
	       bh_header_pid(before) == bh_header_pid(after) &&
	       BH_FIELD(before, reductions) == BH_FIELD(after, reductions) &&
	       BH_FIELD(before, stack_top) == BH_FIELD(after, stack_top) &&
	       BH_FIELD(before, heap_end) == BH_FIELD(after, heap_end);
}

static bool ascend(const bh_addr *bounds, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (bounds[i] % BH_WORD || (i && bounds[i] < bounds[i - 1]))
			return false;
	}
	return bounds[count - 1] - bounds[0] <= LARGEST_HEAP;
}

static struct bh_span between(bh_addr start, bh_addr end)
{
	return (struct bh_span){start, end - start};
}

// To put a collection off, the VM leaves the heap as it is and goes on in a fragment. The last
// word of the old block says how much of it was used, unless all was.
static bool abandoned_heaps(const struct bh_header *header, struct bh_memory *memory,
			    struct bh_heaps *heaps)
{
	bh_addr start = BH_FIELD(header, abandoned_heap);
	uint64_t size = BH_FIELD(header, heap_words) * BH_WORD;
	heaps->fresh = heaps->young;
	heaps->young_block = heaps->young = (struct bh_span){start, size};
	if (flags(header) & FLAG_ABANDONED_HEAP_HAS_ROOM)
		heaps->young.size = bh_peek(memory, start + size - BH_WORD) * BH_WORD;
	return start % BH_WORD == 0 && size <= LARGEST_HEAP && heaps->young.size <= size;
}

bool bh_header_heaps(const struct bh_header *header, struct bh_memory *memory,
		     struct bh_heaps *heaps)
{
	// Up to OTP 26 the high water mark stays behind in an abandoned heap.
	bool is_abandoned = BH_FIELD(header, abandoned_heap);
	const bh_addr young[] = {BH_FIELD(header, heap),
				 is_abandoned ? BH_FIELD(header, heap)
					      : BH_FIELD(header, high_water),
				 BH_FIELD(header, heap_top), BH_FIELD(header, stack_top),
				 BH_FIELD(header, heap_end)};
	const bh_addr old[] = {BH_FIELD(header, old_heap), BH_FIELD(header, old_top),
			       BH_FIELD(header, old_end)};
	if (!young[0] || !ascend(young, BH_COUNT(young)) || !ascend(old, BH_COUNT(old)) ||
	    (!old[0] && old[2]))
		return false;
	*heaps = (struct bh_heaps){
		.old = between(old[0], old[1]),
		.young = between(young[0], young[2]),
		.stack = between(young[3], young[4]),
		.old_block = between(old[0], old[2]),
		.young_block = between(young[0], young[4]),
		.stack_block = between(young[0], young[4]),
		.minor_collections =
			(unsigned)bh_load(header->bytes, header->vm->profile.minor_collections, 2),
	};
	if (is_abandoned)
		return abandoned_heaps(header, memory, heaps);
	heaps->mature_size = young[1] - young[0];
	return heaps->young_block.size == BH_FIELD(header, heap_words) * BH_WORD;
}

bh_term bh_header_name(const struct bh_header *header, struct bh_memory *memory, bool *is_sound)
{
	bh_addr address = BH_FIELD(header, registration);
	uint64_t words[BH_REGISTRATION_NAME + 1];
	*is_sound = true;
	if (!address || bh_header_status(header) == BH_EXITING)
		return BH_NONE;
	*is_sound = bh_read(memory, address, sizeof(words), words) &&
		    words[REGISTRATION_PROCESS] == header->address &&
		    bh_is_atom(words[BH_REGISTRATION_NAME]);
	return *is_sound ? words[BH_REGISTRATION_NAME] : BH_NONE;
}
