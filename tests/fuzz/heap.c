// Its input is words: a release, a process's roots, and its heap. The heap is also all of the
// node's memory, so that binaries and funs have something to point to.
#include "erts/node.h"
#include "erts/release.h"
#include "erts/vm.h"
#include "redact/process.h"
#include "shared/entry.h"
#include "shared/mutate.h"
#include "shared/walks.h"

#define RELEASES (BH_NEWEST_RELEASE - BH_OLDEST_RELEASE + 1)
#define FIRST_WORDS 32 // of a heap that is made from nothing

struct roots {
	uint64_t release;
	bh_term arguments[4];
	bh_term message, sender;
};

static bool read_heap(struct bh_memory *self, bh_addr address, size_t size, void *out)
{
	const bh_words *heap = &BH_CONTAINER(self, struct fake, memory)->heap;
	if (!bh_span_holds((struct bh_span){FAKE_HEAP, heap->count * BH_WORD}, address, size))
		return false;
	memcpy(out, (const char *)heap->at + (address - FAKE_HEAP), size);
	return true;
}

static void redact(struct bh_process *process)
{
	struct bh_key key;
	if (bh_key_init(&key))
		abort();
	struct bh_symbol_table symbols = {process->node, &key, PTHREAD_MUTEX_INITIALIZER};
	struct bh_term_writer writer = {{&symbols}};
	bh_put_process(&writer, process, NULL);
	bh_term_writer_deinit(&writer);
	bh_symbol_table_deinit(&symbols);
	bh_key_deinit(&key);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct roots roots;
	if (size < sizeof(roots) + BH_WORD)
		return 0;
	memcpy(&roots, data, sizeof(roots));
	unsigned release = BH_OLDEST_RELEASE + roots.release % RELEASES;
	struct fake fake;
	fake_init(&fake, release, 0);
	fake.memory.read = read_heap;
	struct bh_vm *vm = bh_vm_create(
		&(struct bh_profile){release},
		&(struct bh_roots){.process_limit = 1024, .port_limit = 1024}, &fake.memory);
	fake.process.node = &vm->node;
	for (size_t at = sizeof(roots); at + BH_WORD <= size; at += BH_WORD)
		BH_PUSH(fake.heap, bh_load(data, at, BH_WORD));
	for (size_t i = 0; i < BH_COUNT(roots.arguments); i++)
		BH_PUSH(fake.process.arguments, roots.arguments[i]);
	BH_PUSH(fake.process.messages, (struct bh_message){roots.message, roots.sender});
	fake_seal(&fake);
	use_every_walk(&fake.process);
	redact(&fake.process);
	fake_deinit(&fake);
	bh_vm_destroy(vm);
	return 0;
}

// Words keep their places, or every pointer would miss.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
	struct fake dice = {.seed = seed};
	size_t old_count = size / BH_WORD;
	size_t count =
		bh_min(bh_max(old_count + !fake_random(&dice, 4), FIRST_WORDS), max_size / BH_WORD);
	for (size_t i = 0; i < count; i++) {
		if (i < old_count && fake_random(&dice, count) > 1)
			continue;
		uint64_t word =
			i < old_count && fake_random(&dice, 3) == 0
				? wrong_word(&dice, data, old_count, i)
				: random_word(&dice, count - sizeof(struct roots) / BH_WORD);
		memcpy(data + i * BH_WORD, &word, BH_WORD);
	}
	return count * BH_WORD;
}
