#include "erts/vm.h"

#include <stdatomic.h>

#define MOST_LOCKED_WORDS 64

struct bh_memo_entry {
	uint64_t key;
	uint64_t is_decoded;
	char value[];
};

const void *bh_vm_recall(struct bh_vm *vm, struct bh_memo *memo, uint64_t key, size_t size,
			 bh_decode *decode, const void *argument)
{
	const struct bh_memo_entry *_Atomic *recent =
		&memo->recent[bh_mix(0, key) % BH_RECENT_ENTRIES];
	const struct bh_memo_entry *entry = atomic_load_explicit(recent, memory_order_acquire);
	if (!entry || entry->key != key) {
		pthread_mutex_lock(&vm->lock);
		entry = bh_map_pointer(&memo->all, key);
		if (!entry) {
			struct bh_memo_entry *fresh =
				bh_arena_take(&vm->arena, sizeof(*fresh) + size);
			memset(fresh, 0, sizeof(*fresh) + size);
			fresh->key = key;
			fresh->is_decoded = decode(vm, key, argument, fresh->value);
			*bh_map_at(&memo->all, key) = (uintptr_t)fresh;
			entry = fresh;
		}
		pthread_mutex_unlock(&vm->lock);
		atomic_store_explicit(recent, entry, memory_order_release);
	}
	return entry->is_decoded ? entry->value : NULL;
}

bool bh_read_past_locks(const struct bh_vm *vm, struct bh_memory *memory, bh_addr address,
			size_t after, size_t locks, uint64_t *words, size_t count)
{
	size_t excess = locks * vm->roots.lock_excess;
	uint64_t whole[MOST_LOCKED_WORDS];
	if (count + excess > MOST_LOCKED_WORDS ||
	    !bh_read(memory, address, (count + excess) * BH_WORD, whole))
		return false;
	memcpy(words, whole, after * BH_WORD);
	memcpy(words + after, whole + after + excess, (count - after) * BH_WORD);
	return true;
}
